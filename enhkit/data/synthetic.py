"""Kinds of noise that collections of recordings tend to lack."""

import numpy as np
from scipy.signal import butter, sosfilt

from enhkit.data.effects import unit_rms


def wander(rng: np.random.Generator, size: int, points: int) -> np.ndarray:
    """A line through `points` random values between -1 and 1."""
    values = rng.uniform(-1, 1, max(points, 2)).astype(np.float32)
    span = -(-size // (len(values) - 1))
    return (values[:-1, None] + np.diff(values)[:, None] * (np.arange(span, dtype=np.float32) / span)).ravel()[:size]


def hiss(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """White noise, steady or swelling like wind and traffic. An equaliser gives it colour."""
    noise = rng.standard_normal(size, np.float32)
    if rng.random() < 0.5:
        noise *= np.exp(wander(rng, size, int(size / rate * 2 ** rng.uniform(-1, 3))) * np.float32(rng.uniform(0, 1.5)))
    return noise


def hum(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """Mains hum, a motor, or a whine or beep: steady harmonics over a little hiss."""
    pitch = rng.choice([50, 60, 100, 120, 2 ** rng.uniform(4.5, 8), 2 ** rng.uniform(8, 12)])
    count = int(np.clip(rate / 2.1 / pitch, 1, rng.integers(1, 40)))
    weights = rng.random(count) ** 2 / np.arange(1, count + 1) ** rng.uniform(0, 1.5)
    period = np.fft.irfft(np.r_[0, weights * np.exp(2j * np.pi * rng.random(count))], 1 << 14).astype(np.float32)
    speed = pitch / rate * (1 + wander(rng, size, 3) * rng.choice([0, 0.002, 0.02]))
    tone = unit_rms(period[(np.cumsum(speed, dtype=np.float64) * len(period)).astype(np.int64) % len(period)])
    if pitch > 256 and rng.random() < 0.5:
        tone *= np.clip(wander(rng, size, int(size / rate * rng.uniform(2, 10))) * 30, 0, 1)
    return tone + np.float32(10 ** rng.uniform(-2.5, -0.3)) * rng.standard_normal(size, np.float32)


def clicks(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """Taps, keys and clinks: a few ringing bursts, struck again and again."""
    time = np.arange(rate // 5, dtype=np.float32) / rate
    noise = np.zeros(size + len(time), np.float32)
    for _ in range(rng.integers(1, 4)):
        pitches = (2 ** rng.uniform(7, np.log2(rate / 2), (4, 1))).astype(np.float32)
        ringing = np.sin(2 * np.pi * pitches * time) * np.exp(-time / 10 ** rng.uniform(-2.7, -1.3, (4, 1)))
        burst = rng.standard_normal(len(time)) * np.exp(-time / 10 ** rng.uniform(-3, -1.8))
        strike = (burst + rng.uniform(0, 1) * ringing.sum(0)).astype(np.float32)
        for start in rng.integers(size, size=1 + int(size / rate * rng.uniform(0, 4))):
            noise[start : start + len(time)] += strike * np.float32(10 ** rng.uniform(-0.8, 0))
    return noise[:size]


def room_tone(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """The faint rumble, and often the DC offset, that a clean recording has under speech whose RMS is 1."""
    low_pass = butter(rng.integers(1, 3), 2 ** rng.uniform(3.3, 7), fs=rate, output="sos")
    rumble = unit_rms(sosfilt(low_pass, rng.standard_normal(size))) * 10 ** (rng.uniform(-45, -22) / 20)
    return (rumble + rng.choice([-1, 0, 0, 1]) * 10 ** (rng.uniform(-45, -15) / 20)).astype(np.float32)
