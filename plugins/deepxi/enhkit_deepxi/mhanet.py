"""MHANet (Nicolson and Paliwal, "Masked multi-head self-attention for causal speech enhancement", 2020)."""

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.layers import SelfAttention
from enhkit_deepxi.features import FeatureName
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.separator import DeepXi, require_positive


class _Positions(nn.Module):
    """A learned vector for each of `count` positions, used in a circle so that no recording is too long.

    Training starts each item anywhere on the circle, so short items train all of it.
    """

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(count, width)
        nn.init.normal_(self.table.weight, std=0.02)

    def forward(self, x: Tensor, state: State | None) -> Tensor:
        count, shape = self.table.num_embeddings, (x.shape[0], 1)
        if state is not None:
            start = state.read(shape, self.table.weight).long()
        else:
            start = torch.randint(count, shape, device=x.device) if self.training else x.new_zeros(shape).long()
        positions = (start + torch.arange(x.shape[1], device=x.device)) % count
        if state is not None:
            state.write((positions[:, -1:] + 1).to(self.table.weight.dtype))
        return x + self.table(positions)


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, feed_forward: int, window: int) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, window)
        self.feed_forward = nn.Sequential(nn.Linear(width, feed_forward), nn.ReLU(), nn.Linear(feed_forward, width))
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.attention_norm(x + self.attention(x, lengths, state))
        return self.feed_forward_norm(x + self.feed_forward(x))


class MhaNet(DeepXi):
    """`depth` causal Transformer blocks that attend to the last `window` frames. `positions: 0` encodes none."""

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
