"""A differentiable measure of audible difference.

It follows the perceptual model of ITU-T P.862 (PESQ), as Martín-Doñas, Gomez, Gonzalez and Peinado did in 2018,
with bands and thresholds from formulas and without time alignment. It is a loss, not a PESQ score.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import power
from enhkit.encoders.stft import StftEncoder
from enhkit.interfaces import Criterion
from enhkit.layers import masked_mean, zero_padding

_HOP_SECONDS = 0.016  # Frames are twice as long.
_TINY = 1e-12

# Bands. The first is a third of a Bark wide, and the last over half of one.
_MIN_BAND_BARK = 0.2
_BAND_GROWTH = 0.018  # Each band is wider by this share of its position in Bark.
_HIGHEST_HZ = 8000
_HIGH_PASS_HZ = 100.0  # The input filter of wideband PESQ, approximated by a second-order Butterworth filter.
_HIGH_PASS_GAIN = 7.95  # Of that filter's pass band, in power.
_DENSITY_SCALE = 2.18e-4  # From the FFT's power per Bark to the units of the hearing threshold.

# The absolute threshold of hearing.
_THRESHOLD_HZ = (8, 31, 62, 94, 125, 187, 265, 344, 437, 500, 650, 900, 2000, 3000, 4000, 8000)
_THRESHOLD_DB = (77, 64, 48.5, 37, 30.7, 20, 12.5, 7, 1.3, -1.4, -4, -5.9, -6, -5, -3, -2.8)

# Level alignment.
_SPEECH_BAND_HZ = (325, 3300)
_LISTENING_LEVEL = 4.9e11  # The speech band's summed power in an average frame, at the standard's listening level.
_NOMINAL_LEVEL = 20.0  # The same for speech at about -30 dBFS; it stands in for a silent reference's.

# The remaining constants follow P.862. Each offset is added to a power, so that inaudible ones do not count.
# Compensation of the frequency response.
_CLEARLY_AUDIBLE = 100  # Times the hearing threshold.
_ACTIVE_FRAME_POWER = 1e7
_RESPONSE_OFFSET = 1000
_RESPONSE_RANGE = (0.01, 100)

# Compensation of the gain.
_GAIN_OFFSET = 5e3
_PRESENT_GAIN_WEIGHT = 0.8
_PREVIOUS_GAIN_WEIGHT = 0.2
_GAIN_RANGE = (3e-4, 5)

# Zwicker's law of loudness.
_SONE_SCALE = 0.1866
_ZWICKER_EXPONENT = 0.23

# Disturbances.
_DEAD_ZONE = 0.25  # A difference within this share of the lower loudness is masked.
_ASYMMETRY_OFFSET = 50
_ASYMMETRY_EXPONENT = 1.2
_MIN_ASYMMETRY = 3
_MAX_ASYMMETRY = 12
_EMPHASIS_OFFSET = 1e5
_EMPHASIS_POWER = 1e7
_EMPHASIS_EXPONENT = -0.04  # Disturbances count slightly more where the reference is quiet.
_MAX_DISTURBANCE = 45
_ROOT_FLOOR = 1e-8  # Keeps the gradient finite where there is no disturbance.
_SYLLABLE_FRAMES = 20
_SYMMETRIC_WEIGHT = 0.1
_ASYMMETRIC_WEIGHT = 0.0309


def _bark(hz: np.ndarray) -> np.ndarray:
    """Hz to Bark, by the formula of Zwicker and Terhardt (1980)."""
    return 13 * np.arctan(0.00076 * hz) + 3.5 * np.arctan((hz / 7500) ** 2)


def _band_edges(hz: np.ndarray) -> list[int]:
    """The bins at which bands start, given each bin's frequency."""
    bark = _bark(hz)
    edges = [1]
    for index in range(2, len(hz)):
        width = bark[index] - bark[edges[-1]]
        if width > _MIN_BAND_BARK + _BAND_GROWTH * bark[index] and hz[index] <= _HIGHEST_HZ:
            edges.append(index)
    return edges


