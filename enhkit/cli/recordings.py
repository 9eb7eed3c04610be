"""The recordings that a command's arguments name: `IN...`, and the further inputs of `--with`."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from enhkit.audio import STDIO, Archived, Command, Joined, Source, find_audio, read_scp
from enhkit.errors import ConfigError

Origin = Path | Command | Archived | Joined
MOST_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Recording:
    """One recording, found through the argument `given`. `key` is its id in a table, or its path without a suffix."""

    source: Origin
    key: str
    given: Path

    @property
    def pairing_key(self) -> str:
        """The same however an accent is stored: macOS and other systems differ in that."""
        return unicodedata.normalize("NFC", self.key)


def files_of(source: Source) -> list[Path]:
    """The files that reading `source` opens; `-` is stdin."""
    if isinstance(source, Joined):
        return [file for part in source.parts for file in files_of(part)]
    if isinstance(source, Archived):
        return [source.path]
    return [Path(source)] if isinstance(source, str | Path) else []


def is_table(path: Path) -> bool:
    return path.suffix.lower() == ".scp" and not path.is_dir()


def is_collection(path: Path) -> bool:
    """Whether `path` is a folder or a table, and not one recording."""
    return path != STDIO and (path.is_dir() or is_table(path))


def find_recordings(path: Path, allow_pipes: bool) -> list[Recording]:
    """The recordings in a folder or a table, or the one that `path` is."""
    if not is_collection(path):
        return [Recording(path, "stdin" if path == STDIO else path.stem, path)]
    if is_table(path):
        found = [Recording(source, key, path) for key, source in read_scp(path, allow_pipes).items()]
    else:
        found = [Recording(file, file.relative_to(path).with_suffix("").as_posix(), path) for file in find_audio(path)]
    if not found:
        raise ConfigError(f"{path} holds no recordings")
    return found


def pair_input(name: str, path: Path, recordings: Sequence[Recording], allow_pipes: bool) -> list[Origin]:
    """For each of `recordings`, its input `name`: the file `path`, or the recording in `path` that has its key."""
    option = f"--with {name}={path}"
    if path != STDIO and not path.exists():
        raise ConfigError(f"{option}: there is no such file or folder")
    if not is_collection(path):
        if (path == STDIO or path.is_fifo()) and len(recordings) > 1:
            raise ConfigError(f"{option}: a pipe can be read only once, and there are {len(recordings)} recordings")
        return [path] * len(recordings)

    candidates: dict[str, list[Origin]] = defaultdict(list)
    for found in find_recordings(path, allow_pipes):
        candidates[found.pairing_key].append(found.source)
    missing = [recording.key for recording in recordings if recording.pairing_key not in candidates]
    if missing:
        shown = ", ".join(missing[:MOST_NAMES_SHOWN])
        more = f" and {len(missing) - MOST_NAMES_SHOWN} more" if len(missing) > MOST_NAMES_SHOWN else ""
        raise ConfigError(f"{option}: recordings are paired by name, and it has none for {shown}{more}")
    for recording in recordings:
        first, *others = candidates[recording.pairing_key]
        if others:
            raise ConfigError(f"{option}: both {first} and {others[0]} have the name of {recording.source}")
    return [candidates[recording.pairing_key][0] for recording in recordings]
