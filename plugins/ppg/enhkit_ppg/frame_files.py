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


@contextmanager
def npy_writer(path: Path, size: int) -> Iterator[Callable[[np.ndarray], object]]:
    """Yield a function that appends frames. NumPy leaves room in the header for their count to grow."""
    header = {"descr": _FLOAT, "fortran_order": False, "shape": (0, size)}
    with atomic_path(path) as partial, partial.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        start = file.tell()
        yield lambda frames: file.write(frames.astype(_FLOAT, copy=False).tobytes())
        count = (file.tell() - start) // (4 * size)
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
        with self.path.open("rb") as file:
            file.seek(self._start)
            while content := file.read(4 * self.size * (frames or _BLOCK_VALUES // self.size + 1)):
                yield np.frombuffer(content, _FLOAT).reshape(-1, self.size)


def write_archive(path: Path, files: Mapping[str, Path]) -> None:
    """Copy `.npy` files, by id, into a binary Kaldi archive with a `.scp` index beside it."""
    index = []
    with atomic_path(path) as partial, partial.open("wb") as archive:
        for key in sorted(files):
            frames = FrameFile(files[key])
            archive.write(f"{key} ".encode())
            index.append(f"{key} {path.absolute()}:{archive.tell()}\n")
            archive.write(b"\0BFM " + struct.pack("<bibi", 4, frames.count, 4, frames.size if frames.count else 0))
            archive.writelines(block.tobytes() for block in frames.blocks())
    with atomic_path(path.with_suffix(".scp")) as partial:
        partial.write_bytes("".join(index).encode())
