"""SuDoRM-RF (Tzinis et al., 2020) and its improved form (Tzinis et al., 2022), as in Asteroid.

Inside, features are `(B, C, T)`, as the strided convolutions take them.
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import Encoder, FeatureSpace, State
from enhkit.dsp import Framing
from enhkit.layers import GlobalNorm, require_positive
from enhkit_pretrained.networks.common import MaskActivation, WholeItemMasks, activate

_KERNEL = 5  # Of the depthwise convolutions; Asteroid fixes it.


@dataclass(frozen=True)
class _RoundedFraming(Framing):
    """Centred frames of a signal that zeros have extended to a multiple of `multiple` samples."""

    multiple: int = 1

    def num_frames(self, num_samples: Any) -> Any:
        extended = (num_samples + self.multiple - 1) // self.multiple * self.multiple
        return 1 + (extended + 2 * self.lead - self.window) // self.hop


class RoundedConvEncoder(Encoder):
    """The encoder `rounded-conv`: a learned filterbank with centred frames, padded as SuDoRM-RF pads.

    Args:
        rate: The sample rate, in Hz.
        size: The number of filters.
        window: Their length, in samples.
        hop: The samples from one frame to the next.
        multiple: Zeros extend the signal to a multiple of this many samples.
        activation: What follows the filters.
    """

    def __init__(
        self,
        rate: int,
        size: int = 512,
        window: int = 21,
        hop: int = 10,
        multiple: int = 80,
        activation: Literal["relu", "linear"] = "relu",
    ) -> None:
        require_positive(size=size, multiple=multiple)
        super().__init__(FeatureSpace(rate, size, _RoundedFraming(window, hop, "center", multiple), learned=True))
        self.filters = nn.Linear(window, size, bias=False)
        self.activation = nn.ReLU() if activation == "relu" else nn.Identity()

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return self.activation(self.filters(self.space.framing.split(waveform, lengths, state)))


class _Norm(GlobalNorm):
    """`GlobalNorm` for `(B, C, T)`."""

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return super().forward(x.transpose(1, 2)).transpose(1, 2)


def _layers(**named: nn.Module) -> nn.Sequential:
    layers = nn.Sequential()
    for name, layer in named.items():
        layers.add_module(name, layer)
    return layers


class UBlock(nn.Module):
    """Widens, halves the resolution `depth - 1` times, adds all resolutions up, and narrows again."""

    def __init__(self, size: int, hidden: int, depth: int, improved: bool) -> None:
        super().__init__()
        self.widen = _layers(
            conv=nn.Conv1d(size, hidden, 1), norm=_Norm(hidden), act=nn.PReLU(1 if improved else hidden)
        )
        self.levels = nn.ModuleList(
            _layers(conv=nn.Conv1d(hidden, hidden, _KERNEL, stride, _KERNEL // 2, groups=hidden), norm=_Norm(hidden))
            for stride in [1] + [2] * (depth - 1)
        )
        self.merged = _layers(norm=_Norm(hidden), act=nn.PReLU(hidden))
        self.narrow = _layers(conv=nn.Conv1d(hidden, size, 1), norm=nn.Identity() if improved else _Norm(size))
        self.last = nn.Identity() if improved else _layers(norm=_Norm(size), act=nn.PReLU(size))

    def forward(self, x: Tensor) -> Tensor:
        resolutions = [self.widen(x)]
        for level in self.levels:
            resolutions.append(level(resolutions[-1]))
        total = resolutions[-1]
        for finer in reversed(resolutions[1:-1]):
            total = finer + F.interpolate(total, scale_factor=2)[..., : finer.shape[-1]]
        return self.last(x + self.narrow(self.merged(total)))


class AsteroidSudormrf(WholeItemMasks):
    """The separator `asteroid-sudormrf`: SuDoRM-RF as Asteroid's `SuDORMRFNet` and `SuDORMRFImprovedNet` compute it.

    Args:
        space: The encoder's frames, which must be real.
        num_sources: How many sources to estimate.
        size: The channels between the blocks (Asteroid's `bn_chan`).
        blocks: The number of U-shaped blocks (`num_blocks`; B in the paper).
        depth: The number of time resolutions in a block (`upsampling_depth`; Q).
        improved: Whether it is the improved form, whose masks come from a projection. In the first form they come
            from a convolution along the filters.
        activation: The masks' activation.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 128,
        blocks: int = 16,
        depth: int = 4,
        improved: bool = True,
        activation: MaskActivation = "relu",
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, blocks=blocks, depth=depth)
        filters = space.size
        self.improved = improved
        self.activation = activation
        self.norm = _Norm(filters)
        self.bottleneck = nn.Conv1d(filters, size, 1)
        self.blocks = nn.Sequential(*(UBlock(size, filters, depth, improved) for _ in range(blocks)))
        self.before_head: nn.Module
        self.head: nn.Module
        if improved:
            self.before_head = nn.PReLU()
            self.head = nn.Conv1d(size, num_sources * filters, 1)
        elif filters % 2:
            raise ValueError(f"the first form of SuDoRM-RF needs an even number of filters, not {filters}")
        else:
            self.before_head = nn.Identity() if size == filters else nn.Conv1d(size, filters, 1)
            self.head = nn.Conv2d(1, num_sources, (filters + 1, 1), padding=(filters // 2, 0))

    def unpadded_masks(self, frames: Tensor) -> Tensor:
        x = self.bottleneck(self.norm(frames.transpose(1, 2)))
        x = self.before_head(self.blocks(x))
        masks = self.head(x).unflatten(1, (self.num_sources, -1)) if self.improved else self.head(x[:, None])
        return activate(masks.transpose(2, 3), self.activation)
