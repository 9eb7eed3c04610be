"""Operations on real or complex frames that have finite gradients at zero and export to ONNX."""

from typing import Literal

import torch
from torch import Tensor

from enhkit.dsp.mel import mel_weights

#: The windows that `make_window` offers.
WindowName = Literal["sqrt_hann", "hann", "hamming", "symmetric_hamming", "rectangular"]

#: Added to a power under a square root, whose gradient at zero is infinite.
_POWER_FLOOR = 1e-20


def make_window(name: WindowName, size: int) -> Tensor:
    """Make an analysis window.

    Args:
        name: Its shape. All are periodic, except `symmetric_hamming`.
        size: Its length, in samples.

    Returns:
        The window, `(size,)`.
    """
    if name == "rectangular":
        return torch.ones(size)
    if name in ("hamming", "symmetric_hamming"):
        return torch.hamming_window(size, periodic=name == "hamming")
    hann = torch.hann_window(size)
    return hann**0.5 if name == "sqrt_hann" else hann


def mel_filterbank(rate: int, fft: int, bands: int, low: float = 0.0, high: float | None = None) -> Tensor:
    """`mel_weights` as a tensor.

    Args:
        rate: The sample rate, in Hz.
        fft: The size of the FFT.
        bands: The number of mel bands.
        low: The lower edge of the first band, in Hz.
        high: The upper edge of the last band, in Hz; by default, half the rate.

    Returns:
        Weights `(fft // 2 + 1, bands)`, for `spectrum @ filterbank`.
    """
    return torch.from_numpy(mel_weights(rate, fft, bands, low, high))


def power(x: Tensor) -> Tensor:
    """The squared magnitude, |x|².

    Args:
        x: A real or complex tensor.

    Returns:
        A real tensor of the same shape.
    """
    if not x.is_complex():
        return x * x
    parts = torch.view_as_real(x.resolve_conj())
    squares = parts * parts
    return squares[..., 0] + squares[..., 1]


def magnitude(x: Tensor) -> Tensor:
    """The magnitude, |x|, in a form that exports to ONNX and has a finite gradient at zero.

    Args:
        x: A real or complex tensor.

    Returns:
        A real tensor of the same shape. A complex zero gives 1e-10.

    Examples:
        >>> import torch
        >>> magnitude(torch.tensor([3 + 4j]))
        tensor([5.])
    """
    return (power(x) + _POWER_FLOOR).sqrt() if x.is_complex() else x.abs()


def compress(x: Tensor, exponent: float = 0.3, eps: float = 1e-12) -> Tensor:
    """Power-law compression: raise the magnitude to a power, and keep the phase or sign.

    Args:
        x: A real or complex tensor.
        exponent: The power. Its reciprocal undoes the compression.
        eps: Added to |x|², to keep the gradient finite at zero.

    Returns:
        A tensor of the same shape and type.

    Examples:
        >>> import torch
        >>> compress(torch.tensor([-4.0, 16.0]), exponent=0.5)
        tensor([-2.,  4.])
    """
    gain = (power(x) + eps) ** ((exponent - 1) / 2)
    return scale(x, gain)


def add_axis(x: Tensor, dim: int) -> Tensor:
    """`x.unsqueeze(dim)`, in a form that exports to ONNX for complex tensors too.

    Args:
        x: A real or complex tensor.
        dim: The position of the new axis.

    Returns:
        A view with one more axis, of size 1.
    """
    if not x.is_complex():
        return x.unsqueeze(dim)
    return torch.view_as_complex(torch.view_as_real(x).unsqueeze(dim % (x.ndim + 1)))


def apply_masks(frames: Tensor, masks: Tensor) -> Tensor:
    """Multiply a mixture's frames by the mask of each source.

    Args:
        frames: The mixture's frames, `(B, [C,] T, F)`.
        masks: Real or complex masks, `(B, S, [C,] T, F)`.

    Returns:
        The sources' frames, `(B, S, [C,] T, F)`.
    """
    frames = add_axis(frames, 1)
    return frames * masks if masks.is_complex() else scale(frames, masks)


def scale(x: Tensor, gain: Tensor) -> Tensor:
    """`x * gain`, in a form that exports to ONNX for complex `x` too.

    Args:
        x: A real or complex tensor.
        gain: A real tensor that broadcasts against it.

    Returns:
        The product.
    """
    if not x.is_complex():
        return x * gain
    return torch.view_as_complex(torch.view_as_real(x) * gain.unsqueeze(-1))
