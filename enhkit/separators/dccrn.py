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

#: Added to a mask's squared magnitude, whose root has an infinite gradient at zero.
_POWER_FLOOR = 1e-12
#: Each convolution covers this many frames.
_KERNEL_FRAMES = 2
#: Each encoder layer halves the bins and keeps the frames.
_STRIDE = (1, 2)


def _join(first: Tensor, second: Tensor) -> Tensor:
    """Concatenate the channels of two complex features."""
    return torch.cat([first.unflatten(-1, (2, -1)), second.unflatten(-1, (2, -1))], -1).flatten(-2)


class ComplexConv(nn.Module):
    """A complex convolution over 2 frames that halves F, or a transposed one that restores it.

    Args:
        in_size: The input's channels, real and imaginary parts together.
        out_size: The output's channels, likewise.
        kernel: The bins that it covers.
        out_bins: For a transposed convolution, the bins of its output.
        look_ahead: Cover the present frame and the next, instead of the previous frame and the present one.
    """

    def __init__(
        self, in_size: int, out_size: int, kernel: int, out_bins: int | None = None, look_ahead: bool = False
    ) -> None:
        super().__init__()
        self.out_bins = out_bins
        self.margin = kernel // 2
        self.reach = (0, 1) if look_ahead else (1, 0)
        shape = (out_size // 2, in_size // 2, _KERNEL_FRAMES, kernel)
        bound = (in_size * _KERNEL_FRAMES * kernel) ** -0.5  # Torch's own initialisation: 1 / sqrt(fan-in).
        self.real = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.imag = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(out_size))

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        # The paper's four real convolutions, as one.
        to_real = torch.cat([self.real, -self.imag], 1)
        to_imag = torch.cat([self.imag, self.real], 1)
        weight = torch.cat([to_real, to_imag])
        before, after = self.reach
        x = pad_time(x, before, after, lengths, state).permute(0, 3, 1, 2)
        if self.out_bins is None:
            x = F.conv2d(x, weight, self.bias, stride=_STRIDE, padding=(0, self.margin))
        else:
            extra_bin = 1 - self.out_bins % 2  # Without it, the number of bins comes out odd.
            x = F.conv_transpose2d(
                x,
                weight.transpose(0, 1),
                self.bias,
                stride=_STRIDE,
                padding=(1, self.margin),
                output_padding=(0, extra_bin),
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
        x = self.conv(x, lengths, state)
        x = self.norm(x, lengths, state)
        return self.activation(x)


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
        # The paper's F_rr, F_ir, F_ri and F_ii: first the part of the input, then that of the LSTM.
        rr, ir = self.real(rows, None, state).unflatten(0, (batch, 2)).unbind(1)
        ri, ii = self.imag(rows, None, state).unflatten(0, (batch, 2)).unbind(1)
        return torch.stack([rr - ii, ri + ir], 1)


class Dccrn(MaskSeparator):
    """The paper's DCCRN-CL: a complex U-Net around complex LSTMs, and a mask whose magnitude tanh bounds.

    Args:
        space: Describes the frames, which must be those of an STFT.
        num_sources: How many sources to estimate.
        channels: The channels of each encoder layer, real and imaginary parts together. The decoder mirrors them.
        kernel: The bins that a convolution covers; an odd number.
        hidden: The width of the real LSTM and of the imaginary one.
        layers: The number of complex LSTMs.
        causal: Stream, with no look-ahead. Otherwise the norms cover the whole recording, and each decoder layer
            sees one frame ahead.
        look_ahead: Stream, and let this many of the last decoder layers each see one frame ahead. True is the
            paper's form, in which all do.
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
        causal = causal or self.look_ahead > 0
        self.causal = causal
        self.outputs["mask"] = Output(bounds=(-1.0, 1.0), complex=True)
        self.level = Level(space.frame_rate, causal)
        self.encoder = nn.ModuleList()
        self.decoder = nn.ModuleList()
        bins = space.size - 1  # The bin at 0 Hz is left out.
        for depth, (outer, inner) in enumerate(pairwise([2, *channels])):  # The spectrum is one complex channel.
            self.encoder.append(ConvBlock(ComplexConv(outer, inner, kernel), causal))
            is_mask_layer = depth == 0
            out_size = 2 * num_sources if is_mask_layer else outer
            # The skip connection doubles a decoder layer's input.
            up = ComplexConv(2 * inner, out_size, kernel, out_bins=bins, look_ahead=not causal)
            if is_mask_layer:  # Untrained masks start near an even split, and not at random phases.
                nn.init.constant_(up.bias[:num_sources], 1 / num_sources)
            self.decoder.insert(0, up if is_mask_layer else ConvBlock(up, causal))
            bins = (bins + 1) // 2
        size = bins * channels[-1] // 2
        in_sizes = [size] + [hidden] * (layers - 1)
        self.lstms = nn.ModuleList(ComplexLstm(in_size, hidden) for in_size in in_sizes)
        self.dense_real = Pointwise(hidden, size)
        self.dense_imag = Pointwise(hidden, size)

    def _bottleneck(self, x: Tensor, state: State | None) -> Tensor:
        """The complex LSTMs and the dense layer, from the encoder's output to features of the same shape."""
        bins = x.shape[2]
        x = torch.stack(x.chunk(2, -1), 1).flatten(3)
        for lstm in self.lstms:
            x = lstm(x, state)
        real, imag = x.unbind(1)
        real = self.dense_real(real).unflatten(2, (bins, -1))
        imag = self.dense_imag(imag).unflatten(2, (bins, -1))
        return torch.cat([real, imag], -1)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        level = self.level(frames, lengths, state)[..., None]
        x = torch.view_as_real(frames)[:, :, 1:] / level
        skips = []
        for block in self.encoder:
            x = block(x, lengths, state)
            skips.append(x)
        x = self._bottleneck(x, state)
        # In a stream, a layer that sees a frame ahead is a causal one whose output is a frame late.
        # The skip connections wait for it.
        first_late = len(self.decoder) - self.look_ahead
        for index, block in enumerate(self.decoder):
            skip = delay(skips.pop(), max(0, index - first_late), state)
            x = block(_join(x, skip), lengths, state)
        x = F.pad(x.to(level.dtype), (0, 0, 1, 0))  # The bin at 0 Hz gets a mask of 0.
        parts = x.unflatten(3, (2, -1)).permute(0, 4, 1, 2, 3)  # (B, S, T, F, 2)
        magnitude = (parts.square().sum(-1, keepdim=True) + _POWER_FLOOR).sqrt()
        bounded = parts * (torch.tanh(magnitude) / magnitude)
        return torch.view_as_complex(bounded.contiguous())
