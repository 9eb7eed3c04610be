"""Tacotron's features: linear and mel magnitudes in dB, scaled to about 0..1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Encoder, FeatureSpace, Part, State
from enhkit.dsp import magnitude, mel_filterbank
from enhkit.layers import zero_padding
from enhkit_tts.envelope import spectral_envelope
from enhkit_tts.pitch import track_pitch

#: The magnitudes that 0 and 1 stand for. Quieter ones are raised to the floor; louder ones go above 1.
FLOOR_DB, TOP_DB = -80.0, 20.0
#: A voice's recordings are brought to this peak for training, which leaves room for a vocoder's other phases.
PEAK = 0.7


def to_scale(magnitudes: Tensor) -> Tensor:
    return ((20 * magnitudes.clamp(min=1e-10).log10() - FLOOR_DB) / (TOP_DB - FLOOR_DB)).clamp(min=0)


def from_scale(frames: Tensor) -> Tensor:
    """The inverse of `to_scale`, except that the floor becomes silence."""
    return (10 ** (frames * (TOP_DB - FLOOR_DB) / 20) - 1).clamp(min=0) * 10 ** (FLOOR_DB / 20)


def standardise(frames: Tensor) -> Tensor:
    """Bring speech on this scale to about zero mean and unit variance, for a network to read."""
    return (frames - 0.55) * 5


def unstandardise(values: Tensor) -> Tensor:
    return values / 5 + 0.55


def deemphasise(waveform: Tensor, coefficient: float) -> Tensor:
    """y[n] = x[n] + coefficient * y[n - 1], as a division of spectra with room for the filter to die away."""
    size = 1 << (waveform.shape[-1] + 2048).bit_length()
    response = torch.fft.rfft(waveform.new_tensor([1, -coefficient]), size)
    return torch.fft.irfft(torch.fft.rfft(waveform, size) / response, size)[..., : waveform.shape[-1]]


class LinearEncoder(Encoder):
    """Scaled magnitudes of the pre-emphasised signal's centred STFT. A vocoder is a `Decoder` of these frames."""

    def __init__(self, rate: int, window: int, hop: int, fft: int, preemphasis: float, envelope: bool = False) -> None:
        if not 0 <= preemphasis <= 0.99:
            raise ValueError(f"preemphasis must be from 0 to 0.99, not {preemphasis}")
        if envelope and fft % 2:
            raise ValueError(f"an envelope needs an even fft, not {fft}")
        options = {"name": "stft", "window": window, "hop": hop, "fft": fft, "shape": "hann", "align": "center"}
        stft = Part(options).build("encoder", rate=rate)
        super().__init__(FeatureSpace(rate, stft.space.size, stft.space.framing))
        self.stft: Encoder = stft
        self.preemphasis = preemphasis
        self.envelope = envelope

    def magnitudes(self, waveform: Tensor, lengths: Tensor | None) -> Tensor:
        magnitudes = magnitude(self.stft(waveform - self.preemphasis * F.pad(waveform, (1, 0))[..., :-1], lengths))
        if not self.envelope:
            return magnitudes
        signals = zero_padding(waveform, lengths, -1).flatten(0, -2)
        pitch, _ = track_pitch(signals, self.space.rate, self.space.hop)
        return spectral_envelope(magnitudes, pitch.reshape(magnitudes.shape[:-1]), self.space.rate)

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return to_scale(self.magnitudes(waveform, lengths))


class MelEncoder(Encoder):
    """The mean magnitude in each of `bands` mel bands, scaled. Windows default to 50 ms, every 12.5 ms.

    With `envelope`, the harmonics are smoothed out of the mel and the linear frames, for a vocoder that adds its own.
    """

    filterbank: Tensor

    def __init__(
        self,
        rate: int,
        bands: int = 80,
        window: int | None = None,
        hop: int | None = None,
        fft: int | None = None,
        preemphasis: float = 0.97,
        envelope: bool = False,
    ) -> None:
        window = rate // 20 if window is None else window
        fft = 1 << (window - 1).bit_length() if fft is None else fft
        linear = LinearEncoder(rate, window, window // 4 if hop is None else hop, fft, preemphasis, envelope)
        super().__init__(FeatureSpace(rate, bands, linear.space.framing))
        self.linear = linear
        self.register_buffer("filterbank", F.normalize(mel_filterbank(rate, fft, bands), p=1, dim=0), persistent=False)

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return to_scale(self.linear.magnitudes(waveform, lengths) @ self.filterbank)


def stretch(frames: Tensor, lengths: Tensor | None, count: int, new_lengths: Tensor | None = None) -> Tensor:
    """Interpolate each item of `(B, T, F)` from its length to its new length, `count` by default: `(B, count, F)`."""
    old, new = (
        torch.full((len(frames), 1), size - 1, device=frames.device)
        if own is None
        else own.to(frames.device)[:, None] - 1
        for own, size in ((lengths, frames.shape[1]), (new_lengths, count))
    )
    position = (torch.arange(count, device=frames.device) * old / new.clamp(min=1)).minimum(old)
    before, after = (
        frames.gather(1, index.long()[..., None].expand(-1, -1, frames.shape[2]))
        for index in (position.floor(), position.ceil())
    )
    return zero_padding(before + (after - before) * position.frac()[..., None], new_lengths)
