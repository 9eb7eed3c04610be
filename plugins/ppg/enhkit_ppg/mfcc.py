"""Mel-frequency cepstral coefficients that gradients pass through."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Encoder, FeatureSpace, Part, State
from enhkit.dsp import Align, mel_filterbank, power
from enhkit.layers import zero_padding

_MIN_LEVEL = 1e-11  # Added to the mean power that `level_frames` divides by, so that silence stays finite.


def _dct(bands: int, coefficients: int) -> Tensor:
    """The orthonormal DCT-II, `(bands, coefficients)`."""
    centres = torch.arange(bands).double()[:, None] + 0.5
    basis = torch.cos(centres * torch.arange(coefficients) * math.pi / bands)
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
    """The encoder `mfcc`: mel cepstra or log-mel bands, followed by their deltas. It is differentiable.

    The defaults give librosa's 39 values every 5 ms.

    Args:
        rate: The sample rate, in Hz.
        window: The length of the Hann window, in samples.
        hop: The samples from one frame to the next.
        fft: The size of the FFT.
        align: Where frames lie on the signal, as for the `stft` encoder.
        preemphasis: The coefficient a of x[n] - a x[n - 1].
        bands: The number of mel bands, on Slaney's scale.
        low: The lower edge of the bands, in Hz.
        high: Their upper edge, in Hz; `None` for half the rate.
        reference_db: Subtracted from the mel power in dB.
        floor_db: The least value after that.
        coefficients: How many coefficients of the DCT-II are kept; `None` keeps the bands themselves.
        deltas: How many orders of derivatives follow the static values.
        delta_width: The number of frames that a derivative is fitted to. It must be odd.
        level_frames: If above 0, the power is first divided by its mean over this many frames on either side,
            so that the result does not depend on the recording's level.

    Examples:
        >>> MfccEncoder(16000)(torch.randn(1, 8000)).shape
        torch.Size([1, 101, 39])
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
        num_static = coefficients or bands
        super().__init__(FeatureSpace(rate, num_static * (1 + deltas), stft.space.framing))
        self.stft = stft
        self.preemphasis = preemphasis
        self.level_frames = level_frames
        self.reference_db = reference_db
        self.floor_db = floor_db
        self.delta_reach = delta_width // 2 if deltas else 0
        #: How many frames on either side a frame's values depend on.
        self.context = self.space.framing.overlap + level_frames + 2 * self.delta_reach
        buffers = {
            "filterbank": mel_filterbank(rate, fft, bands, low, high),
            "dct": None if coefficients is None else _dct(bands, coefficients),
            "derivatives": _derivatives(delta_width, deltas),
            "level_weights": torch.hann_window(2 * level_frames + 3, periodic=False)[1:-1],
        }
        for name, value in buffers.items():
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
        floor = 10 ** ((self.floor_db + self.reference_db) / 10)
        static = 10 * mel.clamp(min=floor).log10() - self.reference_db
        if self.dct is not None:
            static = static @ self.dct
        return torch.cat([static, self._deltas(static, lengths)], -1) if self.delta_reach else static

    def _level(self, energy: Tensor, lengths: Tensor | None) -> Tensor:
        """The Hann-weighted mean of `energy`, `(..., T)`, around each frame. Padding has no weight."""
        terms = zero_padding(torch.stack([energy, torch.ones_like(energy)], -2), lengths, -1)
        around = F.pad(terms, (self.level_frames, self.level_frames)).unfold(-1, len(self.level_weights), 1)
        total, weight = (around @ self.level_weights).unbind(-2)
        return total / weight.clamp(min=1) + _MIN_LEVEL

    def _deltas(self, static: Tensor, lengths: Tensor | None) -> Tensor:
        """The derivatives of `(..., T, F)`, as `(..., T, deltas * F)`.

        As in librosa, frames near an item's ends use the nearest window that lies inside it, so padding is not read.
        """
        count = static.shape[-2]
        device = static.device
        reach = self.delta_reach
        sizes = torch.full((1,), count, device=device) if lengths is None else lengths.to(device)
        last_frames = sizes.reshape(-1, *[1] * (static.ndim - 1)) - 1
        centres = torch.arange(count, device=device)[:, None]
        centres = centres.clamp(min=reach).minimum(last_frames - reach)
        neighbours = []
        for offset in range(-reach, reach + 1):
            index = (centres + offset).clamp(min=0)
            neighbours.append(static.gather(-2, index.expand_as(static)))
        derivatives = torch.stack(neighbours, -1) @ self.derivatives
        return derivatives.transpose(-1, -2).flatten(-2)
