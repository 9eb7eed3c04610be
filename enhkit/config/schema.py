"""Checking config values against signatures, and building registered parts from them."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from enhkit.config.signatures import Schema, schema_of
from enhkit.errors import ConfigError
from enhkit.registry.catalog import Entry, get_registry, hint

_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false", Path: "a path"}


class _KeyedError(ConfigError):
    """An error whose message already starts with the key at fault."""


class Part:
    """A registered part as a config gives it: `stft`, or `{name: stft, hop: 128}`.

    Annotate a constructor's argument with `Part` to nest one part in another, and call `build` on it.
    Building fills in every default, so a stored config means the same when defaults change.

    Args:
        spec: A registered name, or a section with the key `name` and the part's options.
        path: Where it stands in the config, such as `model.encoder`, for messages.

    Attributes:
        name: The registered name.
        options: The other keys. After `build` they include every default.

    Examples:
        >>> part = Part({"name": "stft", "hop": 128})
        >>> part.name, part.options
        ('stft', {'hop': 128})
    """

    def __init__(self, spec: "str | Mapping[str, Any]", path: str = "") -> None:
        options = {"name": spec} if isinstance(spec, str) else spec
        if not isinstance(options, Mapping) or not isinstance(options.get("name"), str):
            raise _KeyedError(f"{path or 'part'}: expected a name, or a section with the key 'name', not {spec!r}")
        self.name: str = options["name"]
        self.options = {key: value for key, value in options.items() if key != "name"}
        self.path = path or self.name
        self.entry: Entry | None = None
        #: Keys of the section that its owner reads, and that the constructor does not get.
        self.kept: tuple[str, ...] = ()

    def build(self, kind: str, **given: Any) -> Any:
        """Check the options against the constructor's signature, and construct the part.

        Args:
            kind: The kind that it is registered as, such as `encoder`.
            **given: Values that the owner supplies. Each is passed if the constructor names it, and is no config key.

        Returns:
            What the registered class or function returns.

        Raises:
            ConfigError: The name or a key is unknown, or the constructor refuses a value.
        """
        with _prefixing_errors(self.path):
            self.entry = get_registry().find(kind, self.name)
            factory = get_registry().load(kind, self.name)
            schema = schema_of(factory)
            given = {key: value for key, value in given.items() if key in schema.types}
            kept = {key: value for key, value in self.options.items() if key in self.kept}
            own = {key: value for key, value in self.options.items() if key not in kept}
            arguments = _bind(schema, own, self.path, given)
            self.options = arguments | kept
            return factory(**given, **arguments)

    def __repr__(self) -> str:
        return f"Part({to_plain(self)!r})"


@contextmanager
def _prefixing_errors(path: str) -> Iterator[None]:
    """Put the section's path in front of a constructor's complaint."""
    try:
        yield
    except _KeyedError:
        raise
    except (ValueError, RuntimeError, ZeroDivisionError) as error:
        raise _KeyedError(f"{path}: {error}" if path else str(error)) from error


def _join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def _bind(schema: Schema, options: Mapping[str, Any], path: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Checked keyword arguments, defaults included, for the keys that are not `given`.

    Where a key's default is a part, a section without a `name` changes options of that part.
    """
    keys = [key for key in schema.types if key not in given]
    for key in options:
        if key in given:
            raise _KeyedError(f"{_join(path, key)}: this is set by the section above; move it there")
        if key not in keys and not schema.is_open:
            advice = hint(key, keys) if keys else "This part has no keys; remove it."
            raise _KeyedError(f"{_join(path, key)}: unknown key. {advice}")
    values = {key: value for key, value in schema.defaults.items() if key not in given}
    for key, value in options.items():
        amends_default = isinstance(value, Mapping) and "name" not in value and isinstance(values.get(key), Part)
        values[key] = to_plain(values[key]) | dict(value) if amends_default else value
    for key in keys:
        if key in schema.required and key not in values:
            raise _KeyedError(f"{_join(path, key)}: this key is required")
    return {key: convert(value, schema.types.get(key, Any), _join(path, key)) for key, value in values.items()}


