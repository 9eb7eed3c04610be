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


def is_tensor(audio: Samples) -> bool:
    return not isinstance(audio, np.ndarray) and isinstance(audio, getattr(sys.modules.get("torch"), "Tensor", ()))


def to_array(audio: Samples, name: str = "audio") -> np.ndarray:
    """`(samples,)` or `(samples, channels)` of a type that holds audio, without a copy where possible."""
    if is_tensor(audio):
        audio = audio.detach().cpu()
        audio = audio.float() if audio.is_floating_point() and audio.element_size() < 4 else audio
    try:
        array = np.asarray(audio)
    except ValueError:
        raise InputError(f"{name} must be one array of samples, not several, nor a pair with its rate") from None
    kind = array.dtype.kind
    if kind != "f" and (kind not in "iu" or array.itemsize > 4):
        advice = "; read a file with enhkit.audio.read_audio" if array.ndim == 0 else ""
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
    """A checked copy for the pipeline. `start` is the position of its first sample in the recording."""
    if array.dtype.kind == "f" and np.count_nonzero(np.abs(array) < _limit(array.dtype)) < array.size:
        check_finite(array, rate, name, start)
        first = start + int(np.nonzero(np.abs(array) >= MAX_SAMPLE)[0][0])
        raise InputError(
            f"{name}: a sample beyond ±{MAX_SAMPLE:.0e} at {first / rate:.3f} s (sample {first}); full scale is 1"
        )
    samples = to_float(array)
    return (samples[None] if samples.ndim == 1 else samples.T).copy()


def _limit(dtype: np.dtype) -> float:
    return MAX_SAMPLE if dtype.itemsize > 2 else np.inf  # Half precision does not reach it.


def is_flat(array: np.ndarray, traits: Traits) -> bool:
    """Whether the estimates of `array` go without an axis for channels."""
    return traits.out_channels is None and (array.ndim == 1 or traits.multichannel)


def from_estimates(estimates: np.ndarray, flat: bool, dtype: np.dtype) -> np.ndarray:
    """`(sources, channels, n)` to `(sources, n)` if `flat`, else `(sources, n, channels)`, in the caller's type."""
    if np.count_nonzero(np.isfinite(estimates)) < estimates.size:
        raise InputError("the model's output is not finite; if the audio is far beyond ±1, scale it down")
    estimates = estimates[:, 0] if flat else estimates.swapaxes(1, 2)
    if dtype.kind == "f":
        return np.ascontiguousarray(estimates, dtype)
    integers, clipped = quantize(estimates, 8 * dtype.itemsize)
    if clipped:
        warnings.warn(f"{clipped:,} samples were beyond the range of {dtype}: clipped", AudioWarning, stacklevel=4)
    if dtype.kind == "u":
        return (integers.astype(np.int64) + (np.iinfo(dtype).max + 1) // 2).astype(dtype, "C")
    return integers.astype(dtype, "C")


def like(result: np.ndarray, audio: Samples) -> Samples:
    """`result` as a tensor of the type and on the device of `audio`, if that is one."""
    return sys.modules["torch"].from_numpy(result).to(audio) if is_tensor(audio) else result
