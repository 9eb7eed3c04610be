"""One self-contained web page that compares systems. It has no scripts, and every name in it is escaped."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from enhkit.audio import resample
from enhkit.errors import InputError
from enhkit.files import atomic_path
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.previews import RANGE_DB, audio_address, picture_address, spectrogram_db
from enhkit.metrics.scores import Mean, Scores
from enhkit.metrics.scoring import read_signals

NUM_WORST = 5
PREVIEW_SECONDS = 10
_MAX_PREVIEW_RATE = 48000


def write_report(scores: Scores, path: Path, recordings: Sequence[Recording] = (), channel: int = 0) -> None:
    """Means with confidence intervals, the worst recordings, and every score. Audio is read from `recordings`."""
    keys = list(scores.rows[scores.systems[0]])
    page = Template((files("enhkit") / "templates" / "report.html").read_text(encoding="utf-8")).substitute(
        title=escape(", ".join(scores.systems)),
        count=f"{len(keys):,} recording{'s' * (len(keys) != 1)}",
        means=_means(scores),
        charts="".join(_chart(scores, column) for column in scores.columns),
        differences=_differences(scores),
        examples=_examples(scores, {recording.key: recording for recording in recordings}, channel),
        problems=_problems(scores),
        everything=_table(
            ["recording", "system", *scores.columns],
            ([_name(key), *_score_cells(scores, system, key)] for key in keys for system in scores.rows),
        ),
    )
    with atomic_path(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """`header` is text; the rows' cells are HTML."""
    head = "".join(f"<th>{escape(title)}</th>" for title in header)
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _name(text: str) -> str:
    return f'<td class="name">{escape(text)}</td>'


def _score_cells(scores: Scores, system: str, key: str) -> list[str]:
    values = scores.rows[system][key].values
    return [_name(system), *(f"<td>{f'{values[c]:.3f}' if c in values else '–'}</td>" for c in scores.columns)]


def _mean_cell(mean: Mean, total: int, style: str = "", sign: str = "") -> str:
    if mean.value is None:
        return "<td>–</td>"
    margin = "" if mean.margin is None else f"<small>± {mean.margin:.3f}</small>"
    count = f'<small class="worse">{mean.count} of {total}</small>' * (mean.count < total)
    return f'<td class="{style}">{mean.value:{sign}.3f}{margin}{count}</td>'


def _titles(scores: Scores) -> list[str]:
    return ["system", *(f"{column} {'↑' if higher else '↓'}" for column, higher in scores.columns.items())]


def _means(scores: Scores) -> str:
    rows = [
        [_name(system), *(_mean_cell(scores.mean(system, column), len(own)) for column in scores.columns)]
        for system, own in scores.rows.items()
    ]
    return _table(_titles(scores), rows)


def _chart(scores: Scores, column: str) -> str:
    """Each system's mean as a dot on its interval."""
    means = {system: scores.mean(system, column) for system in scores.rows}
    spans = {
        name: (m.value - (m.margin or 0), m.value + (m.margin or 0)) for name, m in means.items() if m.value is not None
    }
    if len(spans) < 2:
        return ""
    low, high = min(span[0] for span in spans.values()), max(span[1] for span in spans.values())
    scale = 100 / (high - low or 1)
    lines = "".join(
        f'<span class="name">{escape(system)}</span><span class="axis">'
        f'<i style="left:{(start - low) * scale:.1f}%;width:{(end - start) * scale:.1f}%"></i></span>'
        for system, (start, end) in spans.items()
    )
    ends = f'<span></span><span class="ends"><small>{low:.3g}</small><small>{high:.3g}</small></span>'
    return f'<figure class="chart"><figcaption>{escape(column)}</figcaption>{lines}{ends}</figure>'


