"""A trial run of an imported graph, which finds mistakes that no tensor's shape shows."""

import numpy as np

import enhkit
from enhkit import ConfigError, Engine

_SECONDS = 2
_PITCH_HZ = (110, 230)
_HARMONICS = 16
_SYLLABLES_PER_SECOND = 3
_VOICE_AMPLITUDE = 0.05
_NOISE_AMPLITUDE = 0.002
# A wrong delay is reported if, at another lag, the output's normalised correlation with the input is above
# `_MIN_CORRELATION`, and `_MIN_PEAK_RATIO` times that at lag 0.
_MIN_CORRELATION = 0.7
_MIN_PEAK_RATIO = 1.5


def trial_signal(rate: int) -> np.ndarray:
    """Syllables of a rising voice, in faint noise. No stretch of it is like another."""
    seconds = np.arange(_SECONDS * rate) / rate
    phase = 2 * np.pi * np.cumsum(np.linspace(*_PITCH_HZ, len(seconds))) / rate
    voice = sum(np.sin(harmonic * phase) / np.sqrt(harmonic) for harmonic in range(1, _HARMONICS + 1))
    syllables = np.sin(np.pi * _SYLLABLES_PER_SECOND * seconds) ** 2
    noise = np.random.default_rng(0).standard_normal(len(seconds))
    return (_VOICE_AMPLITUDE * voice * syllables + _NOISE_AMPLITUDE * noise).astype(np.float32)


def check_result(engine: Engine) -> None:
    """Raise `ConfigError` if the engine's output is not finite, or is plainly out of step with its input."""
    rate = engine.traits.rate
    signal = trial_signal(rate)
    try:
        estimate = enhkit.load(engine).enhance(signal, rate).astype(np.float64)
    except enhkit.EnhkitError as error:
        raise ConfigError(f"a trial run failed: {error}") from error
    size = 2 * len(signal)
    correlation = np.fft.irfft(np.fft.rfft(estimate, size) * np.fft.rfft(signal, size).conj())
    peak = int(correlation.argmax())
    threshold = _MIN_CORRELATION * np.linalg.norm(estimate) * np.linalg.norm(signal)
    if correlation[peak] > max(threshold, _MIN_PEAK_RATIO * abs(correlation[0])):
        late = peak if peak < len(signal) else peak - size
        advice = f"add {late} to" if late > 0 else f"take {-late} from"
        raise ConfigError(f"the output is {abs(late)} samples {'late' if late > 0 else 'early'}: {advice} `delay`")
