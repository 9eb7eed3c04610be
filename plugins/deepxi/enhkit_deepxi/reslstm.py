"""ResLSTM and ResBLSTM (Nicolson and Paliwal, 2019)."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.layers import RNN, GlobalNorm, with_history, zero_padding
from enhkit_deepxi.features import FeatureName
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.separator import DeepXi, require_positive

Join = Literal["sum", "concat"]


class ResLstm(DeepXi):
    """`depth` residual blocks, each an LSTM of `width` units.

    `directions` and `residual` say how the two directions, and a block's input and output, are joined.
    `projection` adds a linear layer of that size after each LSTM, then `layer_norm` a norm, then comes `dropout`.
    `context` adds that many frames to the input: earlier ones and, in ResBLSTM, as many later ones.
    """

    causal = True

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        gain: GainName = "mmse-lsa",
        features: FeatureName = "magnitude",
        depth: int = 5,
        width: int = 512,
        directions: Join = "sum",
        residual: Join | None = "sum",
        projection: int | None = None,
        layer_norm: bool = False,
        dropout: float = 0.0,
        context: int = 0,
    ) -> None:
        require_positive(depth=depth, width=width, projection=1 if projection is None else projection)
        if context < 0:
            raise ValueError(f"context must be at least 0, not {context}")
        if self.causal and directions == "concat":
            raise ValueError("this network has one direction; use deepxi-resblstm for two")
        joined = 2 * width if directions == "concat" else width
        size = projection or joined
        sizes = [size * (index + 1 if residual == "concat" else 1) for index in range(depth + 1)]
        super().__init__(space, num_sources, gain, features, sizes[-1])
        self.sum_directions = not self.causal and directions == "sum"
        self.residual, self.context = residual, context
        self.span = 1 + context * (1 if self.causal else 2)
        self.first = nn.Linear(self.span * self.features.size, size, bias=False)
        self.norm = nn.LayerNorm(size) if self.causal else GlobalNorm(size)
        self.rnns = nn.ModuleList(RNN(in_size, width, bidirectional=not self.causal) for in_size in sizes[:-1])
        self.afters = nn.ModuleList(
            nn.Sequential(
                nn.Linear(joined, size, bias=False) if projection else nn.Identity(),
                nn.LayerNorm(size) if layer_norm else nn.Identity(),
                nn.Dropout(dropout),
            )
            for _ in range(depth)
        )

    def _with_context(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        if self.causal:
            x = with_history(x, self.context, state)
        else:
            x = F.pad(zero_padding(x, lengths), (0, 0, self.context, self.context))
        return torch.cat([x[:, start : start + 1 - self.span or None] for start in range(self.span)], -1)

    def hidden(self, features: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.first(self._with_context(features, lengths, state))
        x = (self.norm(x) if self.causal else self.norm(x, lengths)).relu()
        for rnn, after in zip(self.rnns, self.afters, strict=True):
            y = rnn(x, lengths, state)
            y = after(y.unflatten(-1, (2, -1)).sum(-2) if self.sum_directions else y)
            if self.residual == "concat":
                x = torch.cat([x, y], -1)
            elif self.residual == "sum":
                x = x + y
            else:
                x = y
        return x


class ResBlstm(ResLstm):
    """The original: the same in both directions, with its first norm over the whole utterance."""

    causal = False
