"""What DPRNN and SepFormer share: overlapping chunks, a model within and a model across them, and gated masks."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from enhkit.dsp import Framing
from enhkit.interfaces import FeatureSpace, MaskSeparator, Output
from enhkit.layers import Activation, MaskHead, State
from enhkit.separators.blocks import Bottleneck
from enhkit.separators.fast import Pointwise, Prelu


class DualPath(MaskSeparator):
    """Segmentation, `blocks` on chunks `(B, S, chunk, size)` that overlap by half, and overlap-add.

    Causal blocks are given the frames themselves, `(B, T, size)`: a chunk would make them wait for its end.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int,
        chunk: int,
        blocks: Iterable[nn.Module],
        activation: Activation,
        causal: bool = False,
    ) -> None:
        super().__init__(space, num_sources)
        if chunk < 2 or chunk % 2:
            raise ValueError(f"chunk must be an even number of frames, not {chunk}")
        self.causal, self.size = causal, size
        self.chunking = Framing(chunk * size, chunk * size // 2)  # Of each item's frames laid end to end.
        self.bottleneck = Bottleneck(space, size, causal)
        self.blocks = nn.ModuleList(blocks)
        self.activation = Prelu()
        self.sources = Pointwise(size, num_sources * size)
        self.gate = Pointwise(size, 2 * size)
        self.head = MaskHead(size, space.size, 1, activation)
        self.outputs["mask"] = Output.from_head(self.head)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        x = self._blocks(x, lengths, state) if self.causal else self._in_chunks(x, lengths)
        x = self.sources(x).unflatten(2, (self.num_sources, -1)).transpose(1, 2).flatten(0, 1)
        value, gate = self.gate(x).chunk(2, -1)
        masks = self.head(torch.tanh(value) * torch.sigmoid(gate))
        return masks.reshape(-1, self.num_sources, *masks.shape[2:])

    def _blocks(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        for block in self.blocks:
            x = block(x, lengths, state)
        return self.activation(x)

    def _in_chunks(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        sizes = None if lengths is None else lengths * self.size
        counts = self.chunking.frame_lengths(sizes)
        chunks = self.chunking.split(x.flatten(1), sizes).unflatten(2, (-1, self.size)).contiguous()
        joined = self.chunking.join(self._blocks(chunks, counts, None).flatten(2), counts)
        return joined[:, : x.shape[1] * self.size].reshape(x.shape)
