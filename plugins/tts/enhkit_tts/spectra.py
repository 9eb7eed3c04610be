"""Tacotron's features: linear and mel magnitudes in dB, scaled to about 0..1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Encoder, FeatureSpace, Part, State
from enhkit.dsp import magnitude, mel_filterbank
from enhkit.layers import zero_padding
from enhkit_tts.envelope import spectral_envelope
from enhkit_tts.pitch import PitchTrack, track_pitch

#: The magnitudes that 0 and 1 stand for. Quieter ones are raised to the floor; louder ones go above 1.
FLOOR_DB = -80.0
TOP_DB = 20.0
#: A voice's recordings are brought to this peak for training, which leaves room for a vocoder's other phases.
PEAK = 0.7
#: On this scale, speech has about this mean, and a deviation of about 1 / `STANDARD_SCALE`.
STANDARD_MEAN = 0.55
STANDARD_SCALE = 5
_MIN_MAGNITUDE = 1e-10
# The paper's framing: 50 ms, every 12.5 ms.
_WINDOW_MS = 50
_HOPS_PER_WINDOW = 4
#: The de-emphasis filter's response has died away after this many samples, even at a coefficient of 0.99.
_DECAY_SAMPLES = 2048


def to_scale(magnitudes: Tensor) -> Tensor:
    """Magnitudes to dB, with `FLOOR_DB` to `TOP_DB` mapped to 0 to 1."""
    decibels = 20 * magnitudes.clamp(min=_MIN_MAGNITUDE).log10()
    return ((decibels - FLOOR_DB) / (TOP_DB - FLOOR_DB)).clamp(min=0)


def from_scale(frames: Tensor) -> Tensor:
    """The inverse of `to_scale`, except that the floor becomes silence."""
    ratio_to_floor = 10 ** (frames * (TOP_DB - FLOOR_DB) / 20)
    return (ratio_to_floor - 1).clamp(min=0) * 10 ** (FLOOR_DB / 20)


def standardise(frames: Tensor) -> Tensor:
    """Bring speech on this scale to about zero mean and unit variance, for a network to read."""
    return (frames - STANDARD_MEAN) * STANDARD_SCALE


def unstandardise(values: Tensor) -> Tensor:
    return values / STANDARD_SCALE + STANDARD_MEAN


def deemphasise(waveform: Tensor, coefficient: float) -> Tensor:
    """y[n] = x[n] + coefficient * y[n - 1], as a division of spectra with room for the filter to die away."""
    size = 1 << (waveform.shape[-1] + _DECAY_SAMPLES).bit_length()
    response = torch.fft.rfft(waveform.new_tensor([1, -coefficient]), size)
    return torch.fft.irfft(torch.fft.rfft(waveform, size) / response, size)[..., : waveform.shape[-1]]


class LinearEncoder(Encoder):
    """Scaled magnitudes of the pre-emphasised signal's centred STFT. A vocoder is a `Decoder` of these frames.

    The arguments are those of `MelEncoder`, which builds it.
    """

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

    def analyse(self, waveform: Tensor, lengths: Tensor | None) -> tuple[Tensor, PitchTrack | None]:
        """The magnitudes before scaling, `(..., T, F)`, and with `envelope` the pitch that they were smoothed by."""
        emphasised = waveform - self.preemphasis * F.pad(waveform, (1, 0))[..., :-1]
        magnitudes = magnitude(self.stft(emphasised, lengths))
        if not self.envelope:
            return magnitudes, None
        signals = zero_padding(waveform, lengths, -1).flatten(0, -2)
        track = track_pitch(signals, self.space.rate, self.space.hop)
        pitch = track.pitch.reshape(magnitudes.shape[:-1])
        return spectral_envelope(magnitudes, pitch, self.space.rate), track

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        magnitudes, _ = self.analyse(waveform, lengths)
        return to_scale(magnitudes)


class MelEncoder(Encoder):
    """The encoder `mel`: the mean magnitude in each mel band, in dB, with -80 to 20 dB scaled to 0 to 1.

    Args:
        rate: The sample rate, in Hz.
        bands: The number of mel bands.
        window: The length of the Hann window, in samples; by default 50 ms.
        hop: The samples from one frame to the next; by default a quarter of the window.
        fft: The size of the FFT; by default the least power of two that holds the window.
        preemphasis: The coefficient a of x[n] - a x[n - 1].
        envelope: Whether the harmonics are smoothed out of the frames, for a vocoder that adds its own.

    Examples:
        >>> MelEncoder(16000)(torch.randn(1, 2000)).shape
        torch.Size([1, 11, 80])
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
        if window is None:
            window = rate * _WINDOW_MS // 1000
        if hop is None:
            hop = window // _HOPS_PER_WINDOW
        if fft is None:
            fft = 1 << (window - 1).bit_length()
        linear = LinearEncoder(rate, window, hop, fft, preemphasis, envelope)
        super().__init__(FeatureSpace(rate, bands, linear.space.framing))
        self.linear = linear
        filterbank = F.normalize(mel_filterbank(rate, fft, bands), p=1, dim=0)
        self.register_buffer("filterbank", filterbank, persistent=False)

    def forward(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        magnitudes, _ = self.linear.analyse(waveform, lengths)
        return to_scale(magnitudes @ self.filterbank)


def stretch(frames: Tensor, lengths: Tensor | None, count: int, new_lengths: Tensor | None = None) -> Tensor:
    """Interpolate each item of `(B, T, F)` from its length to its new length, `count` by default: `(B, count, F)`."""

    def last_index(sizes: Tensor | None, default: int) -> Tensor:
        if sizes is None:
            return torch.full((len(frames), 1), default - 1, device=frames.device)
        return sizes.to(frames.device)[:, None] - 1

    def frames_at(index: Tensor) -> Tensor:
        return frames.gather(1, index.long()[..., None].expand(-1, -1, frames.shape[2]))

    old_last = last_index(lengths, frames.shape[1])
    new_last = last_index(new_lengths, count)
    position = torch.arange(count, device=frames.device) * old_last / new_last.clamp(min=1)
    position = position.minimum(old_last)
    before = frames_at(position.floor())
    after = frames_at(position.ceil())
    return zero_padding(before + (after - before) * position.frac()[..., None], new_lengths)
