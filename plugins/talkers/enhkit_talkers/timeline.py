"""From the owners of the halves to when each person speaks, and to what each output gets."""

import numpy as np

from enhkit.audio import Interval
from enhkit_talkers.decoding import Assignment
from enhkit_talkers.encoder import STEP, STEP_SECONDS

#: A turn goes on through a pause of up to this many steps, and is dropped if it is shorter than `MIN_STEPS`.
PAUSE_STEPS = 8
MIN_STEPS = 3
#: While two people speak, the softer half must have this share of the energy for its owner to count as speaking.
MIN_SHARE = 0.1
#: Samples over which an output passes from one gain to the next.
FADE = 320


def speaking(found: Assignment) -> np.ndarray:
    """Whether each voice speaks at each step, `(K, T)`."""
    evidence = found.evidence
    sounding = (evidence.speech > 0.5)[:, None] & (evidence.shares >= MIN_SHARE)
    active = np.stack([(sounding & (found.owners == voice)).any(1) for voice in range(found.num_voices)])
    for row in active:
        for start, stop in runs(~row):
            if start > 0 and stop < len(row) and stop - start <= PAUSE_STEPS:
                row[start:stop] = True
        for start, stop in runs(row):
            if stop - start < MIN_STEPS:
                row[start:stop] = False
    return active


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and the stop of each run of true values, `(count, 2)`.

    >>> runs(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def turns(active: np.ndarray, seconds: float) -> list[Interval]:
    """The turns in a recording of that length, in which row k of `active`, `(K, T)`, is the talker `s<k + 1>`."""
    return sorted(
        Interval(round(start * STEP_SECONDS, 3), min(round(stop * STEP_SECONDS, 3), seconds), f"s{talker}")
        for talker, row in enumerate(active, 1)
        for start, stop in runs(row).tolist()
    )


def route(wanted: np.ndarray, mixture: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Each output's samples, `(S, n)`. One that wants both halves gets the mixture itself.

    Args:
        wanted: Whether each output gets each half at each step, `(S, 2, T)`.
        mixture: `(n,)`, in those steps.
        halves: `(2, n)`.
    """
    whole = wanted.all(1, keepdims=True)
    gates = np.concatenate([whole, wanted & ~whole], 1).astype(np.float32)
    before = np.concatenate([gates[..., :1], gates[..., :-1]], -1)
    rise = np.minimum(np.arange(1, STEP + 1, dtype=np.float32) / FADE, 1)
    gains = before[..., None] + (gates - before)[..., None] * rise
    gains = gains.reshape(*gates.shape[:2], -1)[..., : len(mixture)]
    return (gains * np.vstack([mixture, halves])).sum(1)
