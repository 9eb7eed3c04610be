"""The five gain functions of the a priori SNR ξ, in NumPy.

The a posteriori SNR is estimated as γ = 1 + ξ, so the papers' ν = γ·ξ / (1 + ξ) is ξ itself.
"""

from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

GainName = Literal["ibm", "wf", "srwf", "mmse-stsa", "mmse-lsa"]

#: ξ is kept within this many dB of 0, where it and every gain are finite in single precision.
LIMIT_DB = 300.0
#: The MMSE gains' tables cover ξ within this many dB of 0.
TABLE_DB = 80
POINTS_PER_DB = 64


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
    """Compute a classical gain function of the a priori SNR.

    Args:
        name: `ibm` (binary mask), `wf` (Wiener filter), `srwf` (its square root), `mmse-stsa` (MMSE short-time
            spectral amplitude) or `mmse-lsa` (MMSE log-spectral amplitude).
        xi: The a priori SNR ξ as a power ratio, not in dB: from 0 to infinity, in any shape.

    Returns:
        The factor for each bin's magnitude, float64, in the shape of `xi`.

    Examples:
        >>> gain("mmse-lsa", [0.01, 1, 100]).round(4)
        array([0.0746, 0.558 , 0.9901])
    """
    limit = 10 ** (LIMIT_DB / 10)
    return _GAINS[name](np.clip(np.asarray(xi, np.float64), 1 / limit, limit))


def grid(limit: int, points_per_unit: int) -> np.ndarray:
    """Lay out the points of a table.

    Args:
        limit: The table covers -`limit` to `limit`.
        points_per_unit: How close the points are.

    Returns:
        The points, with one more past `limit`, which gives the last slope.
    """
    return np.arange(-limit * points_per_unit, limit * points_per_unit + 2) / points_per_unit


@cache
def mmse_ratios(name: GainName) -> np.ndarray:
    """Tabulate an MMSE gain divided by `srwf`.

    The MMSE gains fall as √ξ. This ratio is flat at both ends, so a table of it needs no more range.

    Args:
        name: `mmse-stsa` or `mmse-lsa`.

    Returns:
        The ratio at each ξ in dB of `grid(TABLE_DB, POINTS_PER_DB)`.
    """
    xi = 10 ** (grid(TABLE_DB, POINTS_PER_DB) / 10)
    return gain(name, xi) / gain("srwf", xi)


def tabled_gain(name: GainName, xi: np.ndarray) -> np.ndarray:
    """Compute `gain` in single precision. The MMSE gains are interpolated from a table, which is many times faster.

    Args:
        name: One of the five gains.
        xi: The a priori SNR as a power ratio, float32, in any shape.

    Returns:
        The factor for each bin's magnitude, in the shape of `xi`.
    """
    xi = xi.clip(np.float32(10 ** (-LIMIT_DB / 10)), np.float32(10 ** (LIMIT_DB / 10)))
    if not name.startswith("mmse"):
        return _GAINS[name](xi).astype(np.float32)
    ratios = mmse_ratios(name).astype(np.float32)
    xi_db = (10 * np.log10(xi)).clip(-TABLE_DB, TABLE_DB)
    position = (xi_db + TABLE_DB) * POINTS_PER_DB
    below = np.floor(position)
    index = below.astype(np.intp)
    ratio = ratios[index] + (position - below) * np.diff(ratios)[index]
    return _GAINS["srwf"](xi) * ratio
