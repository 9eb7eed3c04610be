"""Spatial covariances, and linear algebra on them that stays finite when they are singular."""

import torch
from torch import Tensor

#: Added to denominators. Everything here is in double precision, where audio never comes near it.
TINY = 1e-60
#: The share of its trace that is added to a covariance's diagonal before it is inverted.
LOADING = 1e-7
#: The power iteration squares its matrix this often, which raises it to the power of 1024.
_SQUARINGS = 10


def for_double(tensor: Tensor) -> Tensor:
    """Move a tensor to a device that has double precision, which Apple's `mps` lacks.

    Args:
        tensor: Any tensor.

    Returns:
        A copy on the CPU if it is on `mps`, and otherwise the tensor itself. Its type is unchanged.
    """
    return tensor.cpu() if tensor.device.type == "mps" else tensor


def covariance(frames: Tensor, weights: Tensor | None = None) -> Tensor:
    """The spatial covariance of each bin: the mean over time of weight · x xᴴ.

    With complementary masks as weights, the covariances of speech and noise add up to the mixture's.

    Args:
        frames: The complex spectra x, `(..., C, T, F)`.
        weights: A real mask, `(..., T, F)`; by default, all ones.

    Returns:
        Covariances `(..., F, C, C)`, in double precision.
    """
    vectors = by_bin(frames)
    weighted = vectors if weights is None else vectors * by_bin(weights.unsqueeze(-3))
    return weighted @ vectors.mH / max(frames.shape[-2], 1)


def by_bin(frames: Tensor) -> Tensor:
    """`(..., C, T, F)` to a matrix for each bin, `(..., F, C, T)`, in double precision; no copy if it is stored so."""
    return for_double(frames).movedim(-1, -3).contiguous().to(torch.complex128)


def trace(matrices: Tensor) -> Tensor:
    """The real part of the trace of `(..., C, C)`, as `(..., 1, 1)`."""
    return matrices.diagonal(dim1=-2, dim2=-1).real.sum(-1)[..., None, None]


def unit_trace(matrices: Tensor) -> Tensor:
    """Scale to a trace of 1; zero stays zero."""
    size = trace(matrices)
    return matrices / torch.where(size > TINY, size, 1)


def load_diagonal(matrices: Tensor, loading: float = LOADING) -> Tensor:
    """Add `loading` times the trace to the diagonal, which makes a covariance invertible at any level."""
    matrices = for_double(matrices).to(torch.complex128)
    size = trace(matrices)
    added = torch.where(size > TINY, loading * size, 1)  # A matrix of zeros becomes the identity.
    return matrices + added * torch.eye(matrices.shape[-1], device=size.device)


def solve(matrices: Tensor, right: Tensor, loading: float = LOADING) -> Tensor:
    """Φ⁻¹ · right, for covariances `(..., C, C)` and `(..., C, K)`. NaN in gives NaN out, not an exception."""
    matrices = load_diagonal(matrices, loading)
    leading = torch.broadcast_shapes(matrices.shape[:-2], right.shape[:-2])
    right = for_double(right).to(matrices.dtype).expand(*leading, -1, -1)
    return torch.linalg.solve_ex(matrices.expand(*leading, -1, -1), right).result


def principal_vector(speech: Tensor, noise: Tensor, ref_channel: int = 0, loading: float = LOADING) -> Tensor:
    """The v of the largest λ in Φs v = λ Φn v, `(..., C)`, in phase with the speech at the reference microphone.

    It squares Φn⁻¹ Φs repeatedly, because the gradient of `eigh` is infinite where eigenvalues coincide.
    """
    matrices = unit_trace(solve(noise, speech, loading))
    for _ in range(_SQUARINGS):
        matrices = unit_trace(matrices @ matrices)
    return matrices[..., ref_channel]
