"""Kinds of noise that collections of recordings tend to lack."""

import math

import numpy as np
from scipy.signal import butter, sosfilt

from enhkit.data.effects import unit_rms

# The ranges are choices for variety, not measurements. `LOG2` and `LOG10` ranges are drawn as powers of 2 and 10.
#: The share of hiss that swells, the turning points of its level in a second, and its depth in nepers.
_SWELL_SHARE = 0.5
_SWELL_LOG2_POINTS = (-1, 3)
_SWELL_DEPTH = (0, 1.5)

#: The pitch of a hum is that of the mains, of a motor (23 to 256 Hz) or of a whine (256 Hz to 4 kHz).
_MAINS_HZ = (50, 60, 100, 120)
_MOTOR_LOG2_HZ = (4.5, 8)
_WHINE_LOG2_HZ = (8, 12)
#: It has 1 to 39 harmonics, which fall with a power of their number, and stay below the rate over this margin.
_NUM_HARMONICS = (1, 40)
_HARMONIC_FALL = (0, 1.5)
_NYQUIST_MARGIN = 2.1
#: The samples in the table that holds one period.
_TABLE_SIZE = 1 << 14
#: The shares by which its pitch may drift.
_DRIFTS = (0, 0.002, 0.02)
#: This share of the tones above this pitch are switched on and off, by a steeply amplified random line.
_BEEP_SHARE = 0.5
_LOWEST_BEEP_HZ = 256
_BEEP_POINTS = (2, 10)
_BEEP_STEEPNESS = 30
_HUM_HISS_LOG10_GAIN = (-2.5, -0.3)

#: Clicks come from 1 to 3 objects. Each has a burst of noise and some resonances above 128 Hz, with these decays.
_NUM_OBJECTS = (1, 4)
_NUM_RESONANCES = 4
_LOWEST_RESONANCE_LOG2_HZ = 7
_RINGING_LOG10_SECONDS = (-2.7, -1.3)
_BURST_LOG10_SECONDS = (-3, -1.8)
_STRIKES_PER_SECOND = (0, 4)
_STRIKE_LOG10_GAIN = (-0.8, 0)

#: Room tone is noise below 10 to 128 Hz. It and the DC offset have these levels against the speech.
_RUMBLE_LOG2_HZ = (3.3, 7)
_RUMBLE_DB = (-45, -22)
_OFFSET_DB = (-45, -15)


def wander(rng: np.random.Generator, size: int, points: int) -> np.ndarray:
    """Draw a slowly changing random line, for modulating a level or a pitch.

    Args:
        rng: The item's generator.
        size: The length in samples.
        points: The number of evenly spaced random values that straight lines join; at least two are used.

    Returns:
        Float32 `(size,)`, between -1 and 1.
    """
    values = rng.uniform(-1, 1, max(points, 2)).astype(np.float32)
    span = math.ceil(size / (len(values) - 1))
    ramp = np.arange(span, dtype=np.float32) / span
    segments = values[:-1, None] + np.diff(values)[:, None] * ramp
    return segments.ravel()[:size]


