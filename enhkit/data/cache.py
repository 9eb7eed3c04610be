"""The cache of decoded corpora: for each corpus, one file of samples and an index.

Both are named `CORPUS-VERSION`: a hash of where the corpus lies, and one of its files' sizes and times.
One process builds, under `CORPUS.lock`. A reader holds a shared lock on the samples, which keeps them from removal.
"""

import hashlib
import os
import re
import sys
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from filelock import FileLock, Timeout

from enhkit.audio import read_audio
from enhkit.console import ProgressBar, say
from enhkit.errors import ConfigError, InputError

if sys.platform != "win32":
    import fcntl

FULL_SCALE = 32767
SAMPLE_BYTES = 2
MAX_THREADS = 16
OWN_NAME = re.compile(r"[0-9a-f]{24}-[0-9a-f]{24}\.(pcm|npz|partial)")


def cache_folder() -> Path:
    """`ENHKIT_CACHE`, or `enhkit` in the user's cache folder. Deleting it loses nothing."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("ENHKIT_CACHE") or home / "enhkit")


def _decode(path: Path, rate: int) -> np.ndarray | InputError:
    """The loudest channel at full scale in 16 bits; empty if the file is silent."""
    try:
        samples = read_audio(path, rate)[0]
    except InputError as error:
        return error
    if not samples.any():
        return np.zeros(0, np.int16)
    channel = samples[:, np.square(samples).sum(0).argmax()]
    return np.rint(channel / np.abs(channel).max() * FULL_SCALE).astype(np.int16)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _stamp(path: Path) -> str:
    """A hash that changes when the file does."""
    try:
        status = path.stat()
    except OSError:  # Decoding names the cause, together with all other faults.
        return _digest(str(path))
    return _digest((str(path.resolve()), status.st_size, status.st_mtime_ns))


class _Index(NamedTuple):
    """Each file's stamp and number of samples, the time of the samples' file, and a path that the corpus has."""

    stamps: np.ndarray
    sizes: np.ndarray
    modified: np.ndarray
    origin: np.ndarray


def _read_index(samples: Path) -> _Index | None:
    """`None` if the copy is incomplete, or has changed since it was written."""
    try:
        with samples.with_suffix(".npz").open("rb") as file, np.load(file) as arrays:
            index = _Index(**arrays)
        status = samples.stat()
    except Exception:  # A damaged archive fails in many ways.
        return None
    is_whole = status.st_size == SAMPLE_BYTES * index.sizes.sum()
    return index if is_whole and status.st_mtime_ns == index.modified else None


class Store:
    """The samples of a corpus's files, end to end in 16 bits, and each file's length in `sizes`.

    While it lives, no process removes them.
    """

    def __init__(self, path: Path, sizes: np.ndarray) -> None:
        self.path = path
        self.sizes = sizes
        self._samples: np.ndarray | None = None
        self._hold()

    @classmethod
    def open(cls, files: Sequence[Path], rate: int, folder: Path | None = None) -> Self:
        """The cached copy of `files`, built first if need be. They are the content of `folder`, if that is given."""
        origin = Path(os.path.realpath(folder or files[0]))  # `Path.resolve` fails on a link to itself.
        corpus = _digest((rate, str(origin) if folder else [os.path.realpath(path) for path in files]))
        stamps = [_stamp(path) for path in files]
        samples = cache_folder() / f"{corpus}-{_digest(stamps)}.pcm"
        try:
            store = cls._existing(samples)
            if store is None:
                samples.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # A corpus may be private.
                _tidy("*", keep=None)
                with _wait_for_lock(corpus, origin):
                    if not (store := cls._existing(samples)):
                        store = cls(samples, _build(samples, files, stamps, rate, origin))
        except OSError as error:
            advice = "set ENHKIT_CACHE to another folder"
            raise ConfigError(f"cannot write the cache in {samples.parent}: {error.strerror}; {advice}") from None
        _tidy(corpus, keep=samples)
        return store

    @classmethod
    def _existing(cls, samples: Path) -> Self | None:
        index = _read_index(samples)
        try:
            return None if index is None else cls(samples, index.sizes)
        except FileNotFoundError:
            return None

    def _hold(self) -> None:
        """Open the samples with a shared lock, which keeps other processes from removing them."""
        self._descriptor = os.open(self.path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        if sys.platform != "win32":  # There, an open file cannot be removed anyway.
            with suppress(OSError):  # On a disk without locks, removal fails too.
                fcntl.flock(self._descriptor, fcntl.LOCK_SH)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path, self.sizes)

    @property
    def samples(self) -> np.ndarray:
        if self._samples is None:
            with open(self._descriptor, "rb", closefd=False) as file:
                self._samples = np.asarray(np.memmap(file, np.int16, "r"))
        return self._samples


def _lock(corpus: str) -> FileLock:
    return FileLock(cache_folder() / f"{corpus}.lock")


def _wait_for_lock(corpus: str, origin: Path) -> AbstractContextManager[object]:
    try:
        return _lock(corpus).acquire(timeout=1)
    except Timeout:
        say(f"waiting for another process to decode {origin}")
        return _lock(corpus).acquire()


def _build(samples: Path, files: Sequence[Path], stamps: list[str], rate: int, origin: Path) -> np.ndarray:
    """Write the samples and then their index, and return each file's length."""
    partial = samples.with_suffix(".partial")
    try:
        with partial.open("wb") as sink:
            sizes = _write_samples(sink, files, stamps, rate, _earlier_clips(samples))
            sink.flush()
            os.fsync(sink.fileno())
        partial.replace(samples)
    finally:
        partial.unlink(missing_ok=True)
    index = _Index(np.array(stamps, "S"), sizes, np.array(samples.stat().st_mtime_ns), np.array(str(origin)))
    np.savez(samples.with_suffix(".npz"), **index._asdict())
    return sizes