def _differences(scores: Scores) -> str:
    """Paired differences from the mixture and from the first system."""
    names, rows = list(scores.rows), []
    for position, base in enumerate(names[: 2 if UNPROCESSED in names else 1]):
        for system in names[position + 1 :]:
            cells = [_name(f"{system} − {base}")]
            for column, higher in scores.columns.items():
                mean = scores.mean(system, column, minus=base)
                clear = mean.value is not None and mean.margin is not None and abs(mean.value) > mean.margin
                style = ("better" if ((mean.value or 0) > 0) == higher else "worse") if clear else ""
                cells.append(_mean_cell(mean, len(scores.rows[system]), style, "+"))
            rows.append(cells)
    if not rows:
        return ""
    return (
        "<h2>Differences</h2><p>Taken recording by recording. Bold where the interval excludes zero: "
        '<span class="better">better</span> or <span class="worse">worse</span>.</p>' + _table(_titles(scores), rows)
    )


def _problems(scores: Scores) -> str:
    rows = [[_name(system), _name(key), _name(cause)] for system, key, cause, _ in scores.problems()]
    return f"<h2>Missing scores</h2>{_table(['system', 'recording', 'cause'], rows)}" if rows else ""


def _examples(scores: Scores, recordings: dict[str, Recording], channel: int) -> str:
    """Each system's worst recordings by the first column that has scores, and its median one."""
    column = next((c for c in scores.columns if any(scores.mean(s, c).count for s in scores.systems)), None)
    if column is None:
        return ""
    labels: dict[str, list[str]] = {}
    for system in scores.systems:
        values = {key: row.values[column] for key, row in scores.rows[system].items() if column in row.values}
        ranked = sorted(values, key=values.__getitem__, reverse=not scores.columns[column])
        for place, key in enumerate(ranked[:NUM_WORST], 1):
            labels.setdefault(key, []).append(f"worst {place} of {system}")
        if len(ranked) > 2 * NUM_WORST:
            labels.setdefault(ranked[len(ranked) // 2], []).append(f"median of {system}")
    parts = [
        f"<h2>Worst and typical recordings</h2><p>Ranked by {escape(column)}. Previews hold the first "
        f"{PREVIEW_SECONDS} s. Those of one recording share their gain and a colour scale of {RANGE_DB} dB.</p>"
    ]
    for index, (key, reasons) in enumerate(labels.items()):
        table = _table(["system", *scores.columns], (_score_cells(scores, system, key) for system in scores.rows))
        previews = "".join(_previews(recordings[key], channel)) if key in recordings else ""
        parts.append(
            f"<details{' open' * (index < 2)}><summary><b>{escape(key)}</b> <small>{escape('; '.join(reasons))}</small>"
            f'</summary>{table}<div class="grid">{previews}</div></details>'
        )
    return "\n".join(parts)


def _clips(recording: Recording, channel: int) -> tuple[dict[str, np.ndarray], int]:
    """The mixture, the references and each system's estimates, by their captions, at one rate."""
    clips, rate = {}, 0
    for system in recording.systems:
        try:
            signals = read_signals(recording, system, channel)
        except InputError:
            continue  # It is listed among the missing scores.
        rate = rate or min(signals.rate, _MAX_PREVIEW_RATE)
        estimates = signals.estimates[:1] if system == UNPROCESSED else signals.estimates
        for name, group in (("(reference)", signals.references), (system, estimates)):
            for number, signal in enumerate(group, 1):
                caption = f"{name}, source {number}" if len(group) > 1 else name
                clips[caption] = resample(signal[: PREVIEW_SECONDS * signals.rate], signals.rate, rate)
    return clips, rate


def _previews(recording: Recording, channel: int) -> Iterator[str]:
    clips, rate = _clips(recording, channel)
    peak = max([1.0, *(float(np.abs(clip).max()) for clip in clips.values())])
    pictures = {caption: spectrogram_db(clip, rate) for caption, clip in clips.items()}
    top = max((float(picture.max()) for picture in pictures.values()), default=0)
    for caption, clip in clips.items():
        yield (
            f"<figure><figcaption>{escape(caption)} <small>{len(clip) / rate:.1f} s, 0 to {rate / 2000:g} kHz</small>"
            f'</figcaption><img alt="Spectrogram" src="{picture_address(pictures[caption], top)}">'
            f'<audio controls preload="metadata" src="{audio_address(clip / peak, rate)}"></audio></figure>'
        )
