"""DCCRN (Hu et al., 2020), in Asteroid's form.

Its frames are real: a filterbank gives the real parts of a spectrum, and then the imaginary ones.
Inside, a complex tensor is `(2, B, C, F, T)`, with the two parts on axis 0.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, Separation, Separator, State
from enhkit.layers import RNN
from enhkit_pretrained.networks.common import without_padding

Bound = Literal["tanh", "sigmoid", "none"]

# The sizes that Asteroid fixes. Pairs are along frequency and time.
_KERNEL = (5, 2)
_STRIDE = (2, 1)
_PADDING = (2, 0)
_HIDDEN = 128
_RNN_LAYERS = 2
_MIN_POWER = 1e-8


class EachPart(nn.Module):
    """One layer for the real part, and another for the imaginary part."""

    def __init__(self, make: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.real = make()
        self.imag = make()

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([self.real(x[0]), self.imag(x[1])])


class Complex(EachPart):
    """Two layers, applied as the parts of a complex number multiply."""

    def forward(self, x: Tensor) -> Tensor:
        by_real = self.real(x.flatten(0, 1)).unflatten(0, (2, -1))
        by_imag = self.imag(x.flatten(0, 1)).unflatten(0, (2, -1))
        return torch.stack([by_real[0] - by_imag[1], by_real[1] + by_imag[0]])


class Block(nn.Module):
    """A layer of the encoder or the decoder: a complex convolution, batch norm and PReLU."""

    def __init__(self, make_conv: Callable[..., nn.Module], in_size: int, out_size: int) -> None:
        super().__init__()
        self.conv = Complex(partial(make_conv, in_size, out_size, bias=False))
        self.norm = EachPart(partial(nn.BatchNorm2d, out_size))
        self.activation = EachPart(nn.PReLU)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))


class AsteroidDccrn(Separator):
    """The separator `asteroid-dccrn`: DCCRN as Asteroid's `DCCRNet` computes it.

    Args:
        space: The frames of a `conv` encoder that holds an STFT: the real parts, and then the imaginary ones.
        num_sources: How many sources to estimate.
        channels: The complex channels of each encoder layer. The decoder mirrors them.
        bound: How the complex mask is limited: its magnitude by `tanh`, each part by `sigmoid`, or `none`.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        channels: Sequence[int] = (16, 32, 64, 128, 128, 128),
        bound: Bound = "tanh",
    ) -> None:
        super().__init__(space, num_sources)
        bins = space.size // 2 - 1  # The highest is left out.
        if space.complex or space.size % 2 or not channels or bins % 2 ** len(channels):
            raise ValueError(f"frames must be two parts of 1 + a multiple of {2 ** len(channels)} bins, as real values")
        self.bound = bound
        down = partial(nn.Conv2d, kernel_size=_KERNEL, stride=_STRIDE, padding=_PADDING)
        up = partial(nn.ConvTranspose2d, kernel_size=_KERNEL, stride=_STRIDE, padding=_PADDING, output_padding=(1, 0))
        width = channels[-1] * bins // 2 ** len(channels)
        self.encoders = nn.ModuleList(Block(down, before, after) for before, after in pairwise([1, *channels]))
        rnn_in_sizes = [width] + [_HIDDEN] * (_RNN_LAYERS - 1)
        self.rnns = nn.Sequential(*(Complex(partial(RNN, size, _HIDDEN)) for size in rnn_in_sizes))
        self.linear = Complex(partial(nn.Linear, _HIDDEN, width))
        self.decoders = nn.ModuleList(Block(up, 2 * before, after) for before, after in pairwise(channels[::-1]))
        self.head = Complex(partial(up, 2 * channels[0], num_sources))

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        return Separation(without_padding(self._estimates, frames, lengths))

    def _estimates(self, frames: Tensor) -> Tensor:
        steps = frames.shape[1]
        min_steps = len(self.encoders) + 1  # Each encoder layer gives a frame fewer.
        frames = F.pad(frames, (0, 0, 0, max(min_steps - steps, 0)))
        spectrum = frames.unflatten(-1, (2, -1)).permute(2, 0, 3, 1)  # (2, B, F, T)
        spectrum = spectrum[:, :, None, :-1]  # One channel, without the highest bin.
        mask = self._bounded(self._mask(spectrum).to(spectrum.dtype))
        real = mask[0] * spectrum[0] - mask[1] * spectrum[1]
        imag = mask[0] * spectrum[1] + mask[1] * spectrum[0]
        parts = [F.pad(part.transpose(2, 3), (0, 1)) for part in (real, imag)]
        return torch.cat(parts, -1)[:, :, :steps]

    def _mask(self, x: Tensor) -> Tensor:
        skips = []
        for encoder in self.encoders:
            x = encoder(x)
            skips.append(x)
        sequence = x.flatten(2, 3).transpose(2, 3)
        x = self.linear(self.rnns(sequence)).transpose(2, 3).reshape(x.shape)
        for decoder in [*self.decoders, self.head]:
            x = decoder(torch.cat([x, skips.pop()], 2))
        return x

    def _bounded(self, mask: Tensor) -> Tensor:
        if self.bound == "tanh":
            magnitude = (mask.square().sum(0) + _MIN_POWER).sqrt()
            return mask * (magnitude.tanh() / magnitude)
        return mask.sigmoid() if self.bound == "sigmoid" else mask
