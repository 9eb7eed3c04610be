"""Checks for the probabilities and the `[low, high]` ranges that the keys of `mixing` hold."""

import numpy as np

Range = tuple[float, float]


def check_share(name: str, share: float) -> float:
    """Return `share` if it is from 0 to 1. Otherwise raise a `ValueError` that calls it `name`."""
    if not 0 <= share <= 1:
        raise ValueError(f"{name} is a share, from 0 to 1, not {share}")
    return share


def check_range(name: str, values: Range, lowest: float, highest: float) -> Range:
    """Return `values` if they rise and lie within the limits. Otherwise raise a `ValueError` that calls them `name`."""
    low, high = values
    if not lowest <= low <= high <= highest:
        raise ValueError(f"{name} must be [low, high] between {lowest:g} and {highest:g}, not [{low:g}, {high:g}]")
    return values


def log_uniform(rng: np.random.Generator, values: Range) -> float:
    """A value in the range, with every octave equally likely."""
    return float(np.exp(rng.uniform(*np.log(values))))
