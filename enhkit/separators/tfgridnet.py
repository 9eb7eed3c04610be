"""TF-GridNet (Wang, Cornell, Choi, Lee, Kim and Watanabe, "Integrating full- and sub-band modeling", 2023)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, Separation, Separator
from enhkit.layers import (
    RNN,
    GridConv,
    Level,
    Pointwise,
    State,
    across,
    attend,
    layer_norm,
    pad_time,
    require_complex,
    require_positive,
    with_history,
    within,
    zero_padding,
)

#: In training on a CPU, one group of sequences in this many is run again in the backward pass, to save memory.
_RECOMPUTE_EVERY = 5


class UnfoldedLstm(nn.Module):
    """The full-band and the sub-band module, on `(N, L, D)`: norm, unfold, LSTM, transposed convolution.

    The norm covers `stride` steps: the paper's LN-Unfold at a stride of 1, and its Unfold-LN at `kernel`.
    """

    def __init__(self, size: int, kernel: int, stride: int, hidden: int, causal: bool) -> None:
        super().__init__()
        if stride < 1 or kernel < stride or kernel % stride:
            raise ValueError(f"the kernel ({kernel}) must be a multiple of the stride ({stride})")
        self.stride = stride
        self.taps = kernel // stride
        self.causal = causal
        self.norm = nn.LayerNorm(stride * size)
        self.lstm = RNN(kernel * size, hidden, bidirectional=not causal)
        self.deconv = Pointwise(self.lstm.out_size, kernel * size)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        count, steps, size = x.shape
        if self.stride > 1:
            x = zero_padding(x, lengths)
            if spare := -steps % self.stride:
                x = F.pad(x, (0, 0, 0, spare))
            x = x.reshape(count, -1, self.stride * size)
            lengths = None if lengths is None else (lengths + self.stride - 1) // self.stride
        x = self._unfold(self.norm(x), state)
        x = self.lstm(x, lengths, state)
        x = self._overlap_add(self.deconv(x), lengths, state)
        return x.reshape(count, -1, size)[:, :steps] if self.stride > 1 else x

    def _shifted(self, padded: Tensor, tap: int) -> Tensor:
        """The original number of steps of a sequence with `taps - 1` more, from step `tap` on."""
        left_over = self.taps - 1 - tap
        return padded[:, tap:-left_over] if left_over else padded[:, tap:]

    def _unfold(self, x: Tensor, state: State | None) -> Tensor:
        if self.taps == 1:
            return x
        padded = with_history(x, self.taps - 1, state)
        return torch.cat([self._shifted(padded, tap) for tap in range(self.taps)], -1)

    def _overlap_add(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Each output goes back to the steps that its window covered; in the causal form, to those that follow."""
        if self.taps == 1:
            return x
        reach = (self.taps - 1, 0) if self.causal else (0, self.taps - 1)
        parts = pad_time(x, *reach, lengths, state).chunk(self.taps, -1)
        first, *others = (self._shifted(part, tap) for tap, part in enumerate(parts))
        return sum(others, first)


