"""What a teacher made of the training speech, stored so that the teacher runs once and not in every step."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import is_zipfile

import numpy as np

from enhkit import ConfigError, atomic_path
from enhkit.data import AudioPool


class Lessons:
    """A teacher's voice vectors for equal, consecutive parts of each clip, at each of several speeds.

    Args:
        path: A file that `write_lessons` wrote.
        pool: The same clips as then.
    """

    def __init__(self, path: Path, pool: AudioPool) -> None:
        if not is_zipfile(path):
            raise ConfigError(f"teacher: {path} is missing, or is not a file that egs/voices/teach.py wrote")
        with np.load(path) as stored:
            if not np.array_equal(stored["sizes"], pool.sizes):
                raise ConfigError(f"teacher: {path} is for other speech; run egs/voices/teach.py on these folders")
            self._vectors = stored["vectors"]
            self._counts = stored["counts"]
        self._ends = self._counts.cumsum().reshape(self._counts.shape)
        self._sizes = pool.sizes
        self.size = self._vectors.shape[1]

    def of_stretch(self, speed: int, clip: int, start: int, stop: int) -> np.ndarray:
        """The sum of the vectors, each times the samples of its part from `start` to `stop`. `speed` is an index."""
        count, end = self._counts[speed, clip], self._ends[speed, clip]
        edges = np.linspace(0, self._sizes[clip], count + 1, dtype=np.float32)
        return np.diff(edges.clip(start, stop)) @ self._vectors[end - count : end]


def write_lessons(path: Path, pool: AudioPool, vectors: Sequence[Sequence[np.ndarray]]) -> None:
    """Store `vectors[speed][clip]`, each `(parts, size)`."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            sizes=pool.sizes,
            counts=[[len(parts) for parts in clips] for clips in vectors],
            vectors=np.concatenate([parts for clips in vectors for parts in clips]).astype(np.float16),
        )
