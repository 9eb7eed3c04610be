"""Checks that keep a command from destroying a file. They raise `ConfigError` before anything is written."""

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from enhkit.audio import STDIO
from enhkit.errors import ConfigError


def check_existing(outputs: Iterable[Path], overwrite: bool = False, skip_existing: bool = False) -> frozenset[Path]:
    """Apply `--overwrite | --skip-existing` to files whose names the command chose.

    Args:
        outputs: The files that will be written.
        overwrite: Whether existing ones may be replaced.
        skip_existing: Whether existing ones are to be left as they are.

    Returns:
        With `skip_existing`, the `outputs` that exist and must be left as they are; otherwise none.

    Raises:
        ConfigError: Some exist and neither flag is given, or both flags are.
    """
    if overwrite and skip_existing:
        raise ConfigError("give --overwrite or --skip-existing, not both")
    if overwrite:
        return frozenset()
    existing = [path for path in outputs if path != STDIO and os.path.lexists(path)]
    if existing and not skip_existing:
        if len(existing) == 1:
            found = f"{existing[0]} already exists"
            them = "it"
        else:
            found = f"{existing[0]} and {len(existing) - 1} more of the outputs already exist"
            them = "them"
        raise ConfigError(f"{found}; choose another -o, or give --overwrite to replace {them} or --skip-existing")
    return frozenset(existing)


def file_identity(path: Path, stream: TextIO | None = None) -> object:
    """A value that is equal for two names of one file, whether it exists yet or not.

    With `stream`, which is stdin or stdout, the path `-` stands for the file that the shell redirected it to.
    """
    if path == STDIO and stream is not None:
        try:
            status = os.fstat(stream.fileno())
        except OSError:
            return stream
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else stream
    try:
        status = path.stat()
    except OSError:
        name = os.path.realpath(path)
        return name.casefold() if sys.platform in ("win32", "darwin") else name
    return status.st_dev, status.st_ino


def check_outputs(inputs: Iterable[Path], outputs: Iterable[tuple[Path, str]]) -> None:
    """Refuse an output that is an input, is another output, or cannot be a file.

    Args:
        inputs: Every file that will be read; `-` is stdin.
        outputs: Every file that will be written, each with words for what it is made from; `-` is stdout.

    Raises:
        ConfigError: An output is refused.
    """
    read = {file_identity(path, sys.stdin): path for path in inputs}
    written: dict[object, str] = {}
    folders: set[Path] = set()
    for output, origin in outputs:
        name = "stdout" if output == STDIO else output
        identity = file_identity(output, sys.stdout)
        if identity in read:
            replaced = "on stdin" if read[identity] == STDIO else read[identity]
            raise ConfigError(f"the output {name} would replace the input {replaced}; write to another place")
        if identity in written:
            raise ConfigError(f"{written[identity]} and {origin} would both be written to {name}; keep them apart")
        written[identity] = origin
        if output == STDIO:
            if sys.stdout.isatty():
                raise ConfigError("the audio would go to the terminal; pipe or redirect it, or name a file with -o")
        elif os.path.isdir(output):
            raise ConfigError(f"{output} is a folder, so the output of that name cannot be written")
        else:
            folders.add(output.parent)
    for folder in folders:
        nearest = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), None)
        if nearest is not None and not os.path.isdir(nearest):
            raise ConfigError(f"{nearest} is a file, so {folder} cannot be the output folder")
