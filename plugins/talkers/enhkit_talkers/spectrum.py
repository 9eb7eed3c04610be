"""The fixed half of `pitch-grid`: from a spectrum to its features, and from its outputs to masks. Nothing is learned.

The network's grid has a *place* for each of the lowest bins, the fine ones, and one for each band above them.
Energies are relative to the recording's mean. Each feature is scaled to about unit range, and trained weights
depend on every constant here.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace
from enhkit.layers import delay, masked_mean
from enhkit_talkers.harmonics import harmonic_numbers, interpolation

NUM_MELS = 48
NUM_PLACE_FEATURES = 8

#: The frequency at which the mel scale turns from linear to logarithmic (O'Shaughnessy, 1987).
_MEL_BREAK_HZ = 700
#: What is added to the energy of a place, 60 dB below the mean, and to that of a mel band, 30 dB below.
_PLACE_FLOOR = 1e-6
_MEL_FLOOR = 1e-3
#: Magnitudes are compressed by the power 0.3, and so energies by half of that.
_ENERGY_EXPONENT = 0.15
#: Takes a bin to the root of its compressed magnitude, so that the product of two is compressed.
_ROOT_EXPONENT = (_ENERGY_EXPONENT - 1) / 2
#: What the logarithms of energies, and of ratios of energies, are divided by.
_LOG_SCALE = 6
_LOG_RATIO_SCALE = 4
#: Pitch salience has unit norm where it is well above this, and fades out below.
_SALIENCE_KNEE = 0.5
_SALIENCE_GAIN = 6
#: The softmax that picks the most salient pitch: its inverse temperature, and the gain after it.
_PEAK_SHARPNESS = 12
_PEAK_GAIN = 4


def _mel_bands(hz: Tensor, count: int) -> Tensor:
    """Triangles that add up to 1 in each bin, `(bins, count)`: they pool energies, and spread masks."""
    mels = torch.log1p(hz / _MEL_BREAK_HZ)
    return interpolation((mels - mels[0]) / (mels[-1] - mels[0]) * (count - 1), count)


def _times_conjugate(x: Tensor, y: Tensor) -> Tensor:
    """x times the conjugate of y, each with real and imaginary parts on the last axis."""
    x_real, x_imag = x.unbind(-1)
    y_real, y_imag = y.unbind(-1)
    return torch.stack([x_real * y_real + x_imag * y_imag, x_imag * y_real - x_real * y_imag], -1)


class SpectrumGrid(nn.Module):
    """The layout of the places, and the features and masks on them.

    Args:
        space: The STFT.
        fine_hz: The bins below it each keep a place.
        num_bands: The places for the bins above it.
        num_pitches: The candidate pitches.
    """

    numbers: Tensor
    advance: Tensor
    mels: Tensor
    bands: Tensor
    sieve: Tensor

    def __init__(self, space: FeatureSpace, fine_hz: float, num_bands: int, num_pitches: int) -> None:
        super().__init__()
        bin_hz = space.rate / 2 / (space.size - 1)
        if not 2 <= fine_hz / bin_hz <= space.size - 2:
            raise ValueError(
                f"fine_hz ({fine_hz:g}) needs two bins on each side, and this STFT's are {bin_hz:g} Hz apart"
            )
        self.num_fine = round(fine_hz / bin_hz)
        self.num_bands = num_bands
        self.num_places = self.num_fine + num_bands
        self.description_size = 2 * NUM_MELS + 2 * num_pitches

        hz = torch.linspace(0, space.rate / 2, space.size)
        numbers = harmonic_numbers(hz[: self.num_fine], num_pitches)
        # A harmonic sieve: a tooth on each harmonic of each pitch, the lower ones counting more.
        teeth = (2 * math.pi * numbers).cos() / numbers.clamp(min=1).sqrt()
        sieve = torch.where(numbers > 0.5, teeth, 0)
        # The turn of phase, from one frame to the next, of a tone at the centre of each bin.
        angles = 2 * math.pi * space.hop / space.rate * hz[: self.num_fine].double()
        buffers = {
            "numbers": F.pad(numbers, (0, num_bands)),  # Of each place; 0 for a band, which resolves no harmonic.
            "advance": torch.stack([angles.cos(), angles.sin()], -1).float(),
            "mels": _mel_bands(hz, NUM_MELS),
            "bands": _mel_bands(hz[self.num_fine :], num_bands),
            "sieve": F.normalize(sieve, dim=1).T,
        }
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=False)

    def log_mels(self, energy: Tensor) -> Tensor:
        """`(..., F)` to `(..., NUM_MELS)`."""
        return (energy @ self.mels + _MEL_FLOOR).log() / _LOG_RATIO_SCALE

    def features(self, parts: Tensor, energy: Tensor, lengths: Tensor | None) -> Tensor:
        """Four views of each place's energy, and how its phase turns since the last frame and from the bin below.

        Args:
            parts: The real and imaginary parts of the frames, `(B, T, F, 2)`.
            energy: Their energy, `(B, T, F)`.
            lengths: Each item's frames, or `None`.

        Returns:
            `(B, T, places, NUM_PLACE_FEATURES)`. Bands have no phase, and get zeros for it.
        """
        fine = self.num_fine
        pooled = torch.cat([energy[..., :fine], energy[..., fine:] @ self.bands], -1) + _PLACE_FLOOR
        place_mean = masked_mean(pooled, lengths, [1], keepdim=True) + _PLACE_FLOOR
        frame_mean = pooled.mean(2, keepdim=True)
        views = [
            pooled**_ENERGY_EXPONENT - 1,
            pooled.log() / _LOG_SCALE,
            (pooled / place_mean).log() / _LOG_RATIO_SCALE + 0.5,
            (pooled / frame_mean).sqrt().sqrt() - 0.5,
        ]

        root = parts[:, :, :fine] * pooled[..., :fine, None] ** _ROOT_EXPONENT
        in_time = _times_conjugate(_times_conjugate(root, delay(root, 1, None)), self.advance)
        in_frequency = _times_conjugate(root, delay(root, 1, None, dim=2))
        turns = F.pad(torch.cat([in_time, in_frequency], -1), (0, 0, 0, self.num_bands))
        return torch.cat([torch.stack(views, -1), turns], -1)

    def describe(self, energies: Tensor, mixture_mels: Tensor, lengths: Tensor | None) -> Tensor:
        """What each half of a frame sounds like: its mel spectrum over the recording's and the frame's, and its pitch.

        Args:
            energies: Of the two halves, `(B, 2, T, F)`.
            mixture_mels: The `log_mels` of the mixture, `(B, T, NUM_MELS)`.
            lengths: Each item's frames, or `None`.

        Returns:
            `(B, 2, T, description_size)`.
        """
        mels = self.log_mels(energies)
        mean_mels = masked_mean(mixture_mels, lengths, [1], keepdim=True)
        salience = (energies[..., : self.num_fine] + 1e-20).sqrt().sqrt() @ self.sieve
        salience = salience / (salience.square().sum(-1, keepdim=True).sqrt() + _SALIENCE_KNEE)
        views = [
            mels - mean_mels[:, None],
            mels - mixture_mels[:, None],
            _SALIENCE_GAIN * salience,
            _PEAK_GAIN * (_PEAK_SHARPNESS * salience).softmax(-1),
        ]
        return torch.cat(views, -1)

    def spread(self, x: Tensor) -> Tensor:
        """From places to bins: `(..., places)` to `(..., F)`."""
        return torch.cat([x[..., : self.num_fine], x[..., self.num_fine :] @ self.bands.T], -1)

    def masks(self, shared: Tensor, contrast: Tensor, imaginary: Tensor) -> Tensor:
        """Two complex masks, `(B, 2, T, F)`: `shared` plus and minus `contrast + 1j * imaginary`.

        `shared` and `contrast` are `(B, T, places)`, and `imaginary` covers the fine bins alone.
        """
        real = self.spread(torch.stack([shared + contrast, shared - contrast], 1))
        imaginary = F.pad(torch.stack([imaginary, -imaginary], 1), (0, self.bands.shape[0]))
        return torch.view_as_complex(torch.stack([real, imaginary], -1))
