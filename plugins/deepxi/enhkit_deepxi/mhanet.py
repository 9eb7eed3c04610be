"""MHANet (Nicolson and Paliwal, "Masked multi-head self-attention for causal speech enhancement", 2020)."""

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.layers import SelfAttention, require_positive
from enhkit_deepxi.features import FeatureName
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.separator import DeepXi

_POSITION_INIT_STD = 0.02  # The usual start of a Transformer's learned positions.


class _Positions(nn.Module):
    """A learned vector for each of `count` positions, used in a circle so that no recording is too long.

    Training starts each item anywhere on the circle, so short items train all of it.
    """

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(count, width)
        nn.init.normal_(self.table.weight, std=_POSITION_INIT_STD)

    def forward(self, x: Tensor, state: State | None) -> Tensor:
        count = self.table.num_embeddings
        shape = (x.shape[0], 1)
        if state is not None:
            start = state.read(shape, self.table.weight).long()
        elif self.training:
            start = torch.randint(count, shape, device=x.device)
        else:
            start = x.new_zeros(shape).long()
        positions = (start + torch.arange(x.shape[1], device=x.device)) % count
        if state is not None:
            state.write((positions[:, -1:] + 1).to(self.table.weight.dtype))
        return x + self.table(positions)


class _Block(nn.Module):
    """A Transformer layer with a norm after each residual connection."""

    def __init__(self, width: int, heads: int, feed_forward: int, window: int) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, window)
        self.feed_forward = nn.Sequential(nn.Linear(width, feed_forward), nn.ReLU(), nn.Linear(feed_forward, width))
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.attention_norm(x + self.attention(x, lengths, state))
        return self.feed_forward_norm(x + self.feed_forward(x))


class MhaNet(DeepXi):
    """The separator `deepxi-mhanet`: causal Transformer blocks that estimate the a priori SNR.

    Args:
        space: The encoder's frames, which must be complex.
        num_sources: How many sources to estimate.
        gain: The gain function that turns ξ into a mask. It has no weights, so it can change after training.
        features: `magnitude`, the paper's input, or `relative`, log power less its running mean.
        depth: The number of blocks (B in the paper).
        width: The size of each block's input and output (d_model).
        heads: The number of attention heads (H).
        feed_forward: The inner size of each block's feed-forward network (d_f).
        window: How many of the latest frames each frame attends to.
        positions: The number of learned positions, which repeat on longer input; 0 for no positional encoding.
    """

    causal = True

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        gain: GainName = "mmse-lsa",
        features: FeatureName = "magnitude",
        depth: int = 5,
        width: int = 256,
        heads: int = 8,
        feed_forward: int = 1024,
        window: int = 256,
        positions: int = 2048,
    ) -> None:
        require_positive(depth=depth, width=width, feed_forward=feed_forward)
        super().__init__(space, num_sources, gain, features, width)
        self.first = nn.Sequential(nn.Linear(self.features.size, width, bias=False), nn.LayerNorm(width), nn.ReLU())
        self.positions = _Positions(positions, width) if positions else None
        self.blocks = nn.ModuleList(_Block(width, heads, feed_forward, window) for _ in range(depth))

    def hidden(self, features: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.first(features)
        if self.positions is not None:
            x = self.positions(x, state)
        for block in self.blocks:
            x = block(x, lengths, state)
        return x
