"""What counts as usable audio, and conversion between integer and floating-point samples."""

import warnings

import numpy as np

from enhkit.errors import InputError

MIN_RATE, MAX_RATE, MAX_CHANNELS = 2_000, 768_000, 128

#: The size of a sample, by soundfile's name for the subtype.
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
SAMPLE_BYTES |= {"FLOAT": 4, "DOUBLE": 8}


class AudioWarning(UserWarning):
    """The job was done, but samples were clipped or a part of a file was damaged or left out."""


def warn_cut_short(name: str, seconds: float) -> None:
    warnings.warn(f"{name}: the file is cut short; only {seconds:.1f} s could be read", AudioWarning, stacklevel=1)


def warn_longer_than_stated(name: str, stated: float, seconds: float) -> None:
    message = f"{name}: the header states {stated:.1f} s, but the file holds {seconds:.1f} s; all is read"
    warnings.warn(message, AudioWarning, stacklevel=1)


def check_limits(rate: float, channels: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise InputError(f"{name}: the rate must be a whole number from {MIN_RATE:,} to {MAX_RATE:,} Hz, not {rate}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{name}: there must be 1 to {MAX_CHANNELS} channels, not {channels}")


def check_finite(samples: np.ndarray, rate: int, name: str, start: int = 0) -> None:
    """Refuse NaN and infinity. `samples` lie along the first axis, and begin at sample `start` of the recording."""
    finite = np.isfinite(samples)
    if np.count_nonzero(finite) < finite.size:
        first = start + int(finite.reshape(len(samples), -1).all(1).argmin())
        raise InputError(f"{name}: a NaN or infinite sample at {first / rate:.3f} s (sample {first})")


def to_float(samples: np.ndarray) -> np.ndarray:
    """Float32 samples. Integers are divided by their type's full scale; unsigned ones are centred first."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scaled = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def quantize(samples: np.ndarray, bits: int) -> tuple[np.ndarray, int]:
    """The nearest signed integers of `bits` bits, as int32, and how many samples were clipped to fit."""
    full = 2.0 ** (bits - 1)
    scaled = np.rint(np.multiply(samples, full, dtype=np.float32 if bits <= 24 else np.float64))
    clipped = np.count_nonzero(np.abs(scaled) > full)
    return scaled.clip(-full, full - 1, out=scaled).astype(np.int32), int(clipped)
