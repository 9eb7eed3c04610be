"""Arrays that wait for a second pass, in bounded memory."""

import tempfile
from collections.abc import Iterator

import numpy as np

#: Beyond this many bytes, the arrays go to a file.
IN_MEMORY = 16 << 20


class Spool:
    """Keeps arrays in order: in memory up to 16 MB, and beyond that in a nameless temporary file.

    Put them all, and then iterate over the spool to read them.

    Examples:
        >>> spool = Spool()
        >>> spool.put(np.ones(2))
        >>> [array.tolist() for array in spool]
        [[1.0, 1.0]]
        >>> spool.close()
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY, prefix="enhkit-")  # noqa: SIM115 (see `close`)
        self._layouts: list[tuple[tuple[int, ...], np.dtype]] = []

    def put(self, array: np.ndarray) -> None:
        """Keep a copy of an array.

        Args:
            array: Of any shape and numeric type.
        """
        self._file.write(array.tobytes())
        self._layouts.append((array.shape, array.dtype))

    def __iter__(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        for shape, dtype in self._layouts:
            array = np.empty(shape, dtype)
            self._file.readinto(array.reshape(-1).view(np.uint8).data)
            yield array

    def close(self) -> None:
        """Free the memory or the file."""
        self._file.close()
