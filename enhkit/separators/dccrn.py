"""DCCRN (Hu et al., "Deep complex convolution recurrent network for phase-aware speech enhancement", 2020).

Complex features are real tensors `(B, T, F, 2 * C)`: C real parts, then C imaginary parts.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator, Output
from enhkit.layers import (
    RNN,
    Level,
    Pointwise,
    Prelu,
    State,
    delay,
    fold_state,
    layer_norm,
    pad_time,
    require_complex,
    require_positive,
)


def _join(first: Tensor, second: Tensor) -> Tensor:
    """Concatenate the channels of two complex features."""
    return torch.cat([first.unflatten(-1, (2, -1)), second.unflatten(-1, (2, -1))], -1).flatten(-2)


class ComplexConv(nn.Module):
    """A complex convolution over 2 frames and `kernel` bins that halves F, or with `out_bins` restores it."""

    def __init__(
        self, in_size: int, out_size: int, kernel: int, out_bins: int | None = None, look_ahead: bool = False
    ) -> None:
        super().__init__()
        self.out_bins = out_bins
        self.margin = kernel // 2
        self.reach = (0, 1) if look_ahead else (1, 0)
        shape = (out_size // 2, in_size // 2, 2, kernel)
        bound = (in_size * 2 * kernel) ** -0.5
        self.real = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.imag = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_size))

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        # The paper's four real convolutions, as one.
        weight = torch.cat([torch.cat([self.real, -self.imag], 1), torch.cat([self.imag, self.real], 1)])
        x = pad_time(x, *self.reach, lengths, state).permute(0, 3, 1, 2)
        if self.out_bins is None:
            x = F.conv2d(x, weight, self.bias, (1, 2), (0, self.margin))
        else:
            x = F.conv_transpose2d(
                x, weight.transpose(0, 1), self.bias, (1, 2), (1, self.margin), (0, 1 - self.out_bins % 2)
            )
        return x.permute(0, 2, 3, 1)


class ConvBlock(nn.Module):
    """Convolution, norm and PReLU. The paper's batch norm would let items and padding affect each other."""

    def __init__(self, conv: ComplexConv, causal: bool) -> None:
        super().__init__()
        self.conv = conv
        self.norm = layer_norm(len(conv.bias), causal)
        self.activation = Prelu()

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        return self.activation(self.norm(self.conv(x, lengths, state), lengths, state))


class ComplexLstm(nn.Module):
    """Two real LSTMs, combined as a complex product is. Sequences are `(B, 2, T, C)`: real, imaginary."""

    def __init__(self, in_size: int, hidden: int) -> None:
        super().__init__()
        self.real = RNN(in_size, hidden)
        self.imag = RNN(in_size, hidden)

    def forward(self, x: Tensor, state: State | None) -> Tensor:
        batch = x.shape[0]
        rows = x.flatten(0, 1)
        state = fold_state(state, batch)
        rr, ir = self.real(rows, None, state).unflatten(0, (batch, 2)).unbind(1)
        ri, ii = self.imag(rows, None, state).unflatten(0, (batch, 2)).unbind(1)
        return torch.stack([rr - ii, ri + ir], 1)


class Dccrn(MaskSeparator):
    """The paper's DCCRN-CL: a complex U-Net around complex LSTMs, and a mask whose magnitude tanh bounds.

    Args:
        channels: Of each encoder layer, real and imaginary parts together.
        kernel: The bins that a convolution covers.
        hidden: The width of each part of an LSTM.
        layers: The number of complex LSTMs.
        causal: It streams. Otherwise its norms cover the whole recording, and each decoder layer sees one frame ahead.
        look_ahead: It streams, and this many of the last decoder layers each see one frame ahead.
            True is the paper's form, in which all do.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        channels: Sequence[int] = (32, 64, 128, 256, 256, 256),
        kernel: int = 5,
        hidden: int = 128,
        layers: int = 2,
        causal: bool = False,
        look_ahead: bool | int = 0,
    ) -> None:
        super().__init__(space, num_sources)
        require_complex(space)
        require_positive(kernel=kernel, hidden=hidden, layers=layers)
        if not channels or any(count < 2 or count % 2 for count in channels) or kernel % 2 == 0:
            raise ValueError("channels must be a list of even numbers from 2 up, and kernel an odd number")
        self.look_ahead = len(channels) if look_ahead is True else int(look_ahead)
        if not 0 <= self.look_ahead <= len(channels):
            raise ValueError(f"look_ahead is 0 to {len(channels)} frames, one for each of channels, not {look_ahead}")
        self.causal = causal = causal or self.look_ahead > 0
        self.outputs["mask"] = Output(bounds=(-1.0, 1.0), complex=True)
        self.level = Level(space.frame_rate, causal)
        self.encoder = nn.ModuleList()
        self.decoder = nn.ModuleList()
        bins = space.size - 1  # The bin at 0 Hz is left out.
        for depth, (outer, inner) in enumerate(pairwise([2, *channels])):
            self.encoder.append(ConvBlock(ComplexConv(outer, inner, kernel), causal))
            up = ComplexConv(2 * inner, outer if depth else 2 * num_sources, kernel, bins, look_ahead=not causal)
            self.decoder.insert(0, ConvBlock(up, causal) if depth else up)
            if not depth:  # Untrained masks start near an even split, and not at random phases.
                nn.init.constant_(up.bias[:num_sources], 1 / num_sources)
            bins = (bins + 1) // 2
        size = bins * channels[-1] // 2
        self.lstms = nn.ModuleList(ComplexLstm(hidden if index else size, hidden) for index in range(layers))
        self.dense_real = Pointwise(hidden, size)
        self.dense_imag = Pointwise(hidden, size)

    def _recur(self, x: Tensor, state: State | None) -> Tensor:
        bins = x.shape[2]
        x = torch.stack(x.chunk(2, -1), 1).flatten(3)
        for lstm in self.lstms:
            x = lstm(x, state)
        real, imag = x.unbind(1)
        return torch.cat([part.unflatten(2, (bins, -1)) for part in (self.dense_real(real), self.dense_imag(imag))], -1)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        level = self.level(frames, lengths, state)[..., None]
        x = torch.view_as_real(frames)[:, :, 1:] / level
        skips = []
        for block in self.encoder:
            x = block(x, lengths, state)
            skips.append(x)
        x = self._recur(x, state)
        # In a stream, a layer that sees a frame ahead is a causal one whose output is a frame late.
        # The skip connections wait for it.
        first_late = len(self.decoder) - self.look_ahead
        for index, block in enumerate(self.decoder):
            skip = delay(skips.pop(), max(0, index - first_late), state)
            x = block(_join(x, skip), lengths, state)
        parts = F.pad(x.to(level.dtype), (0, 0, 1, 0)).unflatten(3, (2, -1)).permute(0, 4, 1, 2, 3)
        size = (parts.square().sum(-1, keepdim=True) + 1e-12).sqrt()
        return torch.view_as_complex((parts * (torch.tanh(size) / size)).contiguous())
