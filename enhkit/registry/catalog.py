"""Gathering records from plugins, and turning a name into the object behind it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.resources import files
from pathlib import Path
from typing import Any

import pluggy

from enhkit.errors import ConfigError, MissingPackageError
from enhkit.installation import FRAMEWORK, RUNTIME, saying_what_to_install
from enhkit.registry import hooks
from enhkit.registry.hooks import Record


@dataclass(frozen=True)
class Entry:
    """A record and who supplied it. `loaded` is set for parts given to `register`."""

    record: Record
    plugin: str
    distribution: str = ""
    version: str = ""
    loaded: Any = None

    @property
    def owner(self) -> str:
        """The plugin with its distribution and version, for messages."""
        return f"{self.plugin} ({self.distribution} {self.version})" if self.distribution else self.plugin


def hint(word: object, choices: Iterable[str]) -> str:
    """Suggest what a misspelt name should have been.

    Args:
        word: What the user wrote.
        choices: The valid names.

    Returns:
        A sentence that offers the nearest of `choices`, or all of them when none is near.

    Examples:
        >>> hint("stfft", ["conv", "stft"])
        "Did you mean 'stft'?"
    """
    choices = sorted(choices)
    near = get_close_matches(str(word).lower(), choices, n=1)
    return f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(choices) or '(nothing)'}."


class Registry:
    """The parts of all plugins. `get_registry` gives the one of this environment.

    Args:
        points: The entry points of the plugins.

    Attributes:
        claims: The entries by kind and lower-case name. More than one under a name is a conflict.
        failures: Why each plugin that failed to load did so. Such a plugin stops no other.
    """

    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.claims: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        self.failures: dict[str, str] = {}
        seen = set()
        for point in points:
            source = _source(point)
            if (key := (point.name, point.value, source[0])) in seen:
                continue  # With the framework and the runtime both installed, each of their plugins is listed twice.
            seen.add(key)
            try:
                entries = [Entry(record, point.name, *source) for record in _records(point)]
            except (Exception, SystemExit) as error:
                self.failures[f"{point.name} ({point.value})"] = f"{type(error).__name__}: {error}"
                continue
            for entry in entries:
                self.claims[entry.record.kind, entry.record.name.lower()].append(entry)

    def entries(self, kind: str) -> list[Entry]:
        """List the parts of one kind.

        Args:
            kind: One of `KINDS`.

        Returns:
            An entry for each, with its `record` and its `plugin`, sorted by name.
        """
        return [entry for key in sorted(self.claims) if key[0] == kind for entry in self.claims[key]]

    def names(self, kind: str) -> list[str]:
        """List the names of one kind.

        Args:
            kind: One of `KINDS`.

        Returns:
            The names, in lower case and sorted.
        """
        return sorted(name for of_kind, name in self.claims if of_kind == kind)

    def find(self, kind: str, name: str) -> Entry:
        """Look a part up without importing it.

        Args:
            kind: One of `KINDS`.
            name: Its name, in any letter case.

        Returns:
            Its entry.

        Raises:
            ConfigError: No plugin has that name, or several do.
        """
        entries = self.claims.get((kind, name.lower()), [])
        if not entries:
            broken = "".join(f" The plugin {who} failed to load: {why}." for who, why in self.failures.items())
            raise ConfigError(f"no {kind} named {name!r} is installed. {hint(name, self.names(kind))}{broken}")
        if len(entries) > 1:
            owners = " and ".join(entry.owner for entry in entries)
            raise ConfigError(f"the {kind} name {name!r} is claimed by {owners}. Rename or uninstall one of them.")
        return entries[0]

    def load(self, kind: str, name: str) -> Any:
        """Import a part.

        Args:
            kind: One of `KINDS`.
            name: Its name, in any letter case.

        Returns:
            A class or function, or the `Path` of a bundled model.

        Raises:
            ConfigError: It cannot be found or imported.
        """
        entry = self.find(kind, name)
        if entry.loaded is not None:
            return entry.loaded
        module, _, member = entry.record.target.partition(":")
        try:
            with saying_what_to_install():
                if kind == "bundled":
                    return Path(str(files(module) / member))
                return getattr(import_module(module), member)
        except MissingPackageError:
            raise
        except Exception as error:
            raise ConfigError(
                f"the {kind} {name!r} of the plugin {entry.owner} failed to import: {type(error).__name__}: {error}"
            ) from error


def _source(point: EntryPoint) -> tuple[str, str]:
    """The name and version of a plugin's distribution. The runtime counts as the framework, whose source it is."""
    if point.dist is None:
        return "", ""
    metadata = point.dist.metadata
    name = FRAMEWORK if metadata["Name"] == RUNTIME else metadata["Name"]
    return name, metadata["Version"]


def _records(point: EntryPoint) -> list[Record]:
    # A manager for each plugin: a shared one stops at the first failure and skips a repeated plugin name in silence.
    manager = pluggy.PluginManager("enhkit")
    manager.add_hookspecs(hooks)
    manager.register(point.load())
    manager.check_pending()
    results = manager.hook.enhkit_records()
    records = [record for result in results for record in result]
    if not results or not all(isinstance(record, Record) for record in records):
        raise TypeError("it needs an @enhkit.hookimpl function enhkit_records() that returns a list of enhkit.Record")
    return records


@cache
def get_registry() -> Registry:
    """The registry of this environment. The plugins are read on the first call.

    Examples:
        >>> "stft" in get_registry().names("encoder")
        True
    """
    return Registry(entry_points(group="enhkit"))


def register(kind: str, name: str, part: Any) -> None:
    """Make a class available by name in this process alone, as in a notebook. Registering again replaces it.

    Args:
        kind: One of `KINDS`, such as `separator`.
        name: What configs call it.
        part: The class or function.
    """
    record = Record(kind, name, f"{part.__module__}:{part.__qualname__}")
    claims = get_registry().claims[kind, name.lower()]
    installed = [entry for entry in claims if entry.loaded is None]
    claims[:] = [*installed, Entry(record, "this process", loaded=part)]
