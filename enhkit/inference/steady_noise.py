"""Finding whines and hiss in the band that a model cannot hear, by minimum statistics (Martin, 2001).

Speech above 8 kHz comes in short, broad bursts. So whatever a bin has held without a break for about a second is noise.
"""

import numpy as np

SMOOTHING_SECONDS = 0.048  # Of the power whose minimum is tracked.
SPAN_SECONDS = 0.8  # The minimum is that of the last one to two such spans.
#: The mean of white noise's smoothed power over that minimum, measured with frames of 16 ms.
MINIMUM_BIAS = 4.5
BAND_HZ = 1500  # Whether there is speech is judged over this width, because single bins of hiss flicker.
#: A band with less than this times the noise's power holds no speech.
SPEECH_RATIO = 1.6
MAX_RATIO = 12.0  # A bin counts as no more, so that one whose noise is underestimated does not open its band.
MIN_GAIN = 0.04  # -28 dB.
TINY = 1e-30


class NoiseFloor:
    """The power of the steady noise in each bin, from the frames so far."""

    def __init__(self, frame_rate: float) -> None:
        self.count = max(round(SMOOTHING_SECONDS * frame_rate), 1)
        self.span = round(SPAN_SECONDS * frame_rate)
        self._position = 0
        self._recent: np.ndarray | None = None
        self._minima: list[np.ndarray] = []  # Of the last whole span, and of the present one so far.

    def push(self, power: np.ndarray) -> np.ndarray:
        """`(T, C, F)` to the same shape."""
        if self._recent is None:
            self._recent = np.zeros((self.count - 1, *power.shape[1:]), np.float32)
            self._minima = [np.full(power.shape[1:], np.inf, np.float32)] * 2
        joined = np.concatenate([self._recent, power])
        self._recent = joined[len(power) :]
        floor = power.copy()
        for age in range(self.count - 1):
            floor += joined[age : age + len(power)]
        floor *= MINIMUM_BIAS / self.count
        done = 0
        while done < len(floor):
            done += self._lower(floor[done:])
        return floor

    def _lower(self, smoothed: np.ndarray) -> int:
        """Replace the first frames, up to the end of a span, by their minimum; return how many."""
        if self._position < self.count:
            # Frame 0 lies half before the recording, and a mean of few frames is too rough to be remembered.
            self._position += 1
            smoothed[0] *= self.count / self._position
            return 1
        left = self.span - self._position % self.span
        part = smoothed[:left]
        before, present = self._minima
        for frame in part:  # Several times faster than np.minimum.accumulate along this axis.
            present = np.minimum(frame, present, out=frame)
        self._minima = (
            [present.copy(), np.full_like(present, np.inf)] if len(part) == left else [before, present.copy()]
        )
        np.minimum(part, before, out=part)
        self._position += len(part)
        return len(part)


class Bands:
    """Frames of two hops: their `taper`, the `first` bin above `lowest_hz`, and the bands of the bins from there on."""

    def __init__(self, rate: int, hop: int, lowest_hz: float) -> None:
        self.taper = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
        hz = np.fft.rfftfreq(2 * hop, 1 / rate)
        self.first = int(np.searchsorted(hz, lowest_hz))
        hz = hz[self.first :]
        # Triangular bands that add up to 1 in each bin.
        centres, width = np.linspace(hz[0], hz[-1], int((hz[-1] - hz[0]) / BAND_HZ) + 2, retstep=True)
        self.to_bins = np.maximum(1 - np.abs(hz - centres[:, None]) / max(width, 1), 0).astype(np.float32)
        self.to_bands = (self.to_bins / np.maximum(self.to_bins.sum(1, keepdims=True), TINY)).T.copy()


class SteadyNoise:
    """The steady part of a signal above `lowest_hz`, aligned with it and at most two hops late.

    Subtracting it is spectral subtraction with two gains: a bin's own notches a whine even under a sibilant,
    and its band's silences hiss without musical noise.
    """

    def __init__(self, rate: int, hop: int, lowest_hz: float, channels: int) -> None:
        self._hop = hop
        self._bands = Bands(rate, hop, lowest_hz)
        self._floor = NoiseFloor(rate / hop)
        self._waiting = np.zeros((channels, hop), np.float32)
        self._tail = np.zeros((channels, hop), np.float32)
        self._early = hop  # Output that is still to come from before the first sample.

    def push(self, block: np.ndarray) -> np.ndarray:
        """`(channels, n)` to the noise that is now known, `(channels, m)`."""
        hop = self._hop
        samples = np.ascontiguousarray(np.concatenate([self._waiting, block], 1))
        count = samples.shape[1] // hop - 1
        self._waiting = samples[:, count * hop :]
        if not count:
            return block[:, :0]
        strides = (hop * samples.itemsize, *samples.strides)
        windows = np.ndarray((count, len(samples), 2 * hop), samples.dtype, samples, 0, strides)
        spectra = np.fft.rfft(windows * self._bands.taper, norm="ortho")
        spectra[..., : self._bands.first] = 0
        high = spectra[..., self._bands.first :]
        high *= self._noise_gain(np.square(np.abs(high), dtype=np.float32))
        frames = np.multiply(np.fft.irfft(spectra, norm="ortho"), self._bands.taper, dtype=np.float32)
        heads = frames[..., :hop]
        heads[0] += self._tail
        heads[1:] += frames[:-1, :, hop:]
        self._tail = frames[-1, :, hop:]
        early, self._early = self._early, 0
        return heads.swapaxes(0, 1).reshape(len(samples), -1)[:, early:]

    def _noise_gain(self, power: np.ndarray) -> np.ndarray:
        """What is left of 1 by the gain of the speech, `(T, C, F)`."""
        power += TINY
        noise_share = (self._floor.push(power) / power).reshape(-1, power.shape[-1])
        own = np.maximum(1 - noise_share, 0)
        ratios = np.dot(1 / np.maximum(noise_share, 1 / MAX_RATIO), self._bands.to_bands)
        presence = np.minimum(np.maximum(ratios / SPEECH_RATIO - 1, 0), 1)
        gain = np.maximum(np.sqrt(own) * np.dot(presence, self._bands.to_bins), MIN_GAIN)
        return 1 - gain.reshape(power.shape)
