"""What counts as usable audio, and conversion between integer and floating-point samples."""

import warnings

import numpy as np

from enhkit.errors import InputError

#: The sample rates, in Hz, and the number of channels that are accepted.
MIN_RATE = 2_000
MAX_RATE = 768_000
MAX_CHANNELS = 128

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
    """Refuse a sample rate or a number of channels that enhkit does not handle.

    Args:
        rate: In Hz.
        channels: The number of channels.
        name: What the message calls the audio.

    Raises:
        InputError: One of them is out of range, or the rate is not whole.
    """
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise InputError(f"{name}: the rate must be a whole number from {MIN_RATE:,} to {MAX_RATE:,} Hz, not {rate}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{name}: there must be 1 to {MAX_CHANNELS} channels, not {channels}")


def check_finite(samples: np.ndarray, rate: int, name: str, start: int = 0) -> None:
    """Refuse NaN and infinity.

    Args:
        samples: Audio, with time on the first axis.
        rate: Its sample rate in Hz.
        name: What the message calls it.
        start: The place of its first sample in the whole recording.

    Raises:
        InputError: A sample is not finite. The message gives its time.
    """
    finite = np.isfinite(samples)
    if np.count_nonzero(finite) < finite.size:
        in_all_channels = finite.reshape(len(samples), -1).all(1)
        first = start + int(in_all_channels.argmin())
        raise InputError(f"{name}: a NaN or infinite sample at {first / rate:.3f} s (sample {first})")


def to_float(samples: np.ndarray) -> np.ndarray:
    """Convert samples to float32 with full scale at 1.

    Args:
        samples: Of any shape. Integers are divided by their type's full scale, and unsigned ones are centred.

    Returns:
        An array of the same shape.

    Examples:
        >>> to_float(np.array([-32768, 16384], np.int16)).tolist()
        [-1.0, 0.5]
    """
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scaled = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def quantize(samples: np.ndarray, bits: int) -> tuple[np.ndarray, int]:
    """Round samples to signed integers.

    Args:
        samples: Floats of any shape, with full scale at 1.
        bits: The depth, up to 32.

    Returns:
        The integers, as int32, and how many samples were beyond full scale and are clipped.

    Examples:
        >>> integers, clipped = quantize(np.array([0.5, 2.0]), 16)
        >>> integers.tolist(), clipped
        ([16384, 32767], 1)
    """
    full = 2.0 ** (bits - 1)
    exact_type = np.float32 if bits <= 24 else np.float64  # Float32 holds 24 bits.
    scaled = np.rint(np.multiply(samples, full, dtype=exact_type))
    clipped = np.count_nonzero(np.abs(scaled) > full)
    return scaled.clip(-full, full - 1, out=scaled).astype(np.int32), int(clipped)
