"""Folders of audio, decoded once to disk so that any stretch of any file can be read at once."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from enhkit.audio import find_audio, read_audio
from enhkit.errors import ConfigError, InputError
from enhkit.files import atomic_path

_FULL_SCALE = 32767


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
    return np.rint(channel / np.abs(channel).max() * _FULL_SCALE).astype(np.int16)


def _cached(files: Sequence[Path], rate: int) -> tuple[Path, np.ndarray]:
    """A file of all the samples, end to end, and each file's length."""
    stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    samples = cache_folder() / f"{hashlib.sha256(ascii((rate, stamps)).encode()).hexdigest()[:32]}.pcm"
    index = samples.with_suffix(".npy")
    if not (samples.is_file() and index.is_file()):
        sizes, problems, threads = [], [], min(os.cpu_count() or 1, 16)
        with atomic_path(samples) as partial, partial.open("wb") as sink, ThreadPoolExecutor(threads) as workers:
            console, starts = Console(stderr=True), range(0, len(files), 4 * threads)
            for start in track(
                starts, "Decoding audio", console=console, transient=True, disable=not console.is_terminal
            ):
                for result in workers.map(lambda path: _decode(path, rate), files[start : start + 4 * threads]):
                    if isinstance(result, InputError):
                        problems.append(str(result))
                    else:
                        sink.write(result.tobytes())
                        sizes.append(len(result))
            if problems:
                raise ConfigError("\n  ".join([f"{len(problems)} audio file(s) cannot be used:", *problems]))
        with atomic_path(index) as partial, partial.open("wb") as sink:
            np.save(sink, np.array(sizes, np.int64))
    return samples, np.load(index)


class AudioPool:
    """One-channel clips at `rate`, each with its peak at 1, from folders searched recursively or from lists of files.

    `groups[i]` numbers clip i's first subfolder, which for speech is its speaker; a loose file is a group of its own.
    """

    def __init__(self, sources: Path | Sequence[Path | Sequence[Path]], rate: int) -> None:
        self.files: list[Path] = []
        self._stores: list[Path] = []
        self._maps: dict[int, np.ndarray] = {}
        rows: list[tuple[int, int, int, int]] = []
        groups: dict[Path, int] = {}
        for source in [sources] if isinstance(sources, Path) else sources:
            if isinstance(source, Path) and not source.is_dir():
                raise ConfigError(f"{source} is not a folder")
            files = find_audio(source) if isinstance(source, Path) else list(source)
            if not files:
                raise ConfigError(f"there are no audio files in {source}")
            store, sizes = _cached(files, rate)
            if silent := [str(path) for path, size in zip(files, sizes, strict=True) if not size]:
                if len(silent) == len(files):
                    raise ConfigError(f"all the audio in {files[0].parent} is silent")
                warnings.warn(f"left out because they are silent: {', '.join(silent)}", stacklevel=2)
            for path, end, size in zip(files, sizes.cumsum(), sizes, strict=True):
                group = source / path.relative_to(source).parts[0] if isinstance(source, Path) else path.parent
                if size:
                    rows.append((len(self._stores), end - size, size, groups.setdefault(group, len(groups))))
                    self.files.append(path)
            self._stores.append(store)
        if not rows:
            raise ConfigError("the list of audio folders is empty")
        self._store, self._starts, self.sizes, self.groups = np.array(rows).T

    def __len__(self) -> int:
        return len(self.files)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_maps": {}}

    def read(self, index: int, start: int = 0, stop: int | None = None) -> np.ndarray:
        store, first = self._store[index], self._starts[index]
        if store not in self._maps:
            self._maps[store] = np.asarray(np.memmap(self._stores[store], np.int16, "r"))
        return self._maps[store][first : first + self.sizes[index]][start:stop] * np.float32(1 / _FULL_SCALE)

    def stretch(self, index: int, size: int, rng: np.random.Generator) -> np.ndarray:
        """`size` samples from a random place that is not silent, or the whole clip if it is shorter."""
        spare = max(self.sizes[index] - size, 0)
        for start in rng.integers(spare + 1, size=8):
            samples = self.read(index, start, start + size)
            if samples.max() > 0.01 or not spare:
                return samples
        start = np.clip(np.abs(self.read(index)).argmax() - size // 2, 0, spare)
        return self.read(index, start, start + size)


class Picker:
    """Draws a pool's clips: a group by its duration raised to `balance`, then a clip by its own raised to `within`.

    An exponent of 1 makes every second equally likely; 0 makes every group, or every clip of a group, so.
    """

    def __init__(self, pool: AudioPool, balance: float = 1.0, within: float = 1.0) -> None:
        self.pool = pool
        order = np.argsort(pool.groups, kind="stable")
        self._clips = np.split(order, np.bincount(pool.groups).cumsum()[:-1])
        self._clip_edges = [np.cumsum(pool.sizes[clips] ** float(within)) for clips in self._clips]
        self._weights = np.bincount(pool.groups, pool.sizes) ** balance

    @property
    def num_groups(self) -> int:
        return len(self._clips)

    def groups(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` groups, all different if there are enough."""
        order = np.argsort(rng.exponential(size=self.num_groups) / self._weights)  # A race: the likelier win.
        return np.resize(order, count)

    def clip(self, group: int, rng: np.random.Generator) -> int:
        edges = self._clip_edges[group]
        return int(self._clips[group][np.searchsorted(edges, rng.uniform(0, edges[-1]))])

    def any_clip(self, rng: np.random.Generator) -> int:
        return self.clip(self.groups(1, rng)[0], rng)
