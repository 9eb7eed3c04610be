"""Running metrics on one recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.metrics.metric import Metric, Trial, load_metric
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.signals import OutOfScope, Pair, Waveform, audible, match_sources, read_pairs, read_references
from enhkit.metrics.waveforms import is_silent

#: A system that fails on a recording gets no mean at all, since a mean without that recording would favour it.
NO_WORST = "the system failed here and the metric states no worst score, so the system gets no mean"
#: The rate of the second of silence that stands for an absent estimate when there is no reference either.
_SILENCE_RATE = 16000


@dataclass
class Row:
    """One system's scores on one recording."""

    values: dict[str, float] = field(default_factory=dict)
    #: Why a column has no value.
    missing: dict[str, str] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    #: Why its files could not be used.
    error: str | None = None
    #: How the system failed. The values are then the worst.
    failure: str | None = None
    #: The delay that was removed; with several sources, the largest.
    delay_ms: float = 0.0

    def update(self, other: "Row") -> None:
        """Add the row that other metrics gave for the same files."""
        self.values |= other.values
        self.missing |= other.missing
        self.weights |= other.weights
        self.error = self.error or other.error
        self.failure = self.failure or other.failure
        self.delay_ms = self.delay_ms or other.delay_ms


def score_arrays(
    names: Sequence[str], estimates: np.ndarray, references: np.ndarray | None, rate: int
) -> dict[str, float]:
    """The scores of one recording by column, computed in this process. No delay is removed.

    Sources are put in their best order and averaged. A silent or non-finite estimate gets each metric's worst score.
    A column that cannot be had, as for a reference that is silent or too short, is left out.

    Args:
        names: Registered metrics.
        estimates: `(sources, samples)`, or `(samples,)` for one source.
        references: Likewise, or `None` for metrics that need none.
        rate: Their sample rate in Hz.

    Returns:
        Each column's score.

    Examples:
        >>> speech, noise = np.random.default_rng(0).standard_normal((2, 16000))
        >>> scores = score_arrays(["si_snr"], speech + 0.1 * noise, speech, 16000)
        >>> round(scores["si_snr"])
        20
    """

    def waveforms(sources: np.ndarray) -> list[Waveform]:
        rows = np.atleast_2d(np.asarray(sources, np.float32))
        return [Waveform(row if np.isfinite(row).all() else np.zeros_like(row), rate) for row in rows]

    wanted = [] if references is None else audible(waveforms(references))
    pairs = match_sources(waveforms(estimates), wanted, align=False)
    return _score_pairs(pairs, names, None, is_mixture=False).values


def score_recording(recording: Recording, names: Sequence[str], channel: int, align: bool) -> dict[str, Row]:
    """Each system's row. A score is the mean over the recording's sources."""
    try:
        references = read_references(recording, channel)
    except InputError as error:
        return {system: Row(error=str(error)) for system in recording.systems}
    return {system: _score_system(recording, system, references, names, channel, align) for system in recording.systems}


def _score_system(
    recording: Recording, system: str, references: list[Waveform], names: Sequence[str], channel: int, align: bool
) -> Row:
    is_mixture = system == UNPROCESSED
    try:
        pairs = read_pairs(recording, system, references, channel, align)
    except InputError as error:
        if is_mixture or isinstance(error, OutOfScope):
            return Row(error=str(error))
        row = _score_pairs(_silence_for(references), names, recording.text, is_mixture)
        row.error = str(error)
        row.failure = row.failure and row.error
        return row
    return _score_pairs(pairs, names, recording.text, is_mixture)


def _silence_for(references: Sequence[Waveform]) -> list[Pair]:
    pairs = [Pair(np.zeros(len(each.samples), np.float32), each.samples, each.rate) for each in references]
    return pairs or [Pair(np.zeros(_SILENCE_RATE, np.float32), None, _SILENCE_RATE)]


def _score_pairs(pairs: Sequence[Pair], names: Sequence[str], text: str | None, is_mixture: bool) -> Row:
    row = Row(delay_ms=1000 * max((pair.delay for pair in pairs), key=abs))
    trials = [Trial(pair.estimate, pair.reference, pair.rate, text) for pair in pairs]
    silent = [is_silent(trial.estimate) for trial in trials]
    silent_reference = trials[0].reference is not None and is_silent(trials[0].reference)
    failed = [each and not (is_mixture or silent_reference) for each in silent]
    if any(failed):
        row.failure = "the estimate is silent" if all(failed) else "the estimate of a source is silent"
    for name in names:
        metric = load_metric(name)
        columns = metric.columns or (name,)
        try:
            if metric.needs == "reference" and (silent_reference or trials[0].reference is None):
                raise ValueError("the reference is silent")
            if metric.needs == "text" and len(trials) > 1:
                raise ValueError("one transcript cannot score several sources")
            if is_mixture and any(silent):
                raise ValueError("the mixture is silent")
            weights = dict.fromkeys(columns, metric.weight(trials[0])) if metric.weight else {}
            scores = [_measure(metric, *case) for case in zip(trials, failed, strict=True)]
            row.values |= dict(zip(columns, np.mean(scores, 0).tolist(), strict=True))
            row.weights |= weights
        except ConfigError:
            raise
        except Exception as error:  # Whatever one recording does to one metric, the other scores are still wanted.
            reason = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            row.missing |= dict.fromkeys(columns, reason)
    return row


def _measure(metric: Metric, trial: Trial, failed: bool) -> list[float]:
    """A value for each of the metric's columns. `failed` says that the estimate is silent and should not be."""
    if failed and metric.worst is not None:
        return [metric.worst] * max(1, len(metric.columns))
    try:
        values = [float(value) for value in np.atleast_1d(metric.function(trial))]
        if not all(map(math.isfinite, values)):
            raise ValueError("the result is not a finite number")
    except Exception as error:
        if failed:
            raise ValueError(NO_WORST) from error
        raise
    return values


def complete_rows(rows: dict[str, Row], names: Sequence[str]) -> None:
    """Add what takes all systems' rows of a recording: failures that only comparison shows, and gains."""
    for name in names:
        metric = load_metric(name)
        columns = metric.columns or (name,)
        scored = next((row for row in rows.values() if columns[0] in row.values and not row.failure), None)
        for system, row in rows.items():
            if system == UNPROCESSED:
                continue
            if scored and metric.worst is not None and columns[0] in row.missing:
                _count_as_worst(row, columns, metric.worst, scored)
            if metric.improvement and UNPROCESSED in rows and (row.values or row.missing):
                _add_gain(row, metric.improvement, columns[0], rows[UNPROCESSED])


def _count_as_worst(row: Row, columns: Sequence[str], worst: float, scored: Row) -> None:
    """Give `row` the worst score. Another system, `scored`, has a score here, so the fault is this estimate's."""
    row.failure = row.failure or f"no {', '.join(columns)}: {row.missing[columns[0]]}"
    for column in columns:
        del row.missing[column]
        row.values[column] = worst
        if column in scored.weights:
            row.weights[column] = scored.weights[column]


def _add_gain(row: Row, name: str, column: str, unprocessed: Row) -> None:
    if column in row.values and column in unprocessed.values:
        row.values[name] = row.values[column] - unprocessed.values[column]
    else:
        row.missing[name] = row.missing.get(column, f"the mixture has no {column}")
