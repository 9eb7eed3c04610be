"""Scoring one recording: reading its files, ordering the sources, and running the metrics."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from enhkit.audio import AudioReader, Source, resample
from enhkit.errors import ConfigError, InputError
from enhkit.metrics.measures import SI_SNR
from enhkit.metrics.metric import Metric, Trial, load_metric
from enhkit.metrics.pairing import UNPROCESSED, Recording

MAX_MINUTES = 30
LENGTH_TOLERANCE_SECONDS = 0.1


@dataclass
class Row:
    """One system's scores on one recording. A column is in `values` or in `missing`, unless there is an `error`."""

    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    error: str | None = None


@dataclass
class Signals:
    """Waveforms `(samples,)` at one rate. With references, `estimates[n]` is the best match for `references[n]`."""

    estimates: list[np.ndarray]
    references: list[np.ndarray]
    rate: int


def read_sources(files: Sequence[Source | None], what: str, channel: int) -> tuple[list[np.ndarray], int]:
    """One channel of each file, at the first one's rate. A mono file serves for any `channel`."""
    if not files:
        raise InputError(f"there is no {what} of this name")
    signals, rate = [], 0
    for index, file in enumerate(files, 1):
        if file is None:
            raise InputError(f"the {what} of source {index} is missing")
        with AudioReader(file) as reader:
            if 1 < reader.channels <= channel:
                raise InputError(f"{reader.name} has {reader.channels} channels, and --channel counts from 0")
            limit = MAX_MINUTES * 60 * reader.rate
            too_long = InputError(f"{reader.name} is longer than the {MAX_MINUTES} minutes that can be scored")
            if reader.exact and reader.info.num_samples > limit:
                raise too_long
            blocks = [block[:, min(channel, reader.channels - 1)].copy() for block in reader.blocks(stop=limit + 1)]
        if not blocks:
            raise InputError(f"{reader.name} has no samples")
        if sum(map(len, blocks)) > limit:
            raise too_long
        rate = rate or reader.rate
        signals.append(resample(np.concatenate(blocks), reader.rate, rate))
    return signals, rate


def read_signals(recording: Recording, system: str, channel: int) -> Signals:
    """A system's estimates beside the references. Silent references are left out, unless all are silent."""
    what = "mixture" if system == UNPROCESSED else "estimate"
    estimates, own_rate = read_sources(recording.systems[system], what, channel)
    if recording.references is None:
        return Signals(estimates, [], own_rate)
    references, rate = read_sources(recording.references, "reference", channel)
    size = len(references[0])
    references = [_fit(signal, size, rate, "another reference") for signal in references]
    references = [signal for signal in references if np.ptp(signal)] or references[:1]
    estimates = [_fit(resample(signal, own_rate, rate), size, rate, f"the {what}") for signal in estimates]
    if system == UNPROCESSED:
        return Signals(estimates * len(references), references, rate)
    if len(estimates) < len(references):
        raise InputError(f"{len(references)} references have only {len(estimates)} estimate(s); mixtures go in --mix")
    return Signals(_best_order(estimates, references, rate), references, rate)


def _fit(signal: np.ndarray, size: int, rate: int, what: str) -> np.ndarray:
    if abs(len(signal) - size) > LENGTH_TOLERANCE_SECONDS * rate:
        raise InputError(f"{what} lasts {len(signal) / rate:.2f} s and the reference {size / rate:.2f} s")
    return np.pad(signal[:size], (0, max(0, size - len(signal))))


def _best_order(estimates: list[np.ndarray], references: list[np.ndarray], rate: int) -> list[np.ndarray]:
    if len(estimates) == 1 or not np.ptp(references[0]):
        return estimates[: len(references)]
    from scipy.optimize import linear_sum_assignment

    ratios = np.full((len(references), len(estimates)), -100.0)
    for row, column in np.ndindex(ratios.shape):
        with suppress(ValueError):  # A silent estimate matches nothing.
            ratios[row, column] = SI_SNR.function(Trial(estimates[column], references[row], rate))
    return [estimates[index] for index in linear_sum_assignment(ratios, maximize=True)[1]]


def score_recording(recording: Recording, names: Sequence[str], channel: int = 0) -> dict[str, Row]:
    """Each system's row. A score is the mean over the recording's sources."""
    rows: dict[str, Row] = {}
    for system in recording.systems:
        row = rows[system] = Row()
        try:
            signals = read_signals(recording, system, channel)
        except InputError as error:
            row.error = str(error)
            continue
        absent: Sequence[np.ndarray | None] = [None] * len(signals.estimates)
        references = signals.references or absent
        trials = [
            Trial(*pair, signals.rate, recording.text) for pair in zip(signals.estimates, references, strict=True)
        ]
        for name in names:
            metric = load_metric(name)
            _measure(metric, metric.columns or (name,), trials, row)
            if metric.improvement and system != UNPROCESSED and UNPROCESSED in rows:
                _improve(metric.improvement, (*metric.columns, name)[0], row, rows[UNPROCESSED])
    return rows


def _measure(metric: Metric, columns: Sequence[str], trials: Sequence[Trial], row: Row) -> None:
    reference = trials[0].reference
    try:
        if metric.needs == "reference" and (reference is None or not np.ptp(reference)):
            raise ValueError("the reference is silent")
        if metric.needs == "text" and len(trials) > 1:
            raise ValueError("one transcript cannot score several sources")
        means = np.mean([np.atleast_1d(metric.function(trial)) for trial in trials], 0).tolist()
        if not all(map(math.isfinite, means)):
            raise ValueError("the result is not a finite number")
        row.values |= dict(zip(columns, means, strict=True))
        if metric.weight:
            row.weights |= dict.fromkeys(columns, metric.weight(trials[0]))
    except ConfigError:
        raise
    except Exception as error:  # Whatever one recording does to one metric, the other scores are still wanted.
        reason = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        row.missing |= dict.fromkeys(columns, reason)


def _improve(name: str, column: str, row: Row, unprocessed: Row) -> None:
    if column in row.values and column in unprocessed.values:
        row.values[name] = row.values[column] - unprocessed.values[column]
    else:
        row.missing[name] = row.missing.get(column, f"the mixture has no {column}")