def _earlier_clips(samples: Path) -> dict[str, np.ndarray]:
    """The clips of an intact earlier version of the same corpus, by stamp."""
    for path in samples.parent.glob(f"{_corpus_of(samples)}-*.pcm"):
        if (index := _read_index(path)) and index.sizes.any():
            clips = np.split(np.asarray(np.memmap(path, np.int16, "r")), index.sizes.cumsum()[:-1])
            return dict(zip(index.stamps.astype(str).tolist(), clips, strict=True))
    return {}


def _write_samples(
    sink: BinaryIO, files: Sequence[Path], stamps: list[str], rate: int, known: dict[str, np.ndarray]
) -> np.ndarray:
    """Only files that are not `known` are decoded."""

    def clip(place: int) -> np.ndarray | InputError:
        return known[stamps[place]] if stamps[place] in known else _decode(files[place], rate)

    sizes = []
    problems = []
    threads = min(os.cpu_count() or 1, MAX_THREADS)
    at_once = 4 * threads
    with ThreadPoolExecutor(threads) as workers, ProgressBar(len(files), "Decoding audio") as bar:
        for first in range(0, len(files), at_once):
            for result in workers.map(clip, range(first, min(first + at_once, len(files)))):
                if isinstance(result, InputError):
                    problems.append(str(result))
                else:
                    sink.write(result.tobytes())
                    sizes.append(len(result))
                bar.advance()
    if problems:
        raise ConfigError("\n  ".join([f"{len(problems)} audio file(s) cannot be used:", *problems]))
    return np.array(sizes, np.int64)


def _corpus_of(path: Path) -> str:
    return path.name.partition("-")[0]


def _versions(corpus: str) -> Iterator[Path]:
    """The cache's own files that belong to `corpus`, which may be `*`."""
    return (path for path in cache_folder().glob(f"{corpus}-*") if OWN_NAME.fullmatch(path.name))


def _tidy(corpus: str, keep: Path | None) -> None:
    """Remove what nobody builds or reads: partial files, and each copy of `corpus` but `keep`.

    Without `keep`, a copy stays if it is intact, its corpus still exists, and no later copy does.
    """
    for path in list(_versions(corpus)):
        samples = path.with_suffix(".pcm")
        if samples == keep:
            continue
        with suppress(OSError), _lock(_corpus_of(path)).acquire(timeout=0):  # A Timeout is an OSError.
            if path.suffix == ".partial" or not samples.exists():
                path.unlink()
            elif path == samples and (keep is not None or _is_stale(samples)):
                _remove_unless_read(samples)


def _is_stale(samples: Path) -> bool:
    index = _read_index(samples)
    if index is None or not os.path.exists(str(index.origin)):
        return True
    return any(
        path.stat().st_mtime_ns > index.modified for path in _versions(_corpus_of(samples)) if path.suffix == ".pcm"
    )


def _remove_unless_read(samples: Path) -> None:
    """Raises `OSError` while a `Store` holds it."""
    if sys.platform == "win32":
        samples.unlink()
    else:
        with samples.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            samples.unlink()
    samples.with_suffix(".npz").unlink(missing_ok=True)
