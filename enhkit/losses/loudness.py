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

_THRESHOLD_HZ = (8, 31, 62, 94, 125, 187, 265, 344, 437, 500, 650, 900, 2000, 3000, 4000, 8000)
_THRESHOLD_DB = (77, 64, 48.5, 37, 30.7, 20, 12.5, 7, 1.3, -1.4, -4, -5.9, -6, -5, -3, -2.8)
_LISTENING_LEVEL = 4.9e11  # The speech band's summed power in an average frame, at the standard's listening level.
_NOMINAL_LEVEL = 20.0  # The same for speech at about -30 dBFS; it stands in for a silent reference's.
_SYLLABLE = 20


def _bark(hz: np.ndarray) -> np.ndarray:
    return 13 * np.arctan(0.00076 * hz) + 3.5 * np.arctan((hz / 7500) ** 2)


def _band_edges(hz: np.ndarray) -> list[int]:
    """Bins at which bands start: a band is a third of a Bark wide at the bottom and over half of one at the top."""
    bark, edges = _bark(hz), [1]
    for index in range(2, len(hz)):
        if bark[index] - bark[edges[-1]] > 0.2 + 0.018 * bark[index] and hz[index] <= 8000:
            edges.append(index)
    return edges


class Loudness(Criterion):
    """0.1 of the symmetric disturbance plus 0.0309 of the one that counts added sound alone. It ignores level."""

    domain = "waveform"
    scale_invariant = True
    bands: Tensor
    speech_band: Tensor
    widths: Tensor
    threshold: Tensor
    exponent: Tensor

    def __init__(self, rate: int = 16000) -> None:
        super().__init__()
        hop = round(0.016 * rate)
        self.encoder = StftEncoder(rate, 2 * hop, hop, shape="hann")
        hz = np.fft.rfftfreq(2 * hop, 1 / rate)
        edges = np.array(_band_edges(hz))
        borders = hz[edges] - hz[1] / 2
        widths, centres = np.diff(_bark(borders)), (borders[1:] + borders[:-1]) / 2
        member = (np.arange(len(hz))[:, None] >= edges[:-1]) & (np.arange(len(hz))[:, None] < edges[1:])
        high_pass = 7.95 * hz**4 / (hz**4 + 100.0**4)
        constants = {
            "bands": member * high_pass[:, None] * 2.18e-4 / widths,
            "speech_band": (hz > 325) & (hz < 3300),
            "widths": widths,
            "threshold": 10 ** (np.interp(centres, _THRESHOLD_HZ, _THRESHOLD_DB) / 10),
            "exponent": 0.23 * np.clip(6 / (_bark(centres) + 2), 1, 2) ** 0.15,
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)

    def _audible(self, density: Tensor, margin: float = 1.0) -> Tensor:
        return density * (density > margin * self.threshold)

    def _sones(self, density: Tensor) -> Tensor:
        growth = (0.5 + 0.5 * density / self.threshold) ** self.exponent - 1
        return 0.1866 * (2 * self.threshold) ** self.exponent * growth.relu()

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        frames = self.encoder.space.framing.frame_lengths(lengths)

        def over_time(x: Tensor) -> Tensor:
            return masked_mean(x, frames, [2], 2, keepdim=True)

        heard, true = power(self.encoder(estimates, lengths)), power(self.encoder(references, lengths))
        heard_level, true_level = (over_time(x @ self.speech_band[:, None]) for x in (heard, true))
        live = true_level > 1e-12
        heard = heard @ self.bands * (_LISTENING_LEVEL / torch.where(live, heard_level + 1e-12, _NOMINAL_LEVEL))
        true = true @ self.bands * (_LISTENING_LEVEL / torch.where(live, true_level, _NOMINAL_LEVEL))

        # Listeners forgive a steady colouring and slow changes of gain.
        active = self._audible(true, 100).sum(-1, keepdim=True) > 1e7
        heard_colour, true_colour = (over_time(self._audible(x, 100) * active) + 1000 for x in (heard, true))
        true = true * (heard_colour / true_colour).clamp(0.01, 100)
        true_total = self._audible(true).sum(-1, keepdim=True)
        gain = (true_total + 5e3) / (self._audible(heard).sum(-1, keepdim=True) + 5e3)
        gain = 0.8 * gain + 0.2 * torch.cat([gain[:, :, :1], gain[:, :, :-1]], 2)
        heard = heard * gain.clamp(3e-4, 5)

        heard_sones, true_sones = self._sones(heard), self._sones(true)
        gap = ((heard_sones - true_sones).abs() - 0.25 * torch.minimum(heard_sones, true_sones)).relu() * self.widths
        added = ((heard + 50) / (true + 50)) ** 1.2
        symmetric = (gap.square().sum(-1) * self.widths.sum() + 1e-8).sqrt()
        asymmetric = (gap * added.clamp(max=12) * (added >= 3)).sum(-1)
        emphasis = ((true_total[..., 0] + 1e5) / 1e7) ** -0.04
        first, second = (_pool((x * emphasis).clamp(max=45), frames) for x in (symmetric, asymmetric))
        return 0.1 * first + 0.0309 * second


def _pool(disturbance: Tensor, frames: Tensor | None) -> Tensor:
    """`(B, S, T)` to `(B, S)`: the sixth-power mean within each syllable, then the root mean square of those."""
    step = _SYLLABLE // 2
    sixth = F.pad(zero_padding(disturbance, frames, -1) ** 6, (0, _SYLLABLE - 1))
    syllables = (sixth.unfold(-1, _SYLLABLE, step).mean(-1) + 1e-12) ** (1 / 3)
    return masked_mean(syllables, None if frames is None else (frames + step - 1) // step, [-1], -1).sqrt()