def _loudness_exponent(hz: np.ndarray) -> np.ndarray:
    """Zwicker's exponent, which P.862 raises a little below 4 Bark."""
    return _ZWICKER_EXPONENT * np.clip(6 / (_bark(hz) + 2), 1, 2) ** 0.15


def _mean_over_time(x: Tensor, frame_lengths: Tensor | None) -> Tensor:
    """`(B, S, T, K)` to `(B, S, 1, K)`."""
    return masked_mean(x, frame_lengths, [2], 2, keepdim=True)


class Loudness(Criterion):
    """The audible difference between waveforms `(B, S, N)`, after the perceptual model of PESQ. It ignores level.

    It is 0.1 of the symmetric disturbance plus 0.0309 of the asymmetric one, which counts added sound alone.

    Args:
        rate: The sample rate, in Hz.
    """

    domain = "waveform"
    scale_invariant = True
    bands: Tensor
    speech_band: Tensor
    widths: Tensor
    threshold: Tensor
    exponent: Tensor

    def __init__(self, rate: int = 16000) -> None:
        super().__init__()
        hop = round(_HOP_SECONDS * rate)
        self.encoder = StftEncoder(rate, 2 * hop, hop, shape="hann")
        hz = np.fft.rfftfreq(2 * hop, 1 / rate)
        edges = np.array(_band_edges(hz))
        borders = hz[edges] - hz[1] / 2
        widths = np.diff(_bark(borders))
        centres = (borders[1:] + borders[:-1]) / 2
        bins = np.arange(len(hz))[:, None]
        in_band = (bins >= edges[:-1]) & (bins < edges[1:])
        high_pass = _HIGH_PASS_GAIN * hz**4 / (hz**4 + _HIGH_PASS_HZ**4)
        constants = {
            "bands": np.where(in_band, high_pass[:, None], 0) * _DENSITY_SCALE / widths,
            "speech_band": (hz > _SPEECH_BAND_HZ[0]) & (hz < _SPEECH_BAND_HZ[1]),
            "widths": widths,
            "threshold": 10 ** (np.interp(centres, _THRESHOLD_HZ, _THRESHOLD_DB) / 10),
            "exponent": _loudness_exponent(centres),
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)

    def _audible(self, density: Tensor, margin: float = 1.0) -> Tensor:
        """The power densities that exceed `margin` times the hearing threshold, and 0 for the others."""
        return torch.where(density > margin * self.threshold, density, 0)

    def _sones(self, density: Tensor) -> Tensor:
        """Power density to loudness density, by Zwicker's law."""
        growth = (0.5 + 0.5 * density / self.threshold) ** self.exponent - 1
        return _SONE_SCALE * (2 * self.threshold) ** self.exponent * growth.relu()

    def _bark_spectra(self, estimate: Tensor, reference: Tensor, frame_lengths: Tensor | None) -> tuple[Tensor, Tensor]:
        """Power spectra, `(B, S, T, F)`, to power densities at the listening level, `(B, S, T, bands)`."""
        estimate_level = _mean_over_time(estimate @ self.speech_band[:, None], frame_lengths)
        reference_level = _mean_over_time(reference @ self.speech_band[:, None], frame_lengths)
        has_speech = reference_level > _TINY
        estimate_gain = _LISTENING_LEVEL / torch.where(has_speech, estimate_level + _TINY, _NOMINAL_LEVEL)
        reference_gain = _LISTENING_LEVEL / torch.where(has_speech, reference_level, _NOMINAL_LEVEL)
        return estimate @ self.bands * estimate_gain, reference @ self.bands * reference_gain

    def _match_response(self, reference: Tensor, estimate: Tensor, frame_lengths: Tensor | None) -> Tensor:
        """Filter the reference towards the estimate's average spectrum, since listeners forgive a steady colouring."""
        is_active = self._audible(reference, _CLEARLY_AUDIBLE).sum(-1, keepdim=True) > _ACTIVE_FRAME_POWER

        def average(density: Tensor) -> Tensor:
            speech = torch.where(is_active, self._audible(density, _CLEARLY_AUDIBLE), 0)
            return _mean_over_time(speech, frame_lengths) + _RESPONSE_OFFSET

        response = average(estimate) / average(reference)
        return reference * response.clamp(*_RESPONSE_RANGE)

    def _match_gain(self, estimate: Tensor, reference_power: Tensor) -> Tensor:
        """Scale each frame towards the reference's audible power, since listeners forgive slow changes of gain."""
        estimate_power = self._audible(estimate).sum(-1, keepdim=True)
        gain = (reference_power + _GAIN_OFFSET) / (estimate_power + _GAIN_OFFSET)
        present = _PRESENT_GAIN_WEIGHT * gain
        previous = _PREVIOUS_GAIN_WEIGHT * torch.cat([gain[:, :, :1], gain[:, :, :-1]], 2)
        return estimate * (present + previous).clamp(*_GAIN_RANGE)

    def _disturbances(self, estimate: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
        """The symmetric and the asymmetric disturbance of each frame, `(B, S, T)`."""
        estimate_sones = self._sones(estimate)
        reference_sones = self._sones(reference)
        difference = (estimate_sones - reference_sones).abs()
        masked = _DEAD_ZONE * torch.minimum(estimate_sones, reference_sones)
        disturbance = (difference - masked).relu() * self.widths
        asymmetry = ((estimate + _ASYMMETRY_OFFSET) / (reference + _ASYMMETRY_OFFSET)) ** _ASYMMETRY_EXPONENT
        asymmetry = torch.where(asymmetry >= _MIN_ASYMMETRY, asymmetry.clamp(max=_MAX_ASYMMETRY), 0)
        symmetric = (disturbance.square().sum(-1) * self.widths.sum() + _ROOT_FLOOR).sqrt()
        asymmetric = (disturbance * asymmetry).sum(-1)
        return symmetric, asymmetric

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compute the disturbance of each estimate.

        Args:
            estimates: Waveforms, `(B, S, N)`.
            references: References of the same shape.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            The losses, `(B, S)`.
        """
        frame_lengths = self.encoder.space.framing.frame_lengths(lengths)
        estimate = power(self.encoder(estimates, lengths))
        reference = power(self.encoder(references, lengths))
        estimate, reference = self._bark_spectra(estimate, reference, frame_lengths)

        reference = self._match_response(reference, estimate, frame_lengths)
        reference_power = self._audible(reference).sum(-1, keepdim=True)
        estimate = self._match_gain(estimate, reference_power)

        symmetric, asymmetric = self._disturbances(estimate, reference)
        emphasis = ((reference_power[..., 0] + _EMPHASIS_OFFSET) / _EMPHASIS_POWER) ** _EMPHASIS_EXPONENT
        symmetric = _pool((symmetric * emphasis).clamp(max=_MAX_DISTURBANCE), frame_lengths)
        asymmetric = _pool((asymmetric * emphasis).clamp(max=_MAX_DISTURBANCE), frame_lengths)
        return _SYMMETRIC_WEIGHT * symmetric + _ASYMMETRIC_WEIGHT * asymmetric


def _pool(disturbance: Tensor, frame_lengths: Tensor | None) -> Tensor:
    """`(B, S, T)` to `(B, S)`: the sixth-power mean within each syllable, then the root mean square of those."""
    step = _SYLLABLE_FRAMES // 2
    sixth_powers = F.pad(zero_padding(disturbance, frame_lengths, -1) ** 6, (0, _SYLLABLE_FRAMES - 1))
    syllables = sixth_powers.unfold(-1, _SYLLABLE_FRAMES, step).mean(-1)
    squares = (syllables + _TINY) ** (2 / 6)
    num_syllables = None if frame_lengths is None else (frame_lengths + step - 1) // step
    return masked_mean(squares, num_syllables, [-1], -1).sqrt()
