"""One self-contained web page that compares systems. It has no scripts, and Jinja escapes every name in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from enhkit.files import atomic_path
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.previews import PREVIEW_SECONDS, RANGE_DB, make_previews
from enhkit.metrics.scores import Mean, Scores

NUM_WORST = 5


@dataclass(frozen=True)
class Chart:
    """The systems' confidence intervals for one column, on an axis from `low` to `high`."""

    column: str
    low: float
    high: float
    #: By system: where its interval starts and how wide it is, in percent of the axis.
    bars: dict[str, tuple[float, float]]


def write_report(scores: Scores, path: Path, recordings: Sequence[Recording] = (), channel: int = 0) -> None:
    """Means with confidence intervals, the worst recordings, and every score. Audio is read from `recordings`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("enhkit"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    means = {system: {column: scores.mean(system, column) for column in scores.columns} for system in scores.rows}
    scored_columns = [name for name in scores.columns if any(means[system][name].count for system in scores.systems)]
    ranked_by = scored_columns[0] if scored_columns else None
    examples = _examples(scores, ranked_by) if ranked_by else {}
    page = environment.get_template("report.html").render(
        scores=scores,
        keys=list(scores.rows[scores.systems[0]]),
        means=means,
        charts=list(_charts(scores, means)),
        differences=_differences(scores),
        ranked_by=ranked_by,
        examples=examples,
        previews={
            each.key: make_previews(each, channel, scores.aligned) for each in recordings if each.key in examples
        },
        preview_seconds=PREVIEW_SECONDS,
        range_db=RANGE_DB,
    )
    with atomic_path(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")


def _charts(scores: Scores, means: dict[str, dict[str, Mean]]) -> Iterator[Chart]:
    """One for each column in which there are systems to compare."""
    for column in scores.columns:
        intervals = {
            system: (mean.value - (mean.margin or 0), mean.value + (mean.margin or 0))
            for system, own in means.items()
            if (mean := own[column]).value is not None
        }
        if len(intervals) < 2:
            continue
        low = min(start for start, _ in intervals.values())
        high = max(end for _, end in intervals.values())
        scale = 100 / (high - low or 1)
        bars = {system: ((start - low) * scale, (end - start) * scale) for system, (start, end) in intervals.items()}
        yield Chart(column, low, high, bars)


def _differences(scores: Scores) -> dict[tuple[str, str], dict[str, Mean]]:
    """Paired differences from the mixture and from the first system, by system and base, then by column."""
    names = list(scores.rows)
    bases = names[:2] if UNPROCESSED in names else names[:1]
    return {
        (system, base): {column: scores.mean(system, column, minus=base) for column in scores.columns}
        for position, base in enumerate(bases)
        for system in names[position + 1 :]
    }


def _examples(scores: Scores, column: str) -> dict[str, list[str]]:
    """Each system's worst recordings and its median one, with the reasons for showing them."""
    reasons: dict[str, list[str]] = {}
    for system in scores.systems:
        values = {key: row.values[column] for key, row in scores.rows[system].items() if column in row.values}
        ranked = sorted(values, key=values.__getitem__, reverse=not scores.columns[column])
        for place, key in enumerate(ranked[:NUM_WORST], 1):
            reasons.setdefault(key, []).append(f"worst {place} of {system}")
        if len(ranked) > 2 * NUM_WORST:
            reasons.setdefault(ranked[len(ranked) // 2], []).append(f"median of {system}")
    return reasons
