"""A trial run of an imported graph, which finds mistakes that no tensor's shape shows."""

import numpy as np

import enhkit
from enhkit import ConfigError, Engine

_SECONDS = 2
_PITCH_HZ = (110, 230)
_HARMONICS = 16
_SYLLABLES_A_SECOND = 3
_SURE_CORRELATION = 0.7  # A wrong delay is reported if the output is this like the input at another lag,
_SURE_RATIO = 1.5  # and this many times less like it where it should be.


def trial_signal(rate: int) -> np.ndarray:
    """Syllables of a rising voice, in faint noise. No stretch of it is like another."""
    seconds = np.arange(_SECONDS * rate) / rate
    phase = 2 * np.pi * np.cumsum(np.linspace(*_PITCH_HZ, len(seconds))) / rate
    voice = sum(np.sin(harmonic * phase) / np.sqrt(harmonic) for harmonic in range(1, _HARMONICS + 1))
    syllables = np.sin(np.pi * _SYLLABLES_A_SECOND * seconds) ** 2
    noise = np.random.default_rng(0).standard_normal(len(seconds))
    return (0.05 * voice * syllables + 0.002 * noise).astype(np.float32)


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
    best = int(correlation.argmax())
    sure = _SURE_CORRELATION * np.linalg.norm(estimate) * np.linalg.norm(signal)
    if correlation[best] > max(sure, _SURE_RATIO * abs(correlation[0])):
        late = best if best < len(signal) else best - size
        advice = f"add {late} to" if late > 0 else f"take {-late} from"
        raise ConfigError(f"the output is {abs(late)} samples {'late' if late > 0 else 'early'}: {advice} `delay`")
