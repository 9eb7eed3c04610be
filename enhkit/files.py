"""Writing files so that a crash never leaves half of one under its final name, and a private one stays private."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_OWNER_ONLY = 0o600
_EVERYONE = 0o666
#: In a file's mode, the group's permissions lie this many bits above those of others.
_GROUP_SHIFT = 3

_Limit = str | Path | os.stat_result | None
_inputs: ContextVar[tuple[_Limit, ...]] = ContextVar("inputs", default=())


@contextmanager
def derived_from(inputs: Iterable[_Limit]) -> Iterator[None]:
    """Within the block, `atomic_path` in this thread takes each of these files or folders as a further `like`."""
    token = _inputs.set((*_inputs.get(), *inputs))
    try:
        yield
    finally:
        _inputs.reset(token)


@contextmanager
def atomic_path(path: str | Path, like: _Limit = None) -> Iterator[Path]:
    """Write a file so that it appears whole or not at all.

    From its first byte, the file's permissions are no wider than those of the file that it replaces, or of `like`.

    Args:
        path: The file to write. Missing folders are made.
        like: The path or `os.stat` result of the file that it is made from.

    Yields:
        An empty file beside `path`. It is renamed to `path` if the block ends without an error, and removed otherwise.

    Examples:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "notes.txt")
        ...     with atomic_path(path) as partial:
        ...         _ = partial.write_text("done")
        ...     path.read_text()
        'done'
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    limits = [status for limit in (path, like, *_inputs.get()) if (status := _status(limit))]
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        mode = _create(partial, limits)
        yield partial
        if stat.S_IMODE(partial.stat().st_mode) != mode:  # Some libraries put a file of their own in its place.
            partial.chmod(mode)
        os.replace(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _status(limit: _Limit) -> os.stat_result | None:
    try:
        return os.stat(limit) if isinstance(limit, str | Path) else limit
    except OSError:
        return None


def _create(path: Path, limits: Sequence[os.stat_result]) -> int:
    """Make an empty file within `limits` and the umask, and give its mode."""
    path.touch(_allowed_mode(limits), exist_ok=False)
    created = path.stat()
    allowed = _allowed_mode(limits, created.st_gid)
    if created.st_mode & _EVERYONE & ~allowed:  # Made anew, since whoever has opened it could still read it.
        path.unlink()
        path.touch(allowed, exist_ok=False)
        created = path.stat()
    return stat.S_IMODE(created.st_mode)


def _allowed_mode(limits: Sequence[os.stat_result], group: int | None = None) -> int:
    """The widest mode within all `limits`, for a file that belongs to `group`."""
    mode = _EVERYONE
    for limit in limits:
        mode &= limit.st_mode
        if group not in (None, limit.st_gid):  # Other people are in this group: they get what everyone had.
            common = (limit.st_mode >> _GROUP_SHIFT) & limit.st_mode & stat.S_IRWXO
            mode &= (common << _GROUP_SHIFT) | common
    return mode | _OWNER_ONLY