class _FrameProjection(nn.Module):
    """A 1 × 1 convolution, PReLU and cfLN for each head: `(B, T, F, D)` to `(B, heads, T, F * out_size)`."""

    def __init__(self, size: int, out_size: int, heads: int, bins: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = Pointwise(size, heads * out_size)
        self.activation = nn.PReLU(heads)
        self.weight = nn.Parameter(torch.ones(heads * bins * out_size))
        self.bias = nn.Parameter(torch.zeros(heads * bins * out_size))

    def forward(self, x: Tensor) -> Tensor:
        x = self.linear(x).unflatten(3, (self.heads, -1))
        x = self.activation(x.permute(0, 3, 1, 2, 4).flatten(3))
        weight = self.weight.view(self.heads, 1, -1)
        bias = self.bias.view(self.heads, 1, -1)
        return torch.addcmul(bias, F.layer_norm(x, x.shape[-1:]), weight)


class FrameAttention(nn.Module):
    """TF-GridNet's cross-frame self-attention, in which a frame with all its frequencies is one token.

    Args:
        size: The features of each time-frequency unit; D in the paper.
        bins: The frequencies in a frame; F in the paper.
        heads: The attention heads, a divisor of `size`; L in the paper.
        query_size: The features of a query or key for each frequency; E in the paper.
        window: Attend to only the last so many frames, which streams. By default to all frames.
    """

    def __init__(self, size: int, bins: int, heads: int, query_size: int, window: int | None = None) -> None:
        super().__init__()
        if heads < 1 or size % heads:
            raise ValueError(f"the size ({size}) must be a multiple of the number of heads ({heads})")
        self.bins = bins
        self.window = window
        self.query = _FrameProjection(size, query_size, heads, bins)
        self.key = _FrameProjection(size, query_size, heads, bins)
        self.value = _FrameProjection(size, size // heads, heads, bins)
        self.out = _FrameProjection(size, size, 1, bins)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Attend across frames.

        Args:
            x: `(B, T, F, D)`.
            lengths: Each item's frames, `(B,)`, or `None` if nothing is padded.
            state: `None` for a whole signal, or the state of a stream.

        Returns:
            `(B, T, F, D)`, without a residual connection.
        """
        query = self.query(x)
        key = self.key(x)
        value = self.value(x)
        if self.window is None and lengths is None:  # Heads this wide are too wide for the fused kernels.
            heads = torch.softmax(query @ key.mT * key.shape[-1] ** -0.5, -1) @ value
        else:
            heads = attend(query, key, value, self.window, lengths, state)
        joined = heads.unflatten(3, (self.bins, -1)).permute(0, 2, 3, 1, 4).flatten(3)  # (B, T, F, D)
        return self.out(joined).reshape(x.shape)


class GridBlock(nn.Module):
    """One TF-GridNet block: an LSTM along frequency, an LSTM along time, and attention across frames.

    Args:
        size: The features of each time-frequency unit; D in the paper.
        kernel: How many neighbouring units are stacked for each step of an LSTM; I in the paper.
        stride: The units from one step to the next, a divisor of `kernel`; J in the paper.
        hidden: The units of each LSTM in each direction; H in the paper.
        causal: Run the LSTM along time forwards only, and with a stride of 1.
        attention: The attention module, or `None` to leave it out.
    """

    def __init__(
        self, size: int, kernel: int, stride: int, hidden: int, causal: bool, attention: FrameAttention | None
    ) -> None:
        super().__init__()
        self.full_band = UnfoldedLstm(size, kernel, stride, hidden, causal=False)
        self.sub_band = UnfoldedLstm(size, kernel, 1 if causal else stride, hidden, causal)
        self.attention = attention

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Run the three modules, each with a residual connection.

        Args:
            x: `(B, T, F, D)`.
            lengths: Each item's frames, `(B,)`, or `None` if nothing is padded.
            state: `None` for a whole signal, or the state of a stream.

        Returns:
            `(B, T, F, D)`.
        """
        x = x + within(self.full_band, x, redo=_RECOMPUTE_EVERY)
        x = x + across(self.sub_band, x, lengths, state, redo=_RECOMPUTE_EVERY)
        return x if self.attention is None else x + self.attention(x, lengths, state)


class TfGridNet(Separator):
    """Complex spectral mapping: the real and imaginary parts of each source, from those of the mixture.

    Args:
        space: Describes the frames, which must be complex spectra.
        num_sources: How many sources to estimate; C in the paper.
        size: The features of each time-frequency unit; D in the paper.
        blocks: How many blocks are stacked; B in the paper.
        kernel: How many neighbouring units are stacked for each step of an LSTM; I in the paper.
        stride: The units from one step to the next, a divisor of `kernel`; J in the paper.
        hidden: The units of each LSTM in each direction; H in the paper.
        heads: The attention heads, a divisor of `size`; L in the paper.
        query_size: The features of a query or key for each frequency; E in the paper.
        causal: Stream, with forward LSTMs along time, running norms and attention to the past alone.
        window: How many of the last frames the causal form attends to.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 64,
        blocks: int = 6,
        kernel: int = 4,
        stride: int = 1,
        hidden: int = 256,
        heads: int = 4,
        query_size: int = 4,
        causal: bool = False,
        window: int = 100,
    ) -> None:
        super().__init__(space, num_sources)
        require_complex(space)
        require_positive(size=size, blocks=blocks, query_size=query_size, window=window)
        self.causal = causal
        self.level = Level(space.frame_rate, causal)
        self.embed = GridConv(2, size, causal)
        self.norm = layer_norm(size, causal)
        self.blocks = nn.ModuleList()
        for _ in range(blocks):
            attention = FrameAttention(size, space.size, heads, query_size, window if causal else None)
            self.blocks.append(GridBlock(size, kernel, stride, hidden, causal, attention))
        self.deconv = GridConv(size, 2 * num_sources, causal)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        level = self.level(frames, lengths, state)[..., None]
        x = self.embed(torch.view_as_real(frames) / level, lengths, state)
        x = self.norm(x, lengths, state)
        for block in self.blocks:
            x = block(x, lengths, state)
        parts = (self.deconv(x, lengths, state) * level).unflatten(3, (self.num_sources, 2))
        return Separation(torch.view_as_complex(parts.permute(0, 3, 1, 2, 4).contiguous()))
