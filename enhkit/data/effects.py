"""Signal processing for augmentation.

What is random is drawn for each item in NumPy; filters are applied to whole batches in torch.
A *curve* is an equaliser's gain in dB at each of the `CURVE_POINTS` frequencies of `curve_hz`. Adding curves chains
them.
An *aligned response* is a room impulse response whose direct path is 1 and lies at sample `DIRECT_PATH`.
"""

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor

#: A room response is laid out with its direct path at this sample, and `apply_filters` takes that delay out again.
DIRECT_PATH = 32
#: The number of frequencies in a curve.
CURVE_POINTS = 129
#: No curve falls below this.
_FLOOR_DB = -100
#: The direct path's peak is sought within this many samples after a response first reaches half its maximum.
_PEAK_SEARCH = 8
#: Zeros after a signal, so that an equaliser's ringing does not wrap around to its start.
_RINGING_SAMPLES = 1024
#: A signal with a lower RMS counts as silence.
_SILENT_RMS = 1e-9

# The ranges below are choices for variety, not measurements.
#: The Dirichlet concentration of the lengths of turns, and how far a turn runs into the next, as a share of itself.
_TURN_EVENNESS = 3
_TURN_OVERLAP = (-0.3, 0.15)
#: A random equaliser: its number of peaks, their widths, and their height as a share of the depth.
_NUM_PEAKS = 4
_PEAK_OCTAVES = (0.3, 1.5)
_PEAK_HEIGHT = 0.7
#: Its tilt turns about this frequency, and reaches the depth within this many octaves at the steepest.
_PIVOT_HZ = 1000
_TILT_OCTAVES = 3
#: Added to each frequency, so that 0 Hz has a logarithm.
_OFFSET_HZ = 40
#: An anti-aliasing filter: where it starts as a share of the band, its loss at the top, and the power of its fall.
_ROLL_OFF_START = (0.86, 0.98)
_ROLL_OFF_DB = (10, 160)
_ROLL_OFF_POWER = (1, 3)


def change_speed(samples: np.ndarray, speed: float, quality: str = "MQ") -> np.ndarray:
    """Play a signal faster or slower, which moves its pitch and formants alike.

    Args:
        samples: `(samples,)`.
        speed: The factor; above 1 is faster.
        quality: soxr's resampling quality.

    Returns:
        About `len(samples) / speed` samples.
    """
    return samples if speed == 1 else soxr.resample(samples, speed, 1, quality)


