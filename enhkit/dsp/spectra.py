"""Operations on real or complex frames that have finite gradients at zero and export to ONNX."""

from typing import Literal

import torch
from torch import Tensor

from enhkit.dsp.mel import mel_weights

WindowName = Literal["sqrt_hann", "hann", "hamming", "symmetric_hamming", "rectangular"]


def make_window(name: WindowName, size: int) -> Tensor:
    """An analysis window; periodic unless its name says otherwise."""
    if name == "rectangular":
        return torch.ones(size)
    if name in ("hamming", "symmetric_hamming"):
        return torch.hamming_window(size, periodic=name == "hamming")
    return torch.hann_window(size) ** (0.5 if name == "sqrt_hann" else 1)


def mel_filterbank(rate: int, fft: int, bands: int, low: float = 0.0, high: float | None = None) -> Tensor:
    """`mel_weights` as a tensor, `(fft // 2 + 1, bands)`, for `spectrum @ filterbank`."""
    return torch.from_numpy(mel_weights(rate, fft, bands, low, high))


def power(x: Tensor) -> Tensor:
    """|x|²."""
    if not x.is_complex():
        return x * x
    parts = torch.view_as_real(x.resolve_conj())
    squares = parts * parts
    return squares[..., 0] + squares[..., 1]


def magnitude(x: Tensor) -> Tensor:
    """|x|."""
    return (power(x) + 1e-20).sqrt() if x.is_complex() else x.abs()


def compress(x: Tensor, exponent: float = 0.3, eps: float = 1e-12) -> Tensor:
    """Raise the magnitude to `exponent` and keep the phase or sign."""
    return scale(x, (power(x) + eps) ** ((exponent - 1) / 2))


def add_axis(x: Tensor, dim: int) -> Tensor:
    """`x.unsqueeze(dim)`, which the ONNX exporter lacks for complex tensors."""
    if not x.is_complex():
        return x.unsqueeze(dim)
    return torch.view_as_complex(torch.view_as_real(x).unsqueeze(dim % (x.ndim + 1)))


def apply_masks(frames: Tensor, masks: Tensor) -> Tensor:
    """Frames `(B, [C,] T, F)` times real or complex masks `(B, S, [C,] T, F)`."""
    frames = add_axis(frames, 1)
    return frames * masks if masks.is_complex() else scale(frames, masks)


def scale(x: Tensor, gain: Tensor) -> Tensor:
    """Real or complex `x` times a real `gain`."""
    return torch.view_as_complex(torch.view_as_real(x) * gain.unsqueeze(-1)) if x.is_complex() else x * gain
