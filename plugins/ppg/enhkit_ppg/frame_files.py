"""Matrices of `(frames, size)` on disk, written and read a block at a time: `.npy` files and Kaldi archives."""

import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from enhkit import atomic_path

_BLOCK_VALUES = 1 << 18
_FLOAT = "<f4"
_FLOAT_BYTES = 4
_INTEGER_BYTES = 4


@contextmanager
def npy_writer(path: Path, size: int) -> Iterator[Callable[[np.ndarray], object]]:
    """Yield a function that appends frames. NumPy leaves room in the header for their count to grow."""
    header = {"descr": _FLOAT, "fortran_order": False, "shape": (0, size)}
    with atomic_path(path) as partial, partial.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        start = file.tell()
        yield lambda frames: file.write(frames.astype(_FLOAT, copy=False).tobytes())
        count = (file.tell() - start) // (_FLOAT_BYTES * size)
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (count, size)})


class FrameFile:
    """A file that `npy_writer` wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            npy.read_magic(file)
            self.count, self.size = npy.read_array_header_1_0(file)[0]
            self._start = file.tell()

    def blocks(self, frames: int | None = None) -> Iterator[np.ndarray]:
        """The matrix in blocks of `frames` rows; by default, of about a megabyte."""
        frames = frames or _BLOCK_VALUES // self.size + 1
        with self.path.open("rb") as file:
            file.seek(self._start)
            while content := file.read(_FLOAT_BYTES * self.size * frames):
                yield np.frombuffer(content, _FLOAT).reshape(-1, self.size)


def _matrix_header(rows: int, columns: int) -> bytes:
    """Kaldi's mark of a binary float matrix, and its shape. Each integer follows its own size in bytes."""
    if not rows:
        columns = 0  # Kaldi's empty matrix is 0 x 0.
    return b"\0BFM " + struct.pack("<bibi", _INTEGER_BYTES, rows, _INTEGER_BYTES, columns)


def write_archive(path: Path, files: Mapping[str, Path]) -> None:
    """Copy `.npy` files, by id, into a binary Kaldi archive with a `.scp` index beside it."""
    index = []
    with atomic_path(path) as partial, partial.open("wb") as archive:
        for key in sorted(files):
            frames = FrameFile(files[key])
            archive.write(f"{key} ".encode())
            index.append(f"{key} {path.absolute()}:{archive.tell()}\n")
            archive.write(_matrix_header(frames.count, frames.size))
            archive.writelines(block.tobytes() for block in frames.blocks())
    with atomic_path(path.with_suffix(".scp")) as partial:
        partial.write_bytes("".join(index).encode())
