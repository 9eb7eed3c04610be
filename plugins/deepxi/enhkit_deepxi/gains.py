"""The five gain functions of the a priori SNR ξ, in NumPy.

The a posteriori SNR is estimated as γ = 1 + ξ, so the papers' ν = γ·ξ / (1 + ξ) is ξ itself.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

GainName = Literal["ibm", "wf", "srwf", "mmse-stsa", "mmse-lsa"]

#: ξ is kept within this many dB of 0, where it and every gain are finite in single precision.
LIMIT_DB = 300.0


def _wiener(xi: np.ndarray) -> np.ndarray:
    return xi / (1 + xi)


def _stsa(xi: np.ndarray) -> np.ndarray:
    from scipy.special import i0e, i1e  # Scaled by exp(-ν/2), without which they overflow.

    return np.sqrt(np.pi * xi) / 2 * (i0e(xi / 2) + _wiener(xi) * i1e(xi / 2))


def _lsa(xi: np.ndarray) -> np.ndarray:
    from scipy.special import exp1

    return _wiener(xi) * np.exp(exp1(xi) / 2)


_GAINS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ibm": lambda xi: (xi > 1).astype(float),
    "wf": _wiener,
    "srwf": lambda xi: np.sqrt(_wiener(xi)),
    "mmse-stsa": _stsa,
    "mmse-lsa": _lsa,
}


def gain(name: GainName, xi: ArrayLike) -> np.ndarray:
    """The gain for linear ξ from 0 to infinity.

    >>> gain("mmse-lsa", [0.01, 1, 100]).round(4)
    array([0.0746, 0.558 , 0.9901])
    """
    limit = 10 ** (LIMIT_DB / 10)
    return _GAINS[name](np.clip(np.asarray(xi, np.float64), 1 / limit, limit))
