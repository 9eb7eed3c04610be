"""Between the caller's NumPy arrays or tensors and the pipeline's float32 `(channels, samples)`."""

import sys
import warnings
from typing import Any

import numpy as np

from enhkit.audio.samples import MAX_CHANNELS, AudioWarning, check_finite, quantize, to_float
from enhkit.errors import InputError
from enhkit.traits import Traits

#: A NumPy array or a torch tensor.
Samples = Any
#: The range of 32-bit samples as floats. Far beyond it a network's powers overflow, and its state never recovers.
MAX_SAMPLE = 2.0**32
_FLOAT32 = np.dtype(np.float32)


def is_tensor(audio: Samples) -> bool:
    """Whether `audio` is a torch tensor. This never imports torch: where it is not yet imported, nothing is one."""
    if isinstance(audio, np.ndarray):
        return False
    return isinstance(audio, getattr(sys.modules.get("torch"), "Tensor", ()))


def to_array(audio: Samples, name: str = "audio") -> np.ndarray:
    """Check that `audio` has the shape and type of audio, and give it as a NumPy array.

    Args:
        audio: An array or tensor, `(samples,)` or `(samples, channels)`, of floats or of integers up to 32 bits.
        name: What an error calls it.

    Returns:
        The same samples, without a copy where possible.

    Raises:
        InputError: It has another shape or type.
    """
    if is_tensor(audio):
        audio = audio.detach().cpu()
        if audio.is_floating_point() and audio.element_size() < _FLOAT32.itemsize:  # NumPy has no bfloat16.
            audio = audio.float()
    try:
        array = np.asarray(audio)
    except ValueError:
        raise InputError(f"{name} must be one array of samples, not several, nor a pair with its rate") from None
    kind = array.dtype.kind
    if kind != "f" and (kind not in "iu" or array.itemsize > 4):
        advice = "; read a file with enhkit.audio.read_audio" if array.ndim == 0 else ""
        if isinstance(audio, bytes):
            advice = '; convert 16-bit PCM with numpy.frombuffer(audio, "<i2")'
        raise InputError(f"{name} must be an array of floats, int16, int32 or uint8, not of {array.dtype}{advice}")
    if array.ndim != 1 and (array.ndim != 2 or not 1 <= array.shape[1] <= MAX_CHANNELS):
        swapped = array.ndim == 2 and 1 <= len(array) <= MAX_CHANNELS
        raise InputError(
            f"{name} must be (samples,) or (samples, channels) with 1 to {MAX_CHANNELS} channels, not {array.shape}"
            + (". The axes look swapped: pass its transpose, .T" if swapped else "")
        )
    return array


def count_channels(array: np.ndarray) -> int:
    return 1 if array.ndim == 1 else array.shape[1]


def to_block(array: np.ndarray, rate: int, start: int, name: str = "the audio") -> np.ndarray:
    """A checked float32 copy, `(channels, samples)`. `start` is the position of its first sample in the recording."""
    if not _has_usable_energy(array):
        _check_each_sample(array, rate, start, name)
    samples = to_float(array)
    return (samples[None] if samples.ndim == 1 else samples.T).copy()


def _has_usable_energy(array: np.ndarray) -> bool:
    """A quick test for the usual case. If it passes, every sample is finite and below `MAX_SAMPLE`."""
    return array.dtype == _FLOAT32 and float(np.vdot(array, array)) < MAX_SAMPLE**2


def _check_each_sample(array: np.ndarray, rate: int, start: int, name: str) -> None:
    if array.dtype.kind != "f":
        return
    limit = np.inf if array.dtype == np.float16 else MAX_SAMPLE  # Half precision cannot hold `MAX_SAMPLE`.
    if np.count_nonzero(np.abs(array) < limit) < array.size:
        check_finite(array, rate, name, start)
        first = start + int(np.nonzero(np.abs(array) >= MAX_SAMPLE)[0][0])
        raise InputError(
            f"{name}: a sample beyond ±{MAX_SAMPLE:.0e} at {first / rate:.3f} s (sample {first}); full scale is 1"
        )


def drops_channel_axis(array: np.ndarray, traits: Traits) -> bool:
    """Whether the estimates of `array` go without an axis for channels."""
    return traits.out_channels is None and (array.ndim == 1 or traits.multichannel)


def from_estimates(estimates: np.ndarray, drop_channel_axis: bool, dtype: np.dtype) -> np.ndarray:
    """`(sources, channels, n)` to `(sources, n, channels)`, or to `(sources, n)`, in the caller's type."""
    if not _has_usable_energy(estimates) and not np.isfinite(estimates).all():
        raise InputError("the model's output is not finite; if the audio is far beyond ±1, scale it down")
    estimates = estimates[:, 0] if drop_channel_axis else estimates.swapaxes(1, 2)
    if dtype.kind == "f":
        return np.ascontiguousarray(estimates, dtype)
    integers, clipped = quantize(estimates, 8 * dtype.itemsize)
    if clipped:
        warnings.warn(f"{clipped:,} samples were beyond the range of {dtype}: clipped", AudioWarning, stacklevel=4)
    if dtype.kind == "u":
        midpoint = (np.iinfo(dtype).max + 1) // 2
        integers = integers.astype(np.int64) + midpoint
    return integers.astype(dtype, "C")


def like(result: np.ndarray, audio: Samples) -> Samples:
    """`result` as a tensor of the type and on the device of `audio`, if that is one."""
    return sys.modules["torch"].from_numpy(result).to(audio) if is_tensor(audio) else result
