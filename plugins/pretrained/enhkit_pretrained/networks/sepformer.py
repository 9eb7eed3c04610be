"""SepFormer (Subakan et al., 2021), in SpeechBrain's form."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace
from enhkit.layers import GlobalNorm, Pointwise, across, require_positive, within
from enhkit_pretrained.networks.common import Chunking, GatedOutput, WholeItemMasks

_LAYER_NORM_EPS = 1e-6
_POSITION_BASE = 10000  # The encoding's wavelengths run from 2π to 2π times this (Vaswani et al., 2017).


@dataclass(frozen=True)
class Stack:
    """The Transformer within chunks, or the one across them.

    Args:
        layers: The number of layers (SpeechBrain's `num_layers`).
        heads: The number of attention heads (`nhead`).
        hidden: The inner size of each feed-forward network (`d_ffn`).
        dropout: The dropout rate in each layer.
        activation: The feed-forward networks' activation.
        positions: Whether a sinusoidal positional encoding is added first (`use_positional_encoding`).
        norm_first: Whether each norm comes before its sublayer (`norm_before`).
    """

    layers: int = 8
    heads: int = 8
    hidden: int = 1024
    dropout: float = 0.0
    activation: Literal["relu", "gelu"] = "relu"
    positions: bool = True
    norm_first: bool = True


def sinusoids(x: Tensor) -> Tensor:
    """The positional encoding of `(N, L, C)`, as `(L, C)`: sines and cosines in turn."""
    _, steps, size = x.shape
    frequencies = torch.exp(torch.arange(0, size, 2, device=x.device) * (-math.log(_POSITION_BASE) / size))
    angles = torch.arange(steps, device=x.device)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(x.dtype)


class Transformer(nn.Module):
    """`(N, L, size)` to the same shape. With `project`, a linear layer follows."""

    def __init__(self, size: int, stack: Stack, project: bool) -> None:
        super().__init__()
        require_positive(layers=stack.layers, heads=stack.heads, hidden=stack.hidden)
        if size % stack.heads or (stack.positions and size % 2):
            raise ValueError(f"size ({size}) must be even, and a multiple of the heads ({stack.heads})")
        self.positions = stack.positions
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    size,
                    stack.heads,
                    stack.hidden,
                    stack.dropout,
                    stack.activation,
                    _LAYER_NORM_EPS,
                    batch_first=True,
                    norm_first=stack.norm_first,
                )
                for _ in range(stack.layers)
            )
        )
        self.norm = nn.LayerNorm(size, _LAYER_NORM_EPS)
        self.linear = Pointwise(size, size) if project else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        if self.positions:
            x = x + sinusoids(x)
        return self.linear(self.norm(self.layers(x)))


class Block(nn.Module):
    """A Transformer within each chunk, and then one across the chunks."""

    def __init__(self, size: int, intra: Stack, inter: Stack, project: bool, intra_residual: bool) -> None:
        super().__init__()
        self.intra_residual = intra_residual
        self.intra = Transformer(size, intra, project)
        self.intra_norm = GlobalNorm(size)
        self.inter = Transformer(size, inter, project)
        self.inter_norm = GlobalNorm(size)

    def forward(self, chunks: Tensor) -> Tensor:
        changed = self.intra_norm(within(self.intra, chunks))
        chunks = chunks + changed if self.intra_residual else changed
        return chunks + self.inter_norm(across(self.inter, chunks, None, None))


class SpeechbrainSepformer(WholeItemMasks):
    """The separator `speechbrain-sepformer`: SepFormer as SpeechBrain's `Dual_Path_Model` computes it.

    Args:
        space: The encoder's frames, which must be real.
        num_sources: How many sources to estimate.
        size: The width of the Transformers (SpeechBrain's `out_channels`).
        chunk: The frames in a chunk (`K`; C in the paper). It must be even, because chunks overlap by half.
        blocks: The number of dual-path blocks (`num_layers`; N).
        intra: The Transformer within chunks.
        inter: The Transformer across chunks.
        project: Whether a linear layer follows each Transformer (`linear_layer_after_inter_intra`).
        intra_residual: Whether a residual connection spans the Transformer within chunks (`skip_around_intra`).
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 256,
        chunk: int = 250,
        blocks: int = 2,
        intra: Stack = Stack(),
        inter: Stack = Stack(),
        project: bool = False,
        intra_residual: bool = True,
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, chunk=chunk, blocks=blocks)
        if chunk % 2:
            raise ValueError(f"chunk must be even, not {chunk}")
        self.chunk = chunk
        self.chunking = Chunking(chunk, chunk // 2, lead=chunk // 2)
        self.norm = GlobalNorm(space.size)
        self.bottleneck = Pointwise(space.size, size, bias=False)
        self.blocks = nn.Sequential(*(Block(size, intra, inter, project, intra_residual) for _ in range(blocks)))
        self.output = GatedOutput(size, size, num_sources)
        self.head = Pointwise(size, space.size, bias=False)

    def unpadded_masks(self, frames: Tensor) -> Tensor:
        steps = frames.shape[1]
        half = self.chunk // 2
        gap = self.chunk - (half + steps) % self.chunk  # So that chunks come in pairs.
        x = self.bottleneck(self.norm(frames))
        chunks = self.blocks(self.chunking.split(x, trail=gap + half))
        return self.head(self.output(chunks, self.chunking, steps)).relu()
