"""Folders of audio, decoded once to disk so that any stretch of any file can be read at once."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from enhkit.audio import find_audio
from enhkit.data.cache import FULL_SCALE, Store
from enhkit.errors import ConfigError

#: A stretch whose peak is below this, in a clip whose peak is 1, counts as silent.
SILENT_PEAK = 0.01
#: How many random places `stretch` tries before it takes the one around the clip's peak.
ATTEMPTS = 8


class AudioPool:
    """Audio files as one-channel clips with their peaks at 1, decoded once into a cache on disk.

    Of a file with several channels, the loudest is taken. Silent files are left out, with a warning.

    Args:
        sources: A folder, which is searched recursively; or a list of folders and of lists of files.
        rate: The sample rate of the clips in Hz.

    Attributes:
        files: Each clip's file.
        sizes: Each clip's length in samples.
        groups: The number of each clip's first subfolder, which for speech is its speaker. A loose file is a group of
            its own.

    Raises:
        ConfigError: A folder is missing or empty, or a file cannot be read.
    """

    def __init__(self, sources: str | Path | Sequence[str | Path | Sequence[Path]], rate: int) -> None:
        self.files: list[Path] = []
        self._stores: list[Store] = []
        rows: list[tuple[int, int, int, int]] = []
        groups: dict[Path, int] = {}
        for given in [sources] if isinstance(sources, str | Path) else sources:
            source = Path(given) if isinstance(given, str) else given
            if isinstance(source, Path) and not source.is_dir():
                raise ConfigError(f"{source} is not a folder")
            files = find_audio(source) if isinstance(source, Path) else list(source)
            if not files:
                raise ConfigError(f"there are no audio files in {source}")
            store = Store.open(files, rate, source if isinstance(source, Path) else None)
            sizes = store.sizes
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

    def read(self, index: int, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Read a clip, or a part of it.

        Args:
            index: The clip.
            start: The first sample.
            stop: The sample after the last; by default the clip's end.

        Returns:
            Float32 `(samples,)`.
        """
        return self._samples(index)[start:stop] * np.float32(1 / FULL_SCALE)

    def stretch(
        self, index: int, size: int, rng: np.random.Generator, first: int = 0, last: int | None = None
    ) -> np.ndarray:
        """Read from a random place in a clip that is not silent.

        Args:
            index: The clip.
            size: The number of samples wanted.
            rng: Chooses the place.
            first: The first sample that may be used.
            last: The sample after the last that may be used; by default the clip's end.

        Returns:
            Float32 `(size,)`, or all that may be used if that is less.
        """
        return self.read(index, *self.place(index, size, rng, first, last))

    def place(
        self, index: int, size: int, rng: np.random.Generator, first: int = 0, last: int | None = None
    ) -> tuple[int, int]:
        """Choose where `stretch` would read, for those who need to know the place.

        Args:
            index: The clip.
            size: The number of samples wanted.
            rng: Chooses the place.
            first: The first sample that may be used.
            last: The sample after the last that may be used; by default the clip's end.

        Returns:
            The stretch's first sample, and the sample after its last.
        """
        available = (self.sizes[index] if last is None else last) - first
        size = min(size, available)
        spare = available - size
        for start in first + rng.integers(spare + 1, size=ATTEMPTS):
            if not spare or self._samples(index)[start : start + size].max() > SILENT_PEAK * FULL_SCALE:
                return start, start + size
        peak = np.abs(self.read(index, first, last)).argmax()
        start = first + np.clip(peak - size // 2, 0, spare)
        return start, start + size

    def _samples(self, index: int) -> np.ndarray:
        first = self._starts[index]
        return self._stores[self._store[index]].samples[first : first + self.sizes[index]]


class Picker:
    """Draws a pool's clips at random: first a group, such as a speaker, and then a clip of that group.

    Args:
        pool: The clips.
        balance: A group is drawn by its duration to this power: 1 makes seconds equally likely, and 0 groups.
        within: The same power for the clips of a group.
    """

    def __init__(self, pool: AudioPool, balance: float = 1.0, within: float = 1.0) -> None:
        self.pool = pool
        order = np.argsort(pool.groups, kind="stable")
        self._clips = np.split(order, np.bincount(pool.groups).cumsum()[:-1])
        self._clip_edges = [np.cumsum(pool.sizes[clips] ** float(within)) for clips in self._clips]
        self._weights = np.bincount(pool.groups, pool.sizes) ** balance

    @property
    def num_groups(self) -> int:
        """The number of groups in the pool."""
        return len(self._clips)

    def groups(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw groups, all different if there are enough.

        Args:
            count: How many.
            rng: The item's generator.

        Returns:
            Their numbers, `(count,)`.
        """
        # Sorting exponential variates over the weights is weighted sampling without replacement.
        order = np.argsort(rng.exponential(size=self.num_groups) / self._weights)
        return np.resize(order, count)

    def clips(self, group: int) -> np.ndarray:
        """List the clips of a group.

        Args:
            group: The group's number.

        Returns:
            Their indices in the pool.
        """
        return self._clips[group]

    def clip(self, group: int, rng: np.random.Generator) -> int:
        """Draw a clip of a group.

        Args:
            group: The group's number.
            rng: The item's generator.

        Returns:
            Its index in the pool.
        """
        edges = self._clip_edges[group]
        return int(self._clips[group][np.searchsorted(edges, rng.uniform(0, edges[-1]))])

    def any_clip(self, rng: np.random.Generator) -> int:
        """Draw a group, and then one of its clips.

        Args:
            rng: The item's generator.

        Returns:
            The clip's index in the pool.
        """
        return self.clip(self.groups(1, rng)[0], rng)
