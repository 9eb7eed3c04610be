"""The scores of one or more systems on a set of recordings, and their means."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np

from enhkit.errors import EnhkitError
from enhkit.metrics.metric import load_metric
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.scoring import Row, score_recording


@dataclass(frozen=True)
class Mean:
    """The mean of `count` scores; its 95% confidence interval, by Student's t, is `value ± margin`."""

    value: float | None
    margin: float | None
    count: int

    @classmethod
    def of(cls, values: Sequence[float], weights: Sequence[float]) -> "Mean":
        from scipy.special import stdtrit

        count = len(values)
        if count < 2:
            return cls(values[0] if values else None, None, count)
        mean, shares = np.average(values, weights=weights), np.divide(weights, sum(weights))
        error = math.sqrt(count / (count - 1) * np.sum((shares * (np.array(values) - mean)) ** 2))
        return cls(float(mean), float(stdtrit(count - 1, 0.975) * error), count)


@dataclass
class Scores:
    """`rows[system][recording]`. `columns` says of each whether higher is better. `shard` is `(K, N)`."""

    columns: dict[str, bool]
    rows: dict[str, dict[str, Row]]
    shard: tuple[int, int] | None = None

    @property
    def systems(self) -> list[str]:
        """All but the unprocessed mixtures."""
        return [name for name in self.rows if name != UNPROCESSED]

    def mean(self, system: str, column: str, minus: str | None = None) -> Mean:
        """The mean of a column; or of its differences from the system `minus`, on the recordings that both have."""
        rows = {key: row for key, row in self.rows[system].items() if column in row.values}
        base = {key: self.rows[minus][key].values.get(column) if minus else 0.0 for key in rows}
        kept = [(row, offset) for key, row in rows.items() if (offset := base[key]) is not None]
        return Mean.of(
            [row.values[column] - offset for row, offset in kept], [r.weights.get(column, 1) for r, _ in kept]
        )

    def problems(self) -> Iterator[tuple[str, str, str, bool]]:
        """System, recording, cause, and whether the recording failed as a whole."""
        for system, rows in self.rows.items():
            for key, row in rows.items():
                if row.error:
                    yield system, key, row.error, True
                for reason in dict.fromkeys(row.missing.values()):
                    columns = ", ".join(column for column, own in row.missing.items() if own == reason)
                    yield system, key, f"no {columns}: {reason}", False


def score_recordings(
    recordings: Sequence[Recording],
    metrics: Sequence[str],
    channel: int = 0,
    workers: int = 1,
    on_done: Callable[[], object] = lambda: None,
    systems: Sequence[str] | None = None,
) -> Scores:
    """Score in `workers` processes. `systems` is only needed when there may be no recordings, as in a shard."""
    rows: dict[str, dict[str, Row]] = {system: {} for system in systems or recordings[0].systems}
    columns: dict[str, bool] = {}
    for name in metrics:
        metric = load_metric(name)
        gain = [metric.improvement] if metric.improvement and UNPROCESSED in rows else []
        columns |= dict.fromkeys([*(metric.columns or [name]), *gain], metric.higher_is_better)
    results = _map(partial(score_recording, names=metrics, channel=channel), recordings, workers)
    for recording, result in zip(recordings, results, strict=True):
        for system, row in result.items():
            rows[system][recording.key] = row
        on_done()
    return Scores(columns, rows)


def _map(
    work: Callable[[Recording], dict[str, Row]], recordings: Sequence[Recording], workers: int
) -> Iterator[dict[str, Row]]:
    if workers <= 1:
        yield from map(work, recordings)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"))  # Not threads: PESQ's C code keeps global state.
    try:
        yield from pool.map(work, recordings)
    except BrokenExecutor:
        raise EnhkitError("a scoring process died, perhaps for lack of memory; try again with --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)
