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
        return f"{self.plugin} ({self.distribution} {self.version})" if self.distribution else self.plugin


def hint(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them when none is near."""
    choices = sorted(choices)
    near = get_close_matches(str(word).lower(), choices, n=1)
    return f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(choices) or '(nothing)'}."


class Registry:
    """The parts of all plugins. A plugin that fails to load is noted in `failures` and stops no other."""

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
        """Every claim of one kind, by name."""
        return [entry for key in sorted(self.claims) if key[0] == kind for entry in self.claims[key]]

    def names(self, kind: str) -> list[str]:
        return sorted(name for of_kind, name in self.claims if of_kind == kind)

    def find(self, kind: str, name: str) -> Entry:
        """The one entry of that name, in any letter case."""
        entries = self.claims.get((kind, name.lower()), [])
        if not entries:
            broken = "".join(f" The plugin {who} failed to load: {why}." for who, why in self.failures.items())
            raise ConfigError(f"no {kind} named {name!r} is installed. {hint(name, self.names(kind))}{broken}")
        if len(entries) > 1:
            owners = " and ".join(entry.owner for entry in entries)
            raise ConfigError(f"the {kind} name {name!r} is claimed by {owners}. Rename or uninstall one of them.")
        return entries[0]

    def load(self, kind: str, name: str) -> Any:
        """Import the part: a class or function, or the `Path` of a bundled model."""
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
    return FRAMEWORK if metadata["Name"] == RUNTIME else metadata["Name"], metadata["Version"]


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
    """The registry of this environment."""
    return Registry(entry_points(group="enhkit"))


def register(kind: str, name: str, part: Any) -> None:
    """Make a class available by name in this process alone, as in a notebook. Registering again replaces it."""
    record = Record(kind, name, f"{part.__module__}:{part.__qualname__}")
    claims = get_registry().claims[kind, name.lower()]
    claims[:] = [entry for entry in claims if entry.loaded is None] + [Entry(record, "this process", loaded=part)]
