"""The one hook that a plugin implements, and the records that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass

import pluggy

#: The kinds of part that a plugin can register.
KINDS = (
    "bundled",
    "separator",
    "encoder",
    "decoder",
    "model",
    "target",
    "criterion",
    "dataset",
    "augmentation",
    "task",
    "discriminator",
    "optimizer",
    "schedule",
    "callback",
    "engine",
    "metric",
    "command",
)

hookspec = pluggy.HookspecMarker("enhkit")
#: The decorator for a plugin's `enhkit_records` function.
hookimpl = pluggy.HookimplMarker("enhkit")


@dataclass(frozen=True)
class Record:
    """One part that a plugin offers. It names the part without importing it.

    Args:
        kind: One of `KINDS`, such as `separator`.
        name: What configs and commands call it.
        target: `"module:Name"`, or `"package:folder"` for a bundled model.
        summary: One line for `enhkit list`.

    Examples:
        >>> @hookimpl
        ... def enhkit_records():
        ...     return [Record("separator", "my-net", "my_plugin.separator:MyNet", "A small GRU")]
    """

    kind: str
    name: str
    target: str
    summary: str = ""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"{self.name!r} has the unknown kind {self.kind!r}; the kinds are {', '.join(KINDS)}")
        if not isinstance(self.target, str) or ":" not in self.target:
            raise ValueError(f"the target of {self.name!r} must be a string 'module:Name', not {self.target!r}")


@hookspec
def enhkit_records() -> Iterable[Record]:
    """Return the plugin's parts. This runs for every command, so import nothing heavy."""
    raise NotImplementedError