def fade(samples: np.ndarray, size: int = 80) -> np.ndarray:
    """Fade both ends of a signal in place, so that a cut makes no click.

    Args:
        samples: `(samples,)`.
        size: The length of each linear ramp, in samples.

    Returns:
        The same array.
    """
    size = min(size, len(samples) // 2)
    ramp = np.arange(1, size + 1, dtype=np.float32) / (size + 1)
    samples[:size] *= ramp
    samples[len(samples) - size :] *= ramp[::-1]
    return samples


def fit(samples: np.ndarray, size: int) -> np.ndarray:
    """Cut a signal, or add zeros at its end.

    Args:
        samples: `(samples,)`.
        size: The length wanted.

    Returns:
        A new array, `(size,)`.

    Examples:
        >>> fit(np.array([1, 2]), 4).tolist()
        [1, 2, 0, 0]
    """
    return np.pad(samples[:size], (0, max(size - len(samples), 0)))


def frame_energies(samples: np.ndarray, frame: int) -> np.ndarray:
    """Measure the energy of consecutive frames.

    Args:
        samples: `(samples,)`. What follows the last whole frame is left out.
        frame: The frame length in samples.

    Returns:
        The sum of squares in each frame, `(frames,)`.
    """
    return np.square(samples[: len(samples) // frame * frame]).reshape(-1, frame).sum(1)


def take_turns(rng: np.random.Generator, talkers: int, size: int) -> np.ndarray:
    """Draw gates that let talkers speak one after another, with gaps or short overlaps.

    Args:
        rng: The item's generator.
        talkers: The number of talkers. There are up to two more turns than that.
        size: The length in samples.

    Returns:
        Gains from 0 to 1, `(talkers, size)`.
    """
    gates = np.zeros((talkers, size), np.float32)
    num_turns = talkers + rng.integers(3)
    lengths = rng.dirichlet([_TURN_EVENNESS] * num_turns) * size
    for turn, (end, length) in enumerate(zip(lengths.cumsum(), lengths, strict=True)):
        overlap = rng.uniform(*_TURN_OVERLAP) * length
        gate = gates[turn % talkers, int(end - length) : int(end + overlap)]
        gate[:] = 1
        fade(gate)
    return gates


def unit_rms(samples: np.ndarray) -> np.ndarray:
    """Scale a signal to an RMS of 1.

    Args:
        samples: `(samples,)`.

    Returns:
        The scaled signal. Silence stays silent.
    """
    power = np.einsum("i,i", samples, samples) / len(samples)
    return samples / np.float32(np.sqrt(power) + 1e-12)


def curve_hz(rate: int) -> np.ndarray:
    """Give the frequencies of a curve's points. They rise as a square, so low ones lie close together.

    Args:
        rate: The sample rate in Hz.

    Returns:
        `(CURVE_POINTS,)` in Hz, from 0 to half the rate.
    """
    return np.linspace(0, 1, CURVE_POINTS, dtype=np.float32) ** 2 * (rate / 2)


def random_curve(rng: np.random.Generator, rate: int, depth_db: float) -> np.ndarray:
    """Draw an equaliser: a tilt and four broad peaks or dips.

    Args:
        rng: The item's generator.
        rate: The sample rate in Hz.
        depth_db: About the largest gain or loss of each.

    Returns:
        A curve, `(CURVE_POINTS,)` in dB.
    """
    octaves = np.log2((curve_hz(rate) + _OFFSET_HZ) / _PIVOT_HZ)
    centres = rng.uniform(octaves[0], octaves[-1], (_NUM_PEAKS, 1))
    widths = rng.uniform(*_PEAK_OCTAVES, (_NUM_PEAKS, 1))
    heights = rng.uniform(-1, 1, (_NUM_PEAKS, 1))
    peaks = heights * np.exp(-0.5 * ((octaves - centres) / widths) ** 2)
    tilt = rng.uniform(-1, 1) * octaves / _TILT_OCTAVES
    return (depth_db * (peaks.sum(0) * _PEAK_HEIGHT + tilt)).astype(np.float32)


def slope_curve(rate: int, corner_hz: float, order: float) -> np.ndarray:
    """Give the magnitude response of a Butterworth filter.

    Args:
        rate: The sample rate in Hz.
        corner_hz: Where it is 3 dB down.
        order: Positive for a low-pass and negative for a high-pass. It need not be whole.

    Returns:
        A curve, `(CURVE_POINTS,)` in dB.
    """
    steepness = 2 * order * np.log((curve_hz(rate) + 1) / corner_hz)
    gain_db = -10 / np.log(10) * np.logaddexp(0, steepness)  # -10 log10(1 + (f / corner)^(2 order))
    return np.maximum(gain_db, _FLOOR_DB).astype(np.float32)


def anti_alias_curve(rng: np.random.Generator, rate: int) -> np.ndarray:
    """Draw the roll-off that a resampler or a converter puts on the top of the band.

    Args:
        rng: The item's generator.
        rate: The sample rate in Hz.

    Returns:
        A curve, `(CURVE_POINTS,)` in dB.
    """
    start = rng.uniform(*_ROLL_OFF_START)
    loss_db = rng.uniform(*_ROLL_OFF_DB)
    power = rng.uniform(*_ROLL_OFF_POWER)
    above = np.maximum(curve_hz(rate) / (rate / 2) - start, 0) / (1 - start)
    return np.maximum(-loss_db * above**power, _FLOOR_DB).astype(np.float32)


def align_response(response: np.ndarray, size: int) -> np.ndarray:
    """Shift and scale a room response, so that its direct path, the first strong peak, is 1 at `DIRECT_PATH`.

    Args:
        response: `(taps,)`, not silent.
        size: The length to cut or pad it to.

    Returns:
        An aligned response, `(size,)`.
    """
    strength = np.abs(response)
    onset = int(np.argmax(strength >= strength.max() / 2))
    peak = onset + int(strength[onset : onset + _PEAK_SEARCH].argmax())
    aligned = np.zeros(size, np.float32)
    kept = response[max(peak - DIRECT_PATH, 0) : peak - DIRECT_PATH + size]
    aligned[max(DIRECT_PATH - peak, 0) :][: len(kept)] = kept / response[peak]
    return aligned


def no_room(size: int) -> np.ndarray:
    """Give the aligned response that changes nothing.

    Args:
        size: Its length in samples.

    Returns:
        A unit impulse at `DIRECT_PATH`, `(size,)`.
    """
    return np.eye(1, size, DIRECT_PATH, np.float32)[0]


def early_part(responses: Tensor, kept: int, decay: int = 0) -> Tensor:
    """Cut the late reverberation off aligned responses.

    Args:
        responses: `(..., taps)`.
        kept: The samples after the direct path that stay as they are.
        decay: The further samples over which the response is faded by 60 dB.

    Returns:
        Responses of at most `DIRECT_PATH + kept + decay` taps.
    """
    start = DIRECT_PATH + kept
    early = responses[..., : start + decay]
    if not decay:
        return early
    past = (torch.arange(early.shape[-1], device=early.device) - start).clamp(min=0)
    return early * 10 ** (-3 * past / decay)


def apply_filters(signals: Tensor, curves: Tensor | None = None, responses: Tensor | None = None) -> Tensor:
    """Equalise signals and put them in rooms, without delaying them.

    Args:
        signals: `(..., N)`.
        curves: A zero-phase equaliser for each, `(..., CURVE_POINTS)` in dB.
        responses: An aligned response for each, `(..., taps)`.

    Returns:
        The filtered signals, `(..., N)`.

    Examples:
        >>> louder = apply_filters(torch.ones(100), torch.full((CURVE_POINTS,), 20.0))
        >>> round(float(rms(louder)), 2)
        10.0
    """
    size = signals.shape[-1]
    padded = next_fast_len(size + (_RINGING_SAMPLES if responses is None else responses.shape[-1]), real=True)
    spectra = torch.fft.rfft(signals, padded)
    if curves is not None:
        position = torch.linspace(0, 1, spectra.shape[-1], device=signals.device).sqrt() * (CURVE_POINTS - 1)
        below = position.long().clamp(max=CURVE_POINTS - 2)
        gains = 10 ** (curves / 20)
        spectra = spectra * torch.lerp(gains[..., below], gains[..., below + 1], position - below)
    if responses is not None:
        responses = F.pad(responses, (0, padded - responses.shape[-1]))
        spectra = spectra * torch.fft.rfft(responses.roll(-DIRECT_PATH, -1))
    return torch.fft.irfft(spectra, padded)[..., :size]


def rms(signals: Tensor) -> Tensor:
    """Measure the root mean square of signals.

    Args:
        signals: `(..., N)`.

    Returns:
        `(..., 1)`.
    """
    return signals.square().mean(-1, keepdim=True).sqrt()


def gain_to(signals: Tensor, level_db: Tensor) -> Tensor:
    """Find the gains that bring signals to given levels.

    Args:
        signals: `(..., N)`.
        level_db: The RMS wanted for each, `(...)`, in dB against 1.

    Returns:
        The gains, `(..., 1)`; 0 for silence.
    """
    level = rms(signals)
    return torch.where(level > _SILENT_RMS, 10 ** (level_db[..., None] / 20) / level, 0)
