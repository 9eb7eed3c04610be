"""ResLSTM and ResBLSTM (Nicolson and Paliwal, 2019)."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.layers import RNN, GlobalNorm, require_positive, with_history, zero_padding
from enhkit_deepxi.features import FeatureName
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.separator import DeepXi

Join = Literal["sum", "concat"]


class ResLstm(DeepXi):
    """The separator `deepxi-reslstm`: residual LSTM blocks that estimate the a priori SNR. It is causal.

    Args:
        space: The encoder's frames, which must be complex.
        num_sources: How many sources to estimate.
        gain: The gain function that turns ξ into a mask. It has no weights, so it can change after training.
        features: `magnitude`, the paper's input, or `relative`, log power less its running mean.
        depth: The number of residual blocks.
        width: The units of each LSTM, in each direction.
        directions: How the two directions of `deepxi-resblstm` are joined: `sum` or `concat`.
        residual: How a block's input joins its output: `sum`, `concat`, or `None` for not at all.
        projection: The size of a linear layer after each LSTM; `None` for no such layer.
        layer_norm: Whether a layer norm follows the LSTM and its projection.
        dropout: The dropout rate at the end of each block.
        context: How many earlier frames are stacked onto each input frame; in `deepxi-resblstm`, also later ones.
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
        # The input size of each block, and last the output size. Concatenation widens it block by block.
        sizes = [size * (index + 1) if residual == "concat" else size for index in range(depth + 1)]
        super().__init__(space, num_sources, gain, features, sizes[-1])
        self.sum_directions = not self.causal and directions == "sum"
        self.residual = residual
        self.context = context
        self.span = 1 + context if self.causal else 1 + 2 * context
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
        """Stack each frame with its neighbours: `(B, T, F)` to `(B, T, span * F)`."""
        num_frames = x.shape[1]
        if self.causal:
            x = with_history(x, self.context, state)
        else:
            x = F.pad(zero_padding(x, lengths), (0, 0, self.context, self.context))
        return torch.cat([x[:, start : start + num_frames] for start in range(self.span)], -1)

    def hidden(self, features: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.first(self._with_context(features, lengths, state))
        x = self.norm(x) if self.causal else self.norm(x, lengths)
        x = x.relu()
        for rnn, after in zip(self.rnns, self.afters, strict=True):
            y = rnn(x, lengths, state)
            if self.sum_directions:
                y = y.unflatten(-1, (2, -1)).sum(-2)
            y = after(y)
            if self.residual == "concat":
                x = torch.cat([x, y], -1)
            elif self.residual == "sum":
                x = x + y
            else:
                x = y
        return x


class ResBlstm(ResLstm):
    """The separator `deepxi-resblstm`, the original DeepXi network. It takes the arguments of `ResLstm`.

    Its LSTMs are bidirectional and its first norm spans the whole utterance, so it does not stream.
    """

    causal = False
