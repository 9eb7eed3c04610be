"""From `IN... -o OUT` to a list of jobs, checked before anything is written."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from enhkit.audio import AUDIO_SUFFIXES, STDIO, WRITABLE_SUFFIXES, output_suffix
from enhkit.cli.flags import added_flags
from enhkit.cli.guards import check_existing, check_outputs, file_identity
from enhkit.cli.mistakes import check_unquoted, note_forgotten_output
from enhkit.cli.recordings import Origin, Recording, files_of, find_recordings, is_collection, is_table, pair_input
from enhkit.errors import ConfigError

Item = TypeVar("Item")


@dataclass(frozen=True)
class Job:
    """One recording and the files to make from it.

    Args:
        source: The recording, as `AudioReader` takes it.
        outputs: The files to write.
        key: The recording's id in a `wav.scp`, or its path in the input folder without a suffix.
        further: The model's further inputs, by name.
        kept: The outputs that exist, and that `--skip-existing` leaves as they are.
        folders: The folders that hold `source`, from the one that the user named downwards. A file named alone has
            none.
    """

    source: Origin
    outputs: tuple[Path, ...]
    key: str
    further: Mapping[str, Origin] = field(default_factory=dict, compare=False)
    kept: frozenset[Path] = frozenset()
    folders: tuple[Path, ...] = field(default=(), compare=False)

    @property
    def output(self) -> Path:
        """The first of `outputs`."""
        return self.outputs[0]

    @property
    def skipped(self) -> bool:
        """Whether `--skip-existing` leaves nothing to do."""
        return len(self.kept) == len(self.outputs)

    @property
    def files(self) -> list[Path]:
        """The files that the job reads."""
        return [file for source in (self.source, *self.further.values()) for file in files_of(source)]


def plan_jobs(
    inputs: Sequence[Path],
    output: Path | None,
    endings: Sequence[str] | None = None,
    *,
    shard: str | None = None,
    allow_pipes: bool = False,
    overwrite: bool = False,
    skip_existing: bool = False,
    tag: str = "enhanced",
    beside: Sequence[str] = (),
    removed: Path | None = None,
    further: Mapping[str, Path] | None = None,
) -> list[Job]:
    """A job for each recording in the files, folders and `wav.scp` tables of `inputs`.

    Args:
        inputs: The command's `IN...`.
        output: Its `-o`. Without one, results go beside each input, with `_<tag>` added to its name.
        endings: Such as `[".npy"]` or `["_s1.wav", "_s2.wav"]`: a job has the output `<output>/<key><ending>` for each.
            Without them it has one, in its input's format where that can be written, and `output` may be a file.
        shard: `K/N`, for every Nth job from the Kth on.
        allow_pipes: Run the shell commands in a table.
        overwrite: Replace existing outputs. Without it, only a file that the user named in full is replaced.
        skip_existing: Leave existing outputs as they are. Their jobs are returned too, and `run_jobs` passes over them.
        tag: See `output`.
        beside: Suffixes, such as `[".png"]`, of further outputs that take their name from the first.
        removed: The file or folder for a second recording, which becomes each job's last output.
        further: A model's further inputs by name: a file for all jobs, or a folder or table that is paired by key.

    Returns:
        The jobs, in the order of `inputs`, for `run_jobs`.

    Raises:
        ConfigError: An output would replace an input, another output, or a file that exists.
    """
    further = further or {}
    overwrite = overwrite or added_flags.get().overwrite
    skip_existing = skip_existing or added_flags.get().skip_existing
    if [*inputs, *further.values()].count(STDIO) > 1:
        raise ConfigError("stdin (-) can be read only once")
    check_unquoted(inputs)
    note_forgotten_output(inputs, output)
    _check_named_file("-o", output, inputs, endings)
    _check_named_file("--removed", removed, inputs, None)

    planned: dict[Job, Recording] = {}
    for path in inputs:
        for recording in find_recordings(path, allow_pipes):
            outputs = _outputs(recording, output, endings, tag)
            if beside and outputs[0] == STDIO:
                raise ConfigError(f"the {beside[0]} file is written beside the output, so -o must not be stdout")
            outputs += [outputs[0].with_suffix(suffix) for suffix in beside]
            if removed is not None:
                outputs += _outputs(recording, removed, None, tag)
            job = Job(recording.source, tuple(outputs), recording.key, folders=_folders(recording))
            planned.setdefault(job, recording)
    jobs = _without_earlier_results(list(planned)) if skip_existing else list(planned)

    recordings = [planned[job] for job in jobs]
    paired = {name: pair_input(name, path, recordings, allow_pipes) for name, path in further.items()}
    for index, job in enumerate(jobs):
        jobs[index] = replace(job, further={name: sources[index] for name, sources in paired.items()})

    tables = [path for path in [*inputs, *further.values()] if is_table(path)]
    files = [file for job in jobs for file in job.files]
    check_outputs(tables + files, _described_outputs(jobs, removed))

    # Only this shard's outputs count as existing: the other shards may be writing theirs.
    jobs = take_shard(jobs, shard)
    named = () if skip_existing else (output, removed)
    guarded = [path for job in jobs for path in job.outputs if path not in named]
    kept = check_existing(guarded, overwrite, skip_existing)
    return [replace(job, kept=kept.intersection(job.outputs)) for job in jobs]


def take_shard(items: Sequence[Item], shard: str | None) -> list[Item]:
    """Take one shard's share of some items. The N shards together hold each item once.

    Args:
        items: Anything, in an order that all shards agree on.
        shard: `"K/N"` for every Nth item from the Kth on, or `None` for all.

    Returns:
        This shard's items.

    Raises:
        ConfigError: `shard` is not of that form.

    Examples:
        >>> take_shard(["a", "b", "c", "d", "e"], "2/3")
        ['b', 'e']
    """
    if shard is None:
        return list(items)
    parts = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())
    number, count = map(int, parts.groups()) if parts else (0, 0)
    if not 1 <= number <= count:
        raise ConfigError(f"--shard takes K/N with K from 1 to N, such as 1/4, not {shard}")
    return list(items[number - 1 :: count])


def _is_file_name(place: Path) -> bool:
    return place == STDIO or (place.suffix.lower() in AUDIO_SUFFIXES and not place.is_dir())


def _check_named_file(option: str, place: Path | None, inputs: Sequence[Path], endings: Sequence[str] | None) -> None:
    if place is None or not _is_file_name(place):
        return
    if endings is not None:
        raise ConfigError(f"{option} {place}: this command writes into a folder; give the folder's name")
    if len(inputs) > 1 or is_collection(inputs[0]):
        raise ConfigError(f"{option} {place} is one file, which needs one file as input; for more, give a folder")
    if place != STDIO and place.suffix.lower() not in WRITABLE_SUFFIXES:
        raise ConfigError(
            f"{option} {place}: cannot write this format; use .wav, .flac, .mp3, .m4a, .ogg or .opus, "
            "or for a video .mp4, .mov, .mkv or .webm"
        )


def _outputs(recording: Recording, place: Path | None, endings: Sequence[str] | None, tag: str) -> list[Path]:
    """The files to make from `recording`, where `place` is a file, a folder, or None for beside the input."""
    given = recording.given
    name = recording.key
    if place is not None and _is_file_name(place):
        return [place]
    if place is not None:
        folder = place
    elif given == STDIO and endings is None:
        return [STDIO]
    elif is_table(given):
        folder = given.with_name(f"{given.stem}_{tag}")
    elif is_collection(given):
        whole = Path(os.path.abspath(given))
        folder = whole.parent / f"{whole.name}_{tag}"
    else:
        folder = given.parent
        name = f"{name}_{tag}"
    if is_table(given) and (Path(name).anchor or ".." in Path(name).parts):
        raise ConfigError(f"{given}: the id {name} would be written outside {folder}")
    return [folder / f"{name}{ending}" for ending in endings or [output_suffix(recording.source)]]


def _folders(recording: Recording) -> tuple[Path, ...]:
    if is_table(recording.given) or not is_collection(recording.given):
        return ()
    return tuple(recording.given / parent for parent in reversed(Path(recording.key).parents))


def _without_earlier_results(jobs: Sequence[Job]) -> list[Job]:
    """A resumed `enhance . -o cleaned` or `enhance *.wav` finds its own results among its inputs; leave those out."""
    makers = {file_identity(output, sys.stdout): job for job in jobs for output in job.outputs}
    return [
        job for job in jobs if not isinstance(job.source, Path) or makers.get(file_identity(job.source), job) is job
    ]


def _described_outputs(jobs: Iterable[Job], removed: Path | None) -> Iterator[tuple[Path, str]]:
    for job in jobs:
        origins = [str(job.source)] * len(job.outputs)
        if removed is not None:
            origins[-1] = f"what is removed from {job.source}"
        yield from zip(job.outputs, origins, strict=True)
