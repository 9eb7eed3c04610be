"""Finding whines and hiss in the band above a model's, by minimum statistics (Martin, 2001).

Speech above 8 kHz comes in short, broad bursts. So whatever a bin has held without a break for about a second is noise.
"""

import numpy as np

from enhkit.inference.filters import sliding_windows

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
    """The power of the steady noise in each bin, from the frames so far.

    Attributes:
        count: The frames over which the power is smoothed.
        span: The frames in a span.
    """

    def __init__(self, frame_rate: float) -> None:
        self.count = max(round(SMOOTHING_SECONDS * frame_rate), 1)
        self.span = round(SPAN_SECONDS * frame_rate)
        self._position = 0
        self._recent: np.ndarray | None = None  # The last `count - 1` frames.
        self._last_minimum: np.ndarray | float = np.inf  # Of the last whole span.
        self._minimum: np.ndarray | float = np.inf  # Of the present span so far.

    def push(self, power: np.ndarray) -> np.ndarray:
        """The floor under each of the next frames, `(T, C, F)`."""
        if self._recent is None:
            self._recent = np.zeros((self.count - 1, *power.shape[1:]), np.float32)
        joined = np.concatenate([self._recent, power])
        self._recent = joined[len(power) :]
        floor = power.copy()
        for start in range(self.count - 1):
            floor += joined[start : start + len(power)]
        floor *= MINIMUM_BIAS / self.count
        done = 0
        while done < len(floor):
            done += self._track_minimum(floor[done:])
        return floor

    def _track_minimum(self, smoothed: np.ndarray) -> int:
        """Replace the first frames, up to the end of a span, by the minimum so far; return how many."""
        if self._position < self.count:
            # Frame 0 lies half before the recording, and a mean of few frames is too rough to be remembered.
            self._position += 1
            smoothed[0] *= self.count / self._position
            return 1
        left_in_span = self.span - self._position % self.span
        part = smoothed[:left_in_span]
        minimum = self._minimum
        for frame in part:  # Several times faster than np.minimum.accumulate along this axis.
            minimum = np.minimum(frame, minimum, out=frame)
        self._minimum = part[-1].copy()
        np.minimum(part, self._last_minimum, out=part)
        if len(part) == left_in_span:
            self._last_minimum = self._minimum
            self._minimum = np.inf
        self._position += len(part)
        return len(part)


class Bands:
    """The analysis of the high band, in frames of two hops.

    Attributes:
        taper: The window, for both analysis and synthesis.
        first: The first bin above `lowest_hz`. Only the bins from there on are used.
        to_bands: Averages those bins into bands, `(bins, bands)`.
        to_bins: Interpolates from bands back to bins, `(bands, bins)`.
    """

    def __init__(self, rate: int, hop: int, lowest_hz: float) -> None:
        self.taper = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)
        hz = np.fft.rfftfreq(2 * hop, 1 / rate)
        self.first = int(np.searchsorted(hz, lowest_hz))
        hz = hz[self.first :]
        # Triangular bands that add up to 1 in each bin.
        num_bands = int((hz[-1] - hz[0]) / BAND_HZ) + 2
        centres, width = np.linspace(hz[0], hz[-1], num_bands, retstep=True)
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
        self._to_drop = hop  # Output that is still to come from before the first sample.

    def push(self, block: np.ndarray) -> np.ndarray:
        """`(channels, n)` to the noise that is now known, `(channels, m)`."""
        hop = self._hop
        samples = np.concatenate([self._waiting, block], 1)
        count = samples.shape[1] // hop - 1
        self._waiting = samples[:, count * hop :]
        if not count:
            return block[:, :0]
        windows = sliding_windows(samples, 2 * hop, hop, count).swapaxes(0, 1)  # (T, C, 2 * hop)
        spectra = np.fft.rfft(windows * self._bands.taper, norm="ortho")
        spectra[..., : self._bands.first] = 0
        high = spectra[..., self._bands.first :]
        high *= self._noise_gain(np.square(np.abs(high), dtype=np.float32))
        frames = np.multiply(np.fft.irfft(spectra, norm="ortho"), self._bands.taper, dtype=np.float32)
        return self._overlap_add(frames)

    def _overlap_add(self, frames: np.ndarray) -> np.ndarray:
        """`(T, C, 2 * hop)` to `(C, n)`."""
        hop = self._hop
        heads = frames[..., :hop]
        heads[0] += self._tail
        heads[1:] += frames[:-1, :, hop:]
        self._tail = frames[-1, :, hop:]
        samples = heads.swapaxes(0, 1).reshape(len(self._tail), -1)[:, self._to_drop :]
        self._to_drop = 0
        return samples

    def _noise_gain(self, power: np.ndarray) -> np.ndarray:
        """The share of each bin that is noise, `(T, C, F)`: 1 minus the speech's gain."""
        power += TINY
        noise_share = (self._floor.push(power) / power).reshape(-1, power.shape[-1])
        bin_gain = np.sqrt(np.maximum(1 - noise_share, 0))
        bin_ratios = 1 / np.maximum(noise_share, 1 / MAX_RATIO)  # The a posteriori SNR.
        band_ratios = np.dot(bin_ratios, self._bands.to_bands)
        presence = np.minimum(np.maximum(band_ratios / SPEECH_RATIO - 1, 0), 1)  # np.clip takes longer.
        band_gain = np.dot(presence, self._bands.to_bins)
        speech_gain = np.maximum(bin_gain * band_gain, MIN_GAIN)
        return 1 - speech_gain.reshape(power.shape)
