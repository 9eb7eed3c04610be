"""What these networks share. Features come last: a sequence is `(B, T, C)`, and its chunks are `(B, S, K, C)`."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, MaskSeparator, State
from enhkit.dsp import Framing
from enhkit.layers import Pointwise, Prelu

MaskActivation = Literal["relu", "sigmoid", "tanh", "linear", "softmax"]


def activate(masks: Tensor, activation: MaskActivation, softmax_axis: int = 1) -> Tensor:
    """The last step to masks `(B, sources, T, F)`."""
    if activation == "softmax":
        return masks.softmax(softmax_axis)
    return masks if activation == "linear" else getattr(torch, activation)(masks)


def without_padding(run: Callable[[Tensor], Tensor], frames: Tensor, lengths: Tensor | None) -> Tensor:
    """`run`, from `(B, T, F)` to `(B, sources, T, F)`, on each item's own frames: padding would enter its norms."""
    steps = frames.shape[1]
    if lengths is None or bool((lengths == steps).all()):
        return run(frames)
    results = [run(item[None, : max(length, 1)]) for item, length in zip(frames, lengths.tolist(), strict=True)]
    return torch.cat([F.pad(result, (0, 0, 0, steps - result.shape[2])) for result in results])


class WholeItemMasks(MaskSeparator):
    """A mask network that cannot ignore padding, and so runs once for each item of a padded batch."""

    def __init__(self, space: FeatureSpace, num_sources: int) -> None:
        if space.complex:
            raise ValueError("this separator needs real frames, such as the conv encoder's")
        super().__init__(space, num_sources)

    @abstractmethod
    def unpadded_masks(self, frames: Tensor) -> Tensor:
        """`(B, T, F)` to `(B, sources, T, F)`, for items of one length."""

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        return without_padding(self.unpadded_masks, frames, lengths)


class Chunking:
    """Chunks of `size` frames, `hop` apart. The first starts `lead` frames before the sequence."""

    def __init__(self, size: int, hop: int, lead: int) -> None:
        self._framing = Framing(size, hop, "valid")
        self._lead = lead

    def split(self, x: Tensor, trail: int) -> Tensor:
        """`(B, T, C)` to `(B, S, K, C)`: the chunks that fit once `trail` frames of zeros follow."""
        padded = F.pad(x.transpose(1, 2), (self._lead, trail))
        return self._framing.split(padded).permute(0, 2, 3, 1).contiguous()

    def join(self, chunks: Tensor, steps: int) -> Tensor:
        """Overlap-add to `(B, steps, C)`."""
        return self._framing.join(chunks.permute(0, 3, 1, 2))[..., self._lead : self._lead + steps].transpose(1, 2)


class GatedOutput(nn.Module):
    """The output stage of a dual-path network: a projection for each source, overlap-add, and a gated layer.

    Args:
        in_size: The width of the chunks.
        size: The width of the result, `(B, sources, T, size)`.
        num_sources: How many sources to estimate.
        gain: Multiplies the overlap-added chunks.
    """

    def __init__(self, in_size: int, size: int, num_sources: int, gain: float = 1.0) -> None:
        super().__init__()
        self.num_sources = num_sources
        self.gain = gain
        self.activation = Prelu()
        self.spread = Pointwise(in_size, num_sources * size)
        self.value = Pointwise(size, size)
        self.gate = Pointwise(size, size)

    def forward(self, chunks: Tensor, chunking: Chunking, steps: int) -> Tensor:
        x = chunking.join(self.spread(self.activation(chunks)), steps) * self.gain
        x = x.unflatten(-1, (self.num_sources, -1)).transpose(1, 2)
        return self.value(x).tanh() * self.gate(x).sigmoid()
