"""`--overwrite` and `--skip-existing` for a command that takes `IN...` and does not declare them itself."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, get_type_hints

from enhkit.cli.options import Inputs, Overwrite, SkipExisting

_FLAGS = {"overwrite": Overwrite, "skip_existing": SkipExisting}


class Flags(NamedTuple):
    overwrite: bool = False
    skip_existing: bool = False


#: What the user gave for the flags that were added to the running command. `plan_jobs` reads it.
added_flags = ContextVar("added_flags", default=Flags())  # noqa: B039 (a named tuple is immutable)


def with_existing_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """`command`, with the two flags if it needs them, so that the advice in `plan_jobs`'s refusal can be followed."""
    hints = get_type_hints(command, include_extras=True)
    if Inputs not in hints.values() or hints.keys() & _FLAGS.keys():
        return command

    @functools.wraps(command)
    def flagged(overwrite: bool, skip_existing: bool, **arguments: Any) -> Any:
        token = added_flags.set(Flags(overwrite, skip_existing))
        try:
            return command(**arguments)
        finally:
            added_flags.reset(token)

    signature = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=annotation)
        for name, annotation in _FLAGS.items()
    ]
    flagged.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]
    flagged.__annotations__ = hints | _FLAGS
    return flagged
