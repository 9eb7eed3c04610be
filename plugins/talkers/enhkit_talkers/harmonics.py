"""Moving features between frequency bins and candidate pitches, with weights that all pitches share."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import TimeConv, zero_padding

#: The range of the candidate pitches.
LOWEST_HZ = 62.0
HIGHEST_HZ = 400.0
#: A comb's shape is learned at this many octaves of the harmonic number, and interpolated between them.
OCTAVES = 5
#: How many competitions among the pitches each block holds.
PEAKS = 4
#: The inverse temperature of those competitions, the weight of a winner, and the weight that every pitch keeps.
_PEAK_SHARPNESS = 2
_PEAK_GAIN = 8
_PEAK_FLOOR = 0.25
#: The features of each place that pass to and from the frame as a whole.
_NARROW = 4


def harmonic_numbers(hz: Tensor, pitches: int) -> Tensor:
    """Each frequency over each candidate pitch, `(pitches, frequencies)`."""
    return hz / (LOWEST_HZ * (HIGHEST_HZ / LOWEST_HZ) ** torch.linspace(0, 1, pitches))[:, None]


def interpolation(places: Tensor, count: int) -> Tensor:
    """The weights, `(..., count)`, that interpolate linearly between `count` values at the places 0, 1, 2..."""
    return (1 - (places[..., None] - torch.arange(count)).abs()).clamp(min=0)


def frame_norm(x: Tensor) -> Tensor:
    """Normalise each frame of `(B, T, ...)` by itself, in its own precision."""
    with torch.autocast(x.device.type, enabled=False):
        return F.layer_norm(x, x.shape[2:])


class LocalConv(nn.Conv2d):
    """A centred 3 × 3 convolution of `(B, T, K, C)`, dilated along T."""

    def __init__(self, in_size: int, out_size: int, dilation: int = 1) -> None:
        super().__init__(in_size, out_size, 3, padding=(dilation, 1), dilation=(dilation, 1))

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return super().forward(zero_padding(x, lengths).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class LocalBlock(nn.Module):
    """A residual step on `(B, T, K, size)`: norm, `LocalConv`, ReLU and a linear layer."""

    def __init__(self, size: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = LocalConv(size, size, dilation)
        self.out = nn.Linear(size, size)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        return x + self.out(F.relu(self.conv(frame_norm(x), lengths)))


class Combs(nn.Module):
    """A comb filter for each channel, from bins to pitches or `back`: `(C, rows, bins)` to `(C, rows, pitches)`.

    A comb is a learned function of the harmonic number alone, so what one pitch teaches holds for all.
    """

    basis: Tensor

    def __init__(self, size: int, numbers: Tensor, back: bool = False) -> None:
        super().__init__()
        angle = 2 * math.pi * numbers
        teeth = torch.stack([angle.cos(), angle.sin() / 2, (2 * angle).cos() / 2, torch.full_like(angle, 0.3)])
        octaves = interpolation(numbers.clamp(min=0.5).log2(), OCTAVES).permute(2, 0, 1) * (numbers > 0.5)
        basis = (teeth[:, None] * octaves).flatten(0, 1)
        energy = basis.square().sum((0, 1)).mean() if back else basis.square().sum((0, 2), keepdim=True)
        basis = 2 * basis / (energy + 1e-12).sqrt()
        self.register_buffer("basis", basis if back else basis.mT.contiguous(), persistent=False)
        start = torch.randn(size, len(teeth), OCTAVES) / 8
        start[:, 0] += 0.25
        self.embedding = nn.Parameter(start.flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        return x @ (self.embedding @ self.basis.flatten(1)).unflatten(1, self.basis.shape[1:])


def _to_planes(layer: nn.Linear, x: Tensor) -> Tensor:
    """A linear layer from `(B, T, K, C)` to `(C', B T, K)`, with no copy for the transposition."""
    return torch.addmm(layer.bias[:, None], layer.weight, x.flatten(0, 2).T).unflatten(1, (-1, x.shape[2]))


def _from_planes(layer: nn.Linear, planes: Tensor, like: Tensor) -> Tensor:
    return layer(planes.flatten(1).T).reshape(*like.shape[:2], planes.shape[2], layer.out_features)


class HarmonicBlock(nn.Module):
    """One exchange between three views of each frame: its bins, its candidate pitches, and the frame as a whole."""

    def __init__(self, numbers: Tensor, size: int, pitch_size: int, frame_size: int) -> None:
        super().__init__()
        pitches, places = numbers.shape
        self.local = LocalBlock(size)
        self.to_combs = nn.Linear(size, size)
        self.combs = Combs(size, numbers)
        self.to_pitches = nn.Linear(size, pitch_size)
        self.frame_to_pitches = nn.Linear(frame_size, pitch_size)
        self.position = nn.Parameter(0.1 * torch.randn(pitches, pitch_size))
        self.contours = nn.ModuleList(LocalBlock(pitch_size, dilation) for dilation in (1, 2))
        self.peaks = nn.Linear(pitch_size, PEAKS)
        self.pitches_to_frame = nn.Linear(PEAKS * pitch_size, frame_size)
        self.from_pitches = nn.Linear(pitch_size, size)
        self.combs_back = Combs(size, numbers, back=True)
        self.shift = nn.Linear(size, size)
        self.scale = nn.Linear(size, size)
        self.narrow = nn.Linear(size, _NARROW)
        self.bins_to_frame = nn.Linear(_NARROW * places, frame_size)
        self.context = TimeConv(frame_size, frame_size, 3, causal=False)
        self.context_out = nn.Linear(frame_size, frame_size)
        self.frame_to_bins = nn.Linear(frame_size, _NARROW * places)
        self.widen = nn.Linear(_NARROW, size)

    def forward(
        self, bins: Tensor, pitches: Tensor | None, frame: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Update `bins`, `(B, T, places, size)`; `pitches`, `(B, T, pitches, pitch_size)`; and `frame`, `(B, T, C)`."""
        bins = self.local(bins, lengths)
        normed = frame_norm(bins)
        salience = _from_planes(self.to_pitches, self.combs(F.relu(_to_planes(self.to_combs, normed))), bins)
        salience = salience + (self.position.to(bins.dtype) + self.frame_to_pitches(frame_norm(frame))[:, :, None])
        salience = salience if pitches is None else salience + pitches
        for block in self.contours:
            salience = block(salience, lengths)
        salience = frame_norm(salience)

        # The pitches compete, and the winners draw their harmonics back on the bins.
        peaks = (_PEAK_SHARPNESS * _to_planes(self.peaks, salience)).softmax(-1).to(salience.dtype)
        frame = frame + self.pitches_to_frame(
            (peaks.transpose(0, 1) @ salience.flatten(0, 1)).reshape(*bins.shape[:2], -1)
        )
        voiced = _to_planes(self.from_pitches, salience).unflatten(0, (PEAKS, -1))
        voiced = voiced * (_PEAK_GAIN * peaks + _PEAK_FLOOR)[:, None]
        drawn = self.combs_back(voiced.flatten(0, 1))
        bins = bins + _from_planes(self.shift, drawn, bins) + _from_planes(self.scale, drawn, bins) * normed

        frame = frame + self.bins_to_frame(self.narrow(normed).flatten(2))
        frame = frame + self.context_out(F.relu(self.context(frame_norm(frame), lengths)))
        return bins + self.widen(self.frame_to_bins(frame_norm(frame)).unflatten(2, (-1, _NARROW))), salience, frame