def hiss(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """White noise, steady or swelling like wind and traffic. An equaliser gives it colour.

    Args:
        rng: The item's generator.
        size: The length in samples.
        rate: The sample rate in Hz.

    Returns:
        Float32 `(size,)`, at no particular level.

    Examples:
        >>> hiss(np.random.default_rng(0), 8000, 16000).shape
        (8000,)
    """
    noise = rng.standard_normal(size, np.float32)
    if rng.random() < _SWELL_SHARE:
        points = int(size / rate * 2 ** rng.uniform(*_SWELL_LOG2_POINTS))
        swell = wander(rng, size, points)
        noise *= np.exp(swell * np.float32(rng.uniform(*_SWELL_DEPTH)))
    return noise


def hum(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """Mains hum, a motor, or a whine or beep: steady harmonics over a little hiss.

    Args:
        rng: The item's generator.
        size: The length in samples.
        rate: The sample rate in Hz.

    Returns:
        Float32 `(size,)`, at no particular level.
    """
    motor_hz = 2 ** rng.uniform(*_MOTOR_LOG2_HZ)
    whine_hz = 2 ** rng.uniform(*_WHINE_LOG2_HZ)
    pitch_hz = rng.choice([*_MAINS_HZ, motor_hz, whine_hz])

    count = int(np.clip(rate / _NYQUIST_MARGIN / pitch_hz, 1, rng.integers(*_NUM_HARMONICS)))
    amplitudes = rng.random(count) ** 2 / np.arange(1, count + 1) ** rng.uniform(*_HARMONIC_FALL)
    harmonics = amplitudes * np.exp(2j * np.pi * rng.random(count))
    period = np.fft.irfft(np.r_[0, harmonics], _TABLE_SIZE).astype(np.float32)

    drift = wander(rng, size, points=3) * rng.choice(_DRIFTS)
    cycles = np.cumsum(pitch_hz / rate * (1 + drift), dtype=np.float64)
    tone = unit_rms(period[(cycles * _TABLE_SIZE).astype(np.int64) % _TABLE_SIZE])
    if pitch_hz > _LOWEST_BEEP_HZ and rng.random() < _BEEP_SHARE:
        points = int(size / rate * rng.uniform(*_BEEP_POINTS))
        tone *= np.clip(wander(rng, size, points) * _BEEP_STEEPNESS, 0, 1)

    hiss_gain = np.float32(10 ** rng.uniform(*_HUM_HISS_LOG10_GAIN))
    return tone + hiss_gain * rng.standard_normal(size, np.float32)


def clicks(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """Taps, keys and clinks: a few ringing bursts, struck again and again.

    Args:
        rng: The item's generator.
        size: The length in samples.
        rate: The sample rate in Hz.

    Returns:
        Float32 `(size,)`, at no particular level.
    """
    time = np.arange(rate // 5, dtype=np.float32) / rate  # A strike lasts a fifth of a second.
    noise = np.zeros(size + len(time), np.float32)
    for _ in range(rng.integers(*_NUM_OBJECTS)):
        strike = _strike(rng, time, rate)
        num_strikes = 1 + int(size / rate * rng.uniform(*_STRIKES_PER_SECOND))
        for start in rng.integers(size, size=num_strikes):
            noise[start : start + len(time)] += strike * np.float32(10 ** rng.uniform(*_STRIKE_LOG10_GAIN))
    return noise[:size]


def _strike(rng: np.random.Generator, time: np.ndarray, rate: int) -> np.ndarray:
    """The sound of one object that is struck, at each `time` in seconds: a burst of noise and decaying sines."""
    shape = (_NUM_RESONANCES, 1)
    pitches_hz = (2 ** rng.uniform(_LOWEST_RESONANCE_LOG2_HZ, np.log2(rate / 2), shape)).astype(np.float32)
    ringing_seconds = 10 ** rng.uniform(*_RINGING_LOG10_SECONDS, shape)
    ringing = np.sin(2 * np.pi * pitches_hz * time) * np.exp(-time / ringing_seconds)
    burst = rng.standard_normal(len(time))
    burst *= np.exp(-time / 10 ** rng.uniform(*_BURST_LOG10_SECONDS))
    return (burst + rng.uniform(0, 1) * ringing.sum(0)).astype(np.float32)


def room_tone(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """The faint rumble, and often the DC offset, that a clean recording has under speech whose RMS is 1.

    Args:
        rng: The item's generator.
        size: The length in samples.
        rate: The sample rate in Hz.

    Returns:
        Float32 `(size,)`, to be multiplied by the speech's RMS.
    """
    order = rng.integers(1, 3)
    low_pass = butter(order, 2 ** rng.uniform(*_RUMBLE_LOG2_HZ), fs=rate, output="sos")
    rumble = unit_rms(sosfilt(low_pass, rng.standard_normal(size)))
    rumble = rumble * 10 ** (rng.uniform(*_RUMBLE_DB) / 20)
    sign = rng.choice([-1, 0, 0, 1])  # Half of the recordings have no offset.
    offset = sign * 10 ** (rng.uniform(*_OFFSET_DB) / 20)
    return (rumble + offset).astype(np.float32)
