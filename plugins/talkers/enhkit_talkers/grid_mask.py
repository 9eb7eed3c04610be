"""TF-GridNet's blocks as a light mask network, at about a tenth of real time on one CPU core."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, MaskSeparator, Output
from enhkit.dsp import compress, power
from enhkit.layers import GlobalNorm, GridConv, Level, State, require_complex, require_positive
from enhkit.separators import FrameAttention, GridBlock

NUM_FEATURES = 6
#: Magnitudes are raised to half of the usual 0.3, so that the product of two bins is compressed as usual.
_ROOT_EXPONENT = 0.15
#: What is added to an energy before its logarithm, 70 dB below the mean, and what brings that to about unit range.
_ENERGY_FLOOR = 1e-7
_LOG_SCALE = 8
#: What the last layer's outputs are divided by, so that untrained masks lie near an even split.
_OFFSET_SCALE = 4


class GridMask(MaskSeparator):
    """A light mask network made of TF-GridNet's blocks. It is not causal.

    It differs from `TfGridNet`, whose option names it shares, in four ways:

    - It gives complex masks, from features that depend on neither the level nor the absolute phase.
    - Above `fine_hz`, where harmonics matter little, `merge` bins share one place on the grid. Each place has
      a learned embedding, which tells the LSTMs along time what frequency they are at.
    - Its LSTMs read `stride` steps at a time, without overlap.
    - Only one block in `attention_every` attends.

    Args:
        space: Describes the frames, which must be complex.
        num_sources: How many sources to estimate.
        size: The features of each place on the grid; D in the TF-GridNet paper.
        blocks: The number of blocks; B in that paper.
        stride: How many places or frames an LSTM reads in one step; both I and J in that paper.
        hidden: The width of each direction of the LSTMs; H in that paper.
        heads: The number of attention heads; L in that paper.
        query_size: The features of each place in a query or a key; E in that paper.
        attention_every: One block in this many has attention, starting with the first.
        fine_hz: Each bin below this frequency has a place of its own.
        merge: How many bins share a place above `fine_hz`.
    """

    advance: Tensor

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 32,
        blocks: int = 4,
        stride: int = 4,
        hidden: int = 120,
        heads: int = 4,
        query_size: int = 4,
        attention_every: int = 2,
        fine_hz: float = 2650.0,
        merge: int = 4,
    ) -> None:
        super().__init__(space, num_sources)
        require_complex(space)
        require_positive(size=size, blocks=blocks, query_size=query_size, attention_every=attention_every, merge=merge)
        self.fine = round(fine_hz / (space.rate / 2) * (space.size - 1))
        self.merge = merge
        if not 0 < self.fine < space.size:
            raise ValueError(f"fine_hz must lie between 0 and half the rate ({space.rate // 2}), not {fine_hz:g}")
        self.outputs["mask"] = Output(complex=True)
        places = self.fine + math.ceil((space.size - self.fine) / merge)
        # What undoes the turn of phase, from one frame to the next, of a tone at the centre of each bin.
        angles = torch.linspace(0, -math.pi * space.hop, space.size, dtype=torch.float64)
        self.register_buffer("advance", torch.stack([angles.cos(), angles.sin()], -1).float(), persistent=False)
        self.level = Level(space.frame_rate, causal=False)
        self.embed_fine = GridConv(NUM_FEATURES, size, causal=False)
        self.embed_coarse = GridConv(merge * NUM_FEATURES, size, causal=False)
        self.norm = GlobalNorm(size)
        self.position = nn.Parameter(0.2 * torch.randn(places, size))
        self.blocks = nn.ModuleList()
        for index in range(blocks):
            attention = None if index % attention_every else FrameAttention(size, places, heads, query_size)
            if attention is not None:  # At full strength, its normalised output would drown the untrained features.
                nn.init.constant_(attention.out.weight, 0.1)
            self.blocks.append(GridBlock(size, stride, stride, hidden, False, attention))
        self.mask_fine = nn.Linear(size, 2 * num_sources)
        self.mask_coarse = nn.Linear(size, merge * 2 * num_sources)

    def features(self, frames: Tensor) -> Tensor:
        """`(B, T, F, 6)`: two scales of magnitude, and the turn of phase since the last frame and from the last bin."""
        root = compress(frames, _ROOT_EXPONENT)
        in_time = root * F.pad(root, (0, 0, 1, -1)).conj() * torch.view_as_complex(self.advance)
        in_frequency = root * F.pad(root, (1, -1)).conj()
        magnitudes = torch.stack([power(root), (power(frames) + _ENERGY_FLOOR).log() / _LOG_SCALE], -1)
        return torch.cat([magnitudes, torch.view_as_real(in_time), torch.view_as_real(in_frequency)], -1)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        features = self.features(frames / self.level(frames, lengths, state))
        fine = features[:, :, : self.fine]
        coarse = features[:, :, self.fine :]
        coarse = F.pad(coarse, (0, 0, 0, -coarse.shape[2] % self.merge)).unflatten(2, (-1, self.merge)).flatten(3)
        x = torch.cat([self.embed_fine(fine, lengths), self.embed_coarse(coarse, lengths)], 2)
        x = self.norm(x.to(features.dtype), lengths) + self.position
        for block in self.blocks:
            x = block(x, lengths, state)
        with torch.autocast(x.device.type, enabled=False):
            parts = [self.mask_fine(x[:, :, : self.fine]).flatten(2), self.mask_coarse(x[:, :, self.fine :]).flatten(2)]
        offsets = torch.cat(parts, 2).unflatten(2, (-1, self.num_sources, 2))[:, :, : self.space.size]
        offsets = offsets.permute(0, 3, 1, 2, 4).contiguous() / _OFFSET_SCALE
        return torch.view_as_complex(offsets) + 1 / self.num_sources
