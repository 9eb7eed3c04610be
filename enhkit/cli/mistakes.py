"""Common slips in typing a command's `IN...`, explained in terms of what the user meant."""

import os
from collections.abc import Sequence
from pathlib import Path

from enhkit.audio import STDIO, WRITABLE_SUFFIXES
from enhkit.console import say
from enhkit.errors import ConfigError

#: The longest name, in words, that is looked for. The limit keeps the search linear in the number of inputs.
MOST_WORDS = 16


def check_unquoted(inputs: Sequence[Path]) -> None:
    """Refuse inputs that are the words of one name, which the shell split because it had no quotes."""
    for start, path in enumerate(inputs):
        if not _is_missing(path):
            continue
        name = str(path)
        for word in inputs[start + 1 : start + MOST_WORDS]:
            name = f"{name} {word}"
            if os.path.exists(name):
                raise ConfigError(f"there is no {path}, but there is {name}; put quotes around a name that has spaces")


def note_forgotten_output(inputs: Sequence[Path], output: Path | None) -> None:
    """Point to `-o` if the inputs look like sox's `IN OUT`. The command goes on, as `OUT` may be a mistyped input."""
    if output is not None or len(inputs) != 2:
        return
    first, second = inputs
    if not _is_missing(first) and _is_missing(second) and second.suffix.lower() in WRITABLE_SUFFIXES:
        say(f"note: {second} is taken as a second input; to name the output, put -o before it")


def _is_missing(path: Path) -> bool:
    return path != STDIO and not os.path.lexists(path)
