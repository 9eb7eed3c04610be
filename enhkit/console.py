"""Helpers for long jobs: the number of cores, and messages, warnings and a progress bar on stderr."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

REFRESHES_PER_SECOND = 4


def count_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def printable(text: str) -> str:
    """Make text safe for a terminal: control characters, as in a file's name, are escaped.

    Args:
        text: Any text.

    Returns:
        The same text on one line, with only printable characters.

    Examples:
        >>> print(printable("two" + chr(10) + "lines"))
        two\\nlines
    """
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(message: str) -> None:
    """Write one line to stderr, above the progress bar if one is shown.

    Args:
        message: The line, without its end. It passes through `printable`.
    """
    sys.stderr.write(f"{printable(message)}\n")


@contextmanager
def reported_warnings(repeated: type[Warning] | None = None) -> Iterator[None]:
    """Within a `with` block, show warnings as plain lines on stderr, without Python's file and line.

    Args:
        repeated: Python shows a warning once. Those of this class are shown each time.
    """
    with warnings.catch_warnings():
        if repeated is not None:
            warnings.simplefilter("always", repeated)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        yield


class ProgressBar:
    """A bar on a terminal, which goes when the `with` block ends; nothing in a log. Any thread may move it.

    Args:
        total: The amount of work, in any unit: files, steps, or 1 for a share of the whole.
        description: Plain text to show beside the bar.

    Examples:
        >>> with ProgressBar(3, "Decoding audio") as bar:
        ...     for _ in range(3):
        ...         bar.advance()
    """

    def __init__(self, total: float, description: str = "") -> None:
        self._total = total
        self._description = description
        self._display: Progress | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._display = _new_display()
            self._task = self._display.add_task(printable(self._description), total=self._total)
            self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()
            self._display = None

    @property
    def shown(self) -> bool:
        """Whether the bar is on screen. Where it is not, a long job may want to `say` a line now and then."""
        return self._display is not None

    def advance(self, amount: float = 1) -> None:
        """Add `amount` to the work done."""
        if self._display is not None:
            self._display.advance(self._task, amount)

    def update(self, completed: float, description: str) -> None:
        """Set the work done to `completed`, and the text beside the bar to `description`."""
        if self._display is not None:
            self._display.update(self._task, completed=completed, description=printable(description))


def _new_display() -> "Progress":
    """Rich is imported only here, so that a run without a terminal does not wait for it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    return Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=REFRESHES_PER_SECOND,
    )
