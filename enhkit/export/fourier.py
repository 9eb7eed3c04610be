"""Real Fourier transforms as two small matrix products (Cooley and Tukey, 1965).

ONNX's own DFT is several times slower, is inexact unless the size is a power of two, and few runtimes can invert it.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def factors(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three real matrices of a transform of `size` samples, which are laid out as `(rows, columns)`.

    Each complex product with a twiddle factor is kept as its four real terms, which the last matrix adds up.

    Returns:
        The DFT down the columns, `(4 * rows, rows)`; the twiddle factors, `(4 * rows, columns)`; and the DFT along
            the rows, `(4 * columns, 2 * kept)`, which gives only the bins that a real signal needs.
    """
    rows = max(count for count in range(1, math.isqrt(size) + 1) if size % count == 0)
    columns = size // rows

    def roots(first: int, second: int, period: int) -> np.ndarray:
        return np.exp(-2j * np.pi / period * np.outer(np.arange(first), np.arange(second)))

    down = roots(rows, rows, rows)
    twiddles = roots(rows, columns, size)
    along = roots(columns, size // 2 // rows + 1, columns)
    matrices = (
        np.stack([down.real, down.real, down.imag, down.imag], 1).reshape(4 * rows, rows),
        np.stack([twiddles.real, twiddles.imag] * 2, 1).reshape(4 * rows, columns),
        np.concatenate([along, 1j * along, 1j * along, -along]).view(np.float64),
    )
    first, second, third = (matrix.astype(np.float32) for matrix in matrices)
    return first, second, third


def mirror_weights(size: int) -> np.ndarray:
    """Each bin's weight in the inverse transform. All but 0 Hz and Nyquist count twice, for their mirror image."""
    return np.array([1 if 2 * index in (0, size) else 2 for index in range(size // 2 + 1)]) / size


def rfft(x: Tensor) -> Tensor:
    """`torch.fft.rfft` over the last axis."""
    size = x.shape[-1]
    down, twiddles, along = map(torch.from_numpy, factors(size))
    rows = down.shape[1]
    columns = twiddles.shape[1]
    terms = (down @ x.reshape(-1, rows, columns)) * twiddles
    bins = (terms.reshape(-1, 4 * columns) @ along).reshape(-1, rows, along.shape[1] // 2, 2)
    bins = bins.transpose(1, 2).flatten(1)[:, : 2 * (size // 2 + 1)]
    return torch.view_as_complex(bins.reshape(*x.shape[:-1], size // 2 + 1, 2))


def irfft(spectra: Tensor, size: int) -> Tensor:
    """`torch.fft.irfft` over the last axis: the transpose of `rfft`, with each bin counted for its mirror image too."""
    down, twiddles, along = map(torch.from_numpy, factors(size))
    rows = down.shape[1]
    columns = twiddles.shape[1]
    weights = np.repeat(mirror_weights(size), 2)
    bins = torch.view_as_real(spectra).reshape(-1, len(weights)) * torch.from_numpy(weights.astype(np.float32))
    bins = F.pad(bins, (0, rows * along.shape[1] - len(weights))).reshape(-1, along.shape[1] // 2, rows, 2)
    terms = (bins.transpose(1, 2).reshape(-1, along.shape[1]) @ along.T).reshape(-1, 4 * rows, columns)
    return (down.T @ (terms * twiddles)).reshape(*spectra.shape[:-1], size)
