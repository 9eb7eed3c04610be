"""From `IN... -o OUT` to a list of jobs, checked before anything is written."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from enhkit.audio import AUDIO_SUFFIXES, STDIO, WRITABLE_SUFFIXES, Archived, Command, find_audio, read_scp
from enhkit.errors import ConfigError

Item = TypeVar("Item")
Origin = Path | Command | Archived


@dataclass(frozen=True)
class Job:
    """One recording and the files to make from it. `key` is its id in a `wav.scp`, or its path without a suffix."""

    source: Origin
    outputs: tuple[Path, ...]
    key: str

    @property
    def output(self) -> Path:
        return self.outputs[0]


def plan_jobs(
    inputs: Sequence[Path],
    output: Path | None,
    endings: Sequence[str] | None = None,
    *,
    shard: str | None = None,
    allow_pipes: bool = False,
    tag: str = "enhanced",
) -> list[Job]:
    """A job for each recording in the files, folders and `wav.scp` tables of `inputs`.

    Without `endings` a job has one audio output, in its input's format where that can be written, and `output` may be
    a file. With them, such as `[".npy"]` or `["_s1.wav", "_s2.wav"]`, it has `<output>/<key><ending>` for each.
    Without `output`, results go beside each input, with `_<tag>` added to its name.
    """
    if output is not None and (output == STDIO or (output.suffix.lower() in AUDIO_SUFFIXES and not output.is_dir())):
        jobs = [_plan_file(inputs, output, endings)]
    else:
        jobs = [job for path in inputs for job in _plan_input(path, output, endings, allow_pipes, tag)]
    jobs = list(dict.fromkeys(jobs))
    _check_outputs(jobs)
    return take_shard(jobs, shard)


def take_shard(items: Sequence[Item], shard: str | None) -> list[Item]:
    """Every Nth item from the Kth on, for `shard="K/N"`. The N shards hold each item once."""
    if shard is None:
        return list(items)
    parts = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise ConfigError(f"--shard takes K/N with K from 1 to N, such as 1/4, not {shard}")
    return list(items[int(parts[1]) - 1 :: int(parts[2])])


def _is_table(path: Path) -> bool:
    return path.suffix.lower() == ".scp" and not path.is_dir()


def _plan_file(inputs: Sequence[Path], output: Path, endings: Sequence[str] | None) -> Job:
    if endings is not None:
        raise ConfigError(f"-o {output}: this command writes into a folder; give the folder's name")
    if len(inputs) > 1 or inputs[0].is_dir() or _is_table(inputs[0]):
        raise ConfigError(f"-o {output} is one file, which needs one file as input; for more, give a folder")
    if output != STDIO and output.suffix.lower() not in WRITABLE_SUFFIXES:
        raise ConfigError(f"-o {output}: cannot write this format; use .wav, .flac, .mp3, .m4a, .ogg or .opus")
    return Job(inputs[0], (output,), inputs[0].stem)


def _plan_input(
    path: Path, folder: Path | None, endings: Sequence[str] | None, allow_pipes: bool, tag: str
) -> Iterator[Job]:
    sources: list[tuple[str, Origin]]
    if path.is_dir():
        sources = [(found.relative_to(path).with_suffix("").as_posix(), found) for found in find_audio(path)]
        whole = Path(os.path.abspath(path))
        folder = folder or whole.parent / f"{whole.name}_{tag}"
    elif _is_table(path):
        sources = list(read_scp(path, allow_pipes).items())
        folder = folder or path.with_name(f"{path.stem}_{tag}")
        for key, _ in sources:
            if Path(key).anchor or ".." in Path(key).parts:
                raise ConfigError(f"{path}: the id {key} would be written outside {folder}")
    elif path == STDIO and folder is None and endings is None:
        yield Job(path, (STDIO,), "stdin")
        return
    else:
        stem = "stdin" if path == STDIO else path.stem
        sources = [(stem if folder else f"{stem}_{tag}", path)]
        folder = folder or path.parent
    if not sources:
        raise ConfigError(f"{path} holds no recordings")
    for key, source in sources:
        kept = source.suffix if isinstance(source, Path) and source.suffix.lower() in WRITABLE_SUFFIXES else ".wav"
        yield Job(source, tuple(folder / f"{key}{ending}" for ending in endings or [kept]), key)


def _identity(path: Path) -> object:
    """Equal for two names of one file, whether it exists yet or not."""
    try:
        status = path.stat()
    except OSError:
        name = os.path.realpath(path)
        return name.casefold() if sys.platform in ("win32", "darwin") else name
    return status.st_dev, status.st_ino


def _check_outputs(jobs: Sequence[Job]) -> None:
    files = (job.source.path if isinstance(job.source, Archived) else job.source for job in jobs)
    inputs = {_identity(file): file for file in files if isinstance(file, Path)}
    makers: dict[object, Job] = {}
    for job in jobs:
        for output in job.outputs:
            if output == STDIO:
                if sys.stdout.isatty():
                    raise ConfigError("the audio would go to the terminal; pipe or redirect it, or name a file with -o")
                continue
            identity = _identity(output)
            if identity in inputs:
                raise ConfigError(f"the output {output} would replace the input {inputs[identity]}; choose another -o")
            if (other := makers.setdefault(identity, job)) is not job:
                raise ConfigError(
                    f"{other.source} and {job.source} would both be written to {output}; run them with different -o"
                )
    for folder in {output.parent for job in jobs for output in job.outputs}:
        existing = next((path for path in (folder, *folder.parents) if os.path.exists(path)), None)
        if existing is not None and not existing.is_dir():
            raise ConfigError(f"{existing} is a file, so {folder} cannot be the output folder")