def convert(value: Any, annotation: Any, path: str = "") -> Any:
    """Check a config value against a type, and return it as that type.

    Sections become dataclasses or `Part`s, lists become tuples where asked, and text becomes a `Path`.
    A class with `from_section(section, path)` reads its section itself.

    Args:
        value: As YAML gives it.
        annotation: The type, as in a signature.
        path: Where the value stands in the config, for messages.

    Returns:
        The converted value.

    Raises:
        ConfigError: The value does not fit the type.

    Examples:
        >>> convert([0, 20], tuple[float, float], "snr_db")
        (0.0, 20.0)
    """
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, UnionType):
        return _convert_union(value, arguments, path)
    if annotation is Part:
        return value if isinstance(value, Part) else Part(value, path)
    if hasattr(annotation, "from_section") and isinstance(value, Mapping):
        return annotation.from_section(value, path)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation) and isinstance(value, Mapping | None):
        with _prefixing_errors(path):
            return annotation(**_bind(schema_of(annotation), value or {}, path, {}))
    if origin in (list, tuple, Sequence) and isinstance(value, list | tuple):
        has_fixed_length = origin is tuple and arguments[-1] is not ...
        kinds = arguments if has_fixed_length else arguments[:1] * len(value)
        if len(kinds) != len(value):
            raise _KeyedError(f"{path}: expected a list of {len(kinds)} values, not {value!r}")
        items = [convert(item, kinds[index], _join(path, index)) for index, item in enumerate(value)]
        return tuple(items) if origin is tuple else items
    if origin in (dict, Mapping) and isinstance(value, Mapping):
        return {key: convert(item, arguments[1], _join(path, key)) for key, item in value.items()}
    if annotation is Path and isinstance(value, str):
        return Path(value).expanduser()
    if annotation is Path and type(value) in (int, float):
        raise _KeyedError(f"{path}: this path reads as the number {value}; put ./ in front of it")
    if annotation is int and isinstance(value, float) and value.is_integer():
        return int(value)
    if origin is Literal and isinstance(value, str):
        spellings = {choice.lower(): choice for choice in arguments if isinstance(choice, str)}
        value = spellings.get(value.lower(), value)
    if not _is_of_type(value, annotation):
        raise _KeyedError(f"{path}: expected {_describe(annotation)}, not {value!r}")
    return float(value) if annotation is float else value


def _is_of_type(value: Any, annotation: Any) -> bool:
    from typeguard import CollectionCheckStrategy, TypeCheckError, check_type  # Reading a config need not wait for it.

    if isinstance(value, bool) and annotation in (int, float):
        return False
    try:
        check_type(value, annotation, collection_check_strategy=CollectionCheckStrategy.ALL_ITEMS)
    except TypeCheckError:
        return False
    return True


def _convert_union(value: Any, choices: tuple[Any, ...], path: str) -> Any:
    if value is None and NoneType in choices:
        return None
    errors = []
    for choice in choices:
        try:
            return convert(value, choice, path)
        except _KeyedError as error:
            errors.append(error)
    for deeper in errors:  # An error from inside a section says more than a list of the choices.
        if not str(deeper).startswith(f"{path}: expected"):
            raise deeper
    raise _KeyedError(f"{path}: expected {' or '.join(map(_describe, choices))}, not {value!r}")


def _describe(annotation: Any) -> str:
    origin = get_origin(annotation)
    if origin is Literal:
        return f"one of {', '.join(map(str, get_args(annotation)))}"
    if origin in (list, tuple, Sequence):
        return "a list such as [a, b]"
    if origin in (dict, Mapping) or dataclasses.is_dataclass(annotation) or hasattr(annotation, "from_section"):
        return "a section of 'key: value' lines"
    return {**_WORDS, NoneType: "null", Part: "a part's name"}.get(annotation, str(annotation))


def to_plain(value: Any, used: list[Entry] | None = None) -> Any:
    """Do the reverse of `convert`.

    Args:
        value: A config value, which may hold `Part`s, dataclasses, tuples and paths.
        used: If given, the registry entry of each built part is appended to it.

    Returns:
        Dicts, lists and plain values, ready for `write_config`.

    Examples:
        >>> to_plain({"encoder": Part("stft"), "snr_db": (0, 20)})
        {'encoder': {'name': 'stft'}, 'snr_db': [0, 20]}
    """
    if isinstance(value, Part):
        if used is not None and value.entry:
            used.append(value.entry)
        value = {"name": value.name, **value.options}
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_plain(item, used) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, used) for item in value]
    return str(value) if isinstance(value, Path) else value
