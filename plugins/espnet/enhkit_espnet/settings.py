"""An ESPnet config that remembers what was read, so that all the rest can be listed as dropped."""

from collections.abc import Iterator, Mapping
from typing import Any

from enhkit.config import convert

#: A section of an enhkit config.
Section = dict[str, Any]


class Settings:
    """One section. `notes`, which all sections of a config share, tell what was changed in translation."""

    def __init__(self, values: Mapping[str, Any], path: str = "", notes: list[str] | None = None) -> None:
        self.values = {str(key): value for key, value in values.items()}
        self.path = path
        self.notes = [] if notes is None else notes
        self._used: set[str] = set()
        self._sections: dict[str, list[Settings]] = {}

    def peek(self, key: str, default: Any = None, annotation: Any = None) -> Any:
        """The value, checked against `annotation` or the default's type. Null and ESPnet's `none` give the default."""
        value = self.values.get(key)
        if value is None or (isinstance(value, str) and value.lower() in ("none", "null")):
            return default
        if annotation is None:
            annotation = Any if default is None else type(default)
        return convert(value, annotation, self.path + key)

    def take(self, key: str, default: Any = None, annotation: Any = None) -> Any:
        """`peek`, and count the key as translated."""
        self._used.add(key)
        return self.peek(key, default, annotation)

    def take_all(self) -> dict[str, Any]:
        """All keys and values, each counted as translated."""
        self._used.update(self.values)
        return dict(self.values)

    def accept(self, /, **values: Any) -> None:
        """Count each key as translated if it has this value, which is what enhkit does anyway."""
        self._used.update(key for key, value in values.items() if self.values.get(key) == value)

    def section(self, key: str) -> "Settings":
        """The section under `key`, which is empty if the config lacks it."""
        if key not in self._sections:
            self._sections[key] = [Settings(self.peek(key, {}, dict[str, Any]), f"{self.path}{key}.", self.notes)]
        return self._sections[key][0]

    def sections(self, key: str) -> list["Settings"]:
        """A list of sections."""
        items = self.peek(key, [], list[dict[str, Any]])
        self._sections[key] = [Settings(item, f"{self.path}{key}.{n}.", self.notes) for n, item in enumerate(items)]
        return self._sections[key]

    def dropped(self) -> Iterator[tuple[str, Any]]:
        """Each key that nothing took, with its value. Those that are empty or switched off are left out."""
        for key, value in self.values.items():
            if key in self._sections:
                for section in self._sections[key]:
                    yield from section.dropped()
            elif key not in self._used and not _is_off(value, top_level=not self.path):
                yield f"{self.path}{key}", value


def _is_off(value: Any, top_level: bool) -> bool:
    return value in (None, [], {}, "", "none") or (value is False and top_level)
