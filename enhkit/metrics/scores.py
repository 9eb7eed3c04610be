"""The scores of one or more systems on a set of recordings, and their means."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from enhkit.metrics.metric import load_metric, metric_columns
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.scoring import NO_WORST, Row, complete_rows, score_recording
from enhkit.metrics.workers import Worker, WorkerDied, map_with_workers

#: The quantile of Student's t that bounds a two-sided 95% confidence interval.
T_QUANTILE = 0.975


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
        mean = np.average(values, weights=weights)
        shares = np.divide(weights, sum(weights))
        deviations = shares * (np.array(values) - mean)
        standard_error = math.sqrt(count / (count - 1) * np.sum(deviations**2))
        margin = stdtrit(count - 1, T_QUANTILE) * standard_error
        return cls(float(mean), float(margin), count)


@dataclass
class Scores:
    """Every system's scores on every recording, as `score_recordings` gives them.

    Args:
        columns: Whether higher is better, by column.
        rows: By system and then by recording, an object whose `values` are the scores by column.
        shard: `(K, N)`, if these are part K of N.
        aligned: Whether delays were removed.
    """

    columns: dict[str, bool]
    rows: dict[str, dict[str, Row]]
    shard: tuple[int, int] | None = None
    aligned: bool = True

    @property
    def systems(self) -> list[str]:
        """The names of the systems, without the unprocessed mixtures."""
        return [name for name in self.rows if name != UNPROCESSED]

    def compared(self, column: str) -> list[str]:
        """List the recordings that a column's means cover, which are the same for all systems.

        Args:
            column: Such as `pesq_wb`.

        Returns:
            The keys of the recordings that no system lacks a score for.
        """
        scored = [rows for rows in self.rows.values() if any(column in row.values for row in rows.values())]
        return [
            key
            for key in (scored[0] if scored else ())
            if all(column in rows[key].values or rows[key].missing.get(column) == NO_WORST for rows in scored)
        ]

    def mean(self, system: str, column: str, minus: str | None = None) -> Mean:
        """Average a column over the `compared` recordings.

        Args:
            system: The system's name.
            column: Such as `pesq_wb`.
            minus: Another system. If given, the paired differences from it are averaged.

        Returns:
            An object with the mean as `value` (`None` if there is none), the `margin` of its 95% confidence interval,
                and the `count` of recordings.
        """
        values = []
        weights = []
        for key in self.compared(column):
            row = self.rows[system][key]
            base = self.rows[minus][key].values.get(column) if minus else 0.0
            if column not in row.values or base is None:
                return Mean.of([], [])
            values.append(row.values[column] - base)
            weights.append(row.weights.get(column, 1))
        return Mean.of(values, weights)

    def problems(self) -> Iterator[tuple[str, str, str, bool]]:
        """List the scores that are missing or that count as the worst.

        Yields:
            The system, the recording, the cause, and whether the cause is that its files could not be used.
        """
        for system, rows in self.rows.items():
            for key, row in rows.items():
                if row.failure and row.values:
                    yield system, key, f"{row.failure}; this counts as the worst score", bool(row.error)
                elif row.error:
                    yield system, key, row.error, True
                for reason in dict.fromkeys(row.missing.values()):
                    columns = ", ".join(column for column, own in row.missing.items() if own == reason)
                    yield system, key, f"no {columns}: {reason}", False

    def delays(self) -> Iterator[tuple[str, str]]:
        """Each system from which a delay was removed, with a phrase that says how much."""
        for system, rows in self.rows.items():
            if removed := sorted(row.delay_ms for row in rows.values() if row.delay_ms):
                least = f"{round(removed[0], 2):g}"
                most = f"{round(removed[-1], 2):g}"
                amount = least if least == most else f"{least} to {most}"
                yield system, f"a delay of {amount} ms was removed from {len(removed)} of {len(rows)} recording(s)"


def score_recordings(
    recordings: Sequence[Recording],
    metrics: Sequence[str],
    channel: int = 0,
    workers: int = 1,
    on_done: Callable[[], object] = lambda: None,
    systems: Sequence[str] | None = None,
    align: bool = True,
) -> Scores:
    """Score every system on every recording.

    Args:
        recordings: From `pair_recordings`.
        metrics: Registered names.
        channel: The channel to score in files that have several.
        workers: The number of processes. None of them is this one, so a metric that crashes loses only its own score.
        on_done: Called after each recording, once for each of `metric_groups(metrics)`.
        systems: Their names. Only needed when there may be no recordings, as in a shard.
        align: Whether to remove a clear, constant delay from each estimate.

    Returns:
        All the scores, with their means.
    """
    systems = systems or list(recordings[0].systems)
    columns = metric_columns(metrics, gains=UNPROCESSED in systems)
    rows = {system: {recording.key: Row() for recording in recordings} for system in systems}
    for names in metric_groups(metrics):
        work = partial(_score_in_worker, names=names, channel=channel, align=align)
        with closing(map_with_workers(work, recordings, max(1, workers))) as results:
            for recording, result in zip(recordings, results, strict=True):
                complete_rows(result, names)
                for system, row in result.items():
                    rows[system][recording.key].update(row)
                on_done()
    return Scores(columns, rows, aligned=align)


def metric_groups(names: Sequence[str]) -> list[list[str]]:
    """The metrics that share their workers: all small ones, then each large one alone."""
    large = [name for name in names if load_metric(name).large]
    small = [name for name in names if name not in large]
    return [group for group in (small, *([name] for name in large)) if group]


def _score_in_worker(
    worker: Worker, recording: Recording, names: Sequence[str], channel: int, align: bool
) -> dict[str, Row]:
    try:
        return worker.call(score_recording, recording, names, channel, align)
    except WorkerDied:
        return {system: _score_apart(worker, recording, system, names, channel, align) for system in recording.systems}


def _score_apart(
    worker: Worker, recording: Recording, system: str, names: Sequence[str], channel: int, align: bool
) -> Row:
    """After a crash: only read the system's files, then run one metric at a time, to lose no more than must be."""
    alone = replace(recording, systems={system: recording.systems[system]})
    try:
        row = worker.call(score_recording, alone, [], channel, align)[system]
    except WorkerDied as death:
        return Row(error=f"reading its files crashed ({death})")
    for name in names:
        try:
            row.update(worker.call(score_recording, alone, [name], channel, align)[system])
        except WorkerDied as death:
            row.missing |= dict.fromkeys(metric_columns([name]), f"the metric crashed ({death})")
    return row
