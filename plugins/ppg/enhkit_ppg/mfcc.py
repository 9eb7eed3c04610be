"""Mel-frequency cepstral coefficients that gradients pass through."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Encoder, FeatureSpace, Part, State
from enhkit.dsp import Align, mel_filterbank, power
from enhkit.layers import zero_padding

_QUIETEST = 1e-11


def _dct(bands: int, coefficients: int) -> Tensor:
    """The orthonormal DCT-II, `(bands, coefficients)`."""
    basis = torch.cos((torch.arange(bands).double()[:, None] + 0.5) * torch.arange(coefficients) * math.pi / bands)
    return F.normalize(basis, dim=0).float()


def _derivatives(width: int, orders: int) -> Tensor:
    """Savitzky-Golay filters, `(width, orders)`: the n-th derivative of the best polynomial of degree n."""
    time = torch.arange(width).double() - width // 2
    filters = torch.zeros(width, orders)
    for order in range(1, orders + 1):
        fit = torch.linalg.pinv(torch.vander(time, order + 1, increasing=True))
        filters[:, order - 1] = fit[order] * math.factorial(order)
    return filters


class MfccEncoder(Encoder):
    """Static values, then `deltas` orders of their derivatives. The defaults give librosa's 39 values every 5 ms.

    Mel power is taken to dB, less `reference_db`, and floored at `floor_db`. With `coefficients: null` those bands
    are the static values. `level_frames` first divides the power by its mean over that many frames on either side,
    so that the result does not depend on the recording's level.
    """

    filterbank: Tensor
    dct: Tensor
    derivatives: Tensor
    level_weights: Tensor

    def __init__(
        self,
        rate: int,
        window: int = 400,
        hop: int = 80,
        fft: int = 512,
        align: Align = "center",
        preemphasis: float = 0.97,
        bands: int = 80,
        low: float = 30.0,
        high: float | None = 7600.0,
        reference_db: float = 20.0,
        floor_db: float = -80.0,
        coefficients: int | None = 13,
        deltas: int = 2,
        delta_width: int = 9,
        level_frames: int = 0,
    ) -> None:
        if coefficients is not None and not 1 <= coefficients <= bands:
            raise ValueError(f"coefficients must be from 1 to the number of bands ({bands}), or null for the bands")
        if not 0 <= deltas < delta_width or delta_width % 2 == 0 or level_frames < 0:
            raise ValueError("delta_width must be odd and above deltas; deltas and level_frames must be at least 0")
        geometry = {"window": window, "hop": hop, "fft": fft, "align": align}
        stft: Encoder = Part({"name": "stft", "shape": "hann", **geometry}).build("encoder", rate=rate)
        super().__init__(FeatureSpace(rate, (coefficients or bands) * (1 + deltas), stft.space.framing))
        self.stft, self.preemphasis, self.level_frames = stft, preemphasis, level_frames
        self.reference_db, self.floor_db = reference_db, floor_db
        self.reach = delta_width // 2 if deltas else 0
        #: How many frames on either side a frame's values depend on.
        self.context = self.space.framing.overlap + level_frames + 2 * self.reach
        for name, value in {
            "filterbank": mel_filterbank(rate, fft, bands, low, high),
            "dct": None if coefficients is None else _dct(bands, coefficients),
            "derivatives": _derivatives(delta_width, deltas),
            "level_weights": torch.hann_window(2 * level_frames + 3, periodic=False)[1:-1],
        }.items():
            self.register_buffer(name, value, persistent=False)

    @property
    def causal(self) -> bool:
        return False

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        emphasised = waveform - self.preemphasis * F.pad(waveform, (1, 0))[..., :-1]
        mel = power(self.stft(emphasised, lengths)) @ self.filterbank
        lengths = self.space.framing.frame_lengths(lengths)
        if self.level_frames:
            mel = mel / self._level(mel.mean(-1), lengths)[..., None]
        static = 10 * mel.clamp(min=10 ** ((self.floor_db + self.reference_db) / 10)).log10() - self.reference_db
        if self.dct is not None:
            static = static @ self.dct
        return torch.cat([static, self._deltas(static, lengths)], -1) if self.reach else static

    def _level(self, energy: Tensor, lengths: Tensor | None) -> Tensor:
        terms = zero_padding(torch.stack([energy, torch.ones_like(energy)], -2), lengths, -1)
        around = F.pad(terms, (self.level_frames, self.level_frames)).unfold(-1, len(self.level_weights), 1)
        total, weight = (around @ self.level_weights).unbind(-2)
        return total / weight.clamp(min=1) + _QUIETEST

    def _deltas(self, static: Tensor, lengths: Tensor | None) -> Tensor:
        """Near an item's ends the fitted stretch stops moving, as in librosa, so padding never enters it."""
        count, device = static.shape[-2], static.device
        sizes = torch.full((1,), count, device=device) if lengths is None else lengths.to(device)
        last = sizes.reshape(-1, *[1] * (static.ndim - 1)) - 1
        centres = torch.arange(count, device=device).clamp(min=self.reach)[:, None].minimum(last - self.reach)
        stretches = [
            static.gather(-2, (centres + step).clamp(min=0).expand_as(static))
            for step in range(-self.reach, self.reach + 1)
        ]
        return (torch.stack(stretches, -1) @ self.derivatives).transpose(-1, -2).flatten(-2)
