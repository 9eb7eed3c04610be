"""`enhkit score`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from enhkit.audio import AUDIO_SUFFIXES, AudioReader
from enhkit.cli import options
from enhkit.cli.planning import take_shard
from enhkit.cli.recordings import files_of
from enhkit.console import ProgressBar, count_cores, printable, reported_warnings, say
from enhkit.errors import ConfigError, InputError
from enhkit.files import derived_from
from enhkit.metrics.metric import choose_metrics
from enhkit.metrics.pairing import UNPROCESSED, Recording, pair_recordings
from enhkit.metrics.report import write_report
from enhkit.metrics.scores import Mean, Scores, metric_groups, score_recordings
from enhkit.metrics.storage import merge_shards, write_csv, write_json

_SIGNALS_FOR_A_WORKER = 24  # Starting a process costs about as much as scoring this many.
_WIDE_BAND_RATE = 16000
_PLACE = "a folder, a file or a wav.scp"


def score(
    shards: Annotated[
        list[Path] | None, typer.Argument(metavar="[SHARD.json]...", help="With --merge: the JSON file of each shard.")
    ] = None,
    ref: Annotated[list[Path] | None, typer.Option(metavar="DIR", help=f"The clean references: {_PLACE}.")] = None,
    est: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="The processed audio to score. Repeat it to compare systems."),
    ] = None,
    mix: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The unprocessed audio, to score as a baseline.")
    ] = None,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every score as JSON.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every score as CSV.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a web page with the scores, spectrograms and audio.")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Names from `enhkit list metric`, or all. Default: PESQ, STOI, ESTOI, SI-SNR and SDR; "
            "without --ref, DNSMOS.",
        ),
    ] = None,
    text: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Transcripts for the word error rate: a file's name and its words on each line."
        ),
    ] = None,
    match: Annotated[str | None, typer.Option(metavar="REGEX", help="Pair files by this part of their names.")] = None,
    channel: Annotated[
        int, typer.Option(min=0, metavar="N", help="The channel to score in files that have several, counted from 0.")
    ] = 0,
    no_align: Annotated[
        bool, typer.Option("--no-align", help="Do not remove a constant delay before scoring.")
    ] = False,
    merge: Annotated[bool, typer.Option("--merge", help="Join the JSON files of shards instead of scoring.")] = False,
    shard: options.Shard = None,
    workers: options.Workers = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Measure quality and intelligibility: PESQ, STOI, SI-SNR and SDR against references, or DNSMOS without.

    Files are paired by name. Separated talkers go in s1/, s2/ or end in _s1, _s2, and are matched to the references.
    A constant delay is removed first. An output that is silent, missing or unreadable gets the worst score.
    """
    if merge != bool(shards) or (merge and shard):
        raise ConfigError("give --est DIR to score, or --merge with the JSON file of every shard")
    if not est and not merge:
        raise ConfigError("give --est DIR, the audio to score")
    _check_outputs([json, csv, report], [*(shards or []), *(ref or []), *(est or []), mix, text])
    with reported_warnings():
        recordings = pair_recordings(est, ref or (), mix, text, match, allow_pipes) if est else []
        if shards:
            scores = merge_shards(shards)
        else:
            names = [name for group in metrics or [] for name in group.replace(",", " ").split()]
            given = [need for need, option in {"reference": ref, "text": text}.items() if option]
            names, notes = choose_metrics(names, given, _is_narrow_band(recordings))
            for note in notes:
                say(f"warning: {note}")
            scores = _run(recordings, names, channel, shard, workers, align=not no_align)
        try:  # The files come first, so that a closed or narrow terminal cannot lose them.
            if json:
                write_json(scores, json)
            if csv:
                write_csv(scores, csv)
        finally:
            _print_remarks(scores)
            _print_means(scores)
        if report:
            with derived_from([*(ref or []), *(est or []), mix, *_files(recordings)]):  # It holds their sound.
                write_report(scores, report, recordings, channel)
    if any(is_error for *_, is_error in scores.problems()):
        raise typer.Exit(1)


def _check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the scoring."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken or path.suffix.lower() in {*AUDIO_SUFFIXES, ".scp"} or path.is_dir():
            raise ConfigError(f"scores cannot be written to {path}: it is a folder, audio, an input or another output")
        taken.add(path.resolve())
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ConfigError(f"scores cannot be written to {path}: {folder} is not a writable folder")


def _files(recordings: Sequence[Recording]) -> Iterator[Path]:
    for recording in recordings:
        for source in chain(recording.references or [], *recording.systems.values()):
            yield from files_of(source) if source else []


def _is_narrow_band(recordings: Sequence[Recording]) -> bool:
    """Whether the first reference that can be read is below 16 kHz."""
    for file in (file for recording in recordings for file in recording.references or [] if file):
        with suppress(InputError), AudioReader(file) as reader:
            return reader.rate < _WIDE_BAND_RATE
    return False


def _run(
    everything: list[Recording], names: list[str], channel: int, shard: str | None, workers: int | None, align: bool
) -> Scores:
    recordings = take_shard(everything, shard)
    systems = list(everything[0].systems)
    workers = workers or min(count_cores(), len(recordings) * len(systems) // _SIGNALS_FOR_A_WORKER)
    with ProgressBar(len(recordings) * len(metric_groups(names))) as bar:
        scores = score_recordings(recordings, names, channel, workers, bar.advance, systems, align)
    if shard:
        index, count = map(int, shard.split("/"))
        scores.shard = index, count
    return scores


def _print_remarks(scores: Scores) -> None:
    for system, key, cause, is_error in scores.problems():
        say(f"{'error' if is_error else 'warning'}: {system}: {key}: {cause}")
    for system, phrase in scores.delays():
        say(f"note: {system}: {phrase}; --no-align keeps it")


def _cell(mean: Mean) -> str:
    value = "-" if mean.value is None else f"{mean.value:.3f}"
    return f"{value} ({mean.count})"


def _print_means(scores: Scores) -> None:
    """A line for each metric and a column for each system. The count stands in brackets."""
    lines = [["metric", *map(printable, scores.rows)]]
    for column in scores.columns:
        means = [scores.mean(system, column) for system in scores.rows]
        cells = [_cell(mean) for mean in means]
        if UNPROCESSED in scores.rows and not means[0].count:
            cells[0] = "-"
        lines.append([printable(column), *cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *cells in lines:
        padded = [cell.rjust(width + 2) for cell, width in zip(cells, widths[1:], strict=True)]
        print(first.ljust(widths[0]), *padded)
