"""Where audio comes from besides a plain file: stdin, a named pipe, a shell command, a Kaldi archive."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol, runtime_checkable

from enhkit.errors import InputError

#: Stdin when read, stdout when written.
STDIO = Path("-")
#: A RIFF file starts with its name and the size of the rest.
_HEADER_BYTES = 8
_COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class Command:
    """A `wav.scp` entry that ends in `|`: a shell command that writes an audio file to its stdout.

    Args:
        line: The command, without the `|`.
    """

    line: str

    def __str__(self) -> str:
        return f"{self.line} |"

    def copy_to(self, file: BinaryIO) -> None:
        """Run the command.

        Args:
            file: Gets its stdout.

        Raises:
            InputError: The command failed.
        """
        done = subprocess.run(self.line, shell=True, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"{self}: the command failed with status {done.returncode}. {said}".strip())


@dataclass(frozen=True)
class Archived:
    """A `wav.scp` entry such as `data.ark:42`: a WAV file, or ESPnet's `AUDIO` record, at a byte offset.

    Args:
        path: The archive.
        offset: Where the record starts, in bytes.
    """

    path: Path
    offset: int

    def __str__(self) -> str:
        return f"{self.path}:{self.offset}"

    def copy_to(self, file: BinaryIO) -> None:
        """Copy the record's audio file out of the archive.

        Args:
            file: Open for writing bytes.

        Raises:
            InputError: There is no audio at the offset.
        """
        # kaldiio is not used here, because it unpickles a record that asks for it.
        with self.path.open("rb") as archive:
            archive.seek(self.offset)
            head = archive.read(_HEADER_BYTES)
            if head.startswith(b"RIFF"):
                size = _HEADER_BYTES + int.from_bytes(head[4:], "little")
                archive.seek(self.offset)
            elif head.startswith(b"AUDIO") and len(head) == _HEADER_BYTES:
                archive.seek(self.offset + len(b"AUDIO"))
                (width,) = archive.read(1)  # The number of bytes in which the size follows.
                size = int.from_bytes(archive.read(width), "little")
            else:
                raise InputError(f"{self}: the archive holds no audio at this offset")
            while size and (piece := archive.read(min(size, _COPY_BYTES))):
                size -= file.write(piece)


@runtime_checkable
class Copyable(Protocol):
    """Any other source that can write itself out as an audio file, such as `Joined`."""

    def copy_to(self, file: BinaryIO) -> None: ...


#: Anything that audio can be read from.
Source = str | Path | Command | Archived | Copyable


def source_name(source: Source) -> str:
    return "stdin" if str(source) == str(STDIO) else str(source)


def source_status(source: Source) -> os.stat_result | None:
    """The status of the file that holds the source, also behind a redirected stdin. `None` for a pipe or command."""
    if not isinstance(source, str | Path | Archived):
        return None
    path = source.path if isinstance(source, Archived) else Path(source)
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIO else path.stat()
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


@contextmanager
def local_file(source: Source) -> Iterator[Path]:
    """A file with the source's bytes. What cannot seek goes to a temporary file first: an MP4's index comes last."""
    if isinstance(source, str | Path):
        source = Path(source)
        if source != STDIO and not source.is_fifo():
            yield source
            return
    with tempfile.TemporaryDirectory(prefix="enhkit-") as folder:
        path = Path(folder, "input")
        with path.open("wb") as file:
            if not isinstance(source, Path):
                source.copy_to(file)
            elif source == STDIO:
                shutil.copyfileobj(sys.stdin.buffer, file)
            else:
                with source.open("rb") as pipe:
                    shutil.copyfileobj(pipe, file)
        yield path
