"""Reading and writing YAML, and `KEY=VALUE` overrides."""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from enhkit.errors import ConfigError
from enhkit.files import atomic_path

#: YAML's aliases can make a small file expand without bound, so a config may hold only this many values.
MAX_VALUES = 1_000_000
#: How many characters of a key's path a message shows.
_SHOWN_PATH = 200

# YAML 1.2's plain values. PyYAML follows 1.1, where `1e-3` is text, `010` is 8, `1:30` is 90 and a date is no text.
_PLAIN = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF",
    "int": r"[-+]?\d+(_\d{3})*",
    "float": r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern in _PLAIN.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def _check_keys(root: yaml.Node, origin: str, allow_repeats: bool) -> None:
    """Refuse repeated keys, and aliases that expand without bound."""
    pending = [(root, "")]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        if len(pending) > MAX_VALUES:
            break
        node, path = pending.pop()
        path = path[-_SHOWN_PATH:]
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, f"{path}{index}.") for index, item in enumerate(node.value)]
        elif isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, yaml.ScalarNode):  # Even to print such a key would expand its aliases.
                    raise ConfigError(f"{origin}, line {line}: a key must be a plain name, not a list or a section")
                name = key.value
                if name in lines and not allow_repeats:
                    raise ConfigError(f"{origin}, line {line}: {path}{name} is already set on line {lines[name]}")
                lines[name] = line
                pending.append((value, f"{path}{name[-_SHOWN_PATH:]}."))
    raise ConfigError(f"{origin} holds more than {MAX_VALUES:,} values once its aliases are expanded")


def _unshare(value: Any) -> Any:
    """Copy aliased sections, so that an override of one leaves the other alone."""
    if isinstance(value, dict):
        return {key: _unshare(item) for key, item in value.items()}
    return [_unshare(item) for item in value] if isinstance(value, list) else value


def _parse(text: str | bytes, origin: str, allow_repeats: bool = False) -> Any:
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_keys(root, origin, allow_repeats)
        return _unshare(loader.construct_document(root))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        if "escape" in str(error.problem) + str(error.context):
            advice = " Put a Windows path in single quotes, or in none."
        raise ConfigError(f"{origin}{line}: not valid YAML: {error.problem}.{advice}") from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{origin} is not UTF-8 text (at byte {error.position}); save it as UTF-8") from None
    except RecursionError:
        raise ConfigError(f"{origin} is nested too deeply") from None


def read_config(path: str | Path, allow_repeats: bool = False) -> dict[str, Any]:
    """Read a YAML config. Numbers follow YAML 1.2, so `1e-3` is a number.

    Args:
        path: A file of `key: value` sections.
        allow_repeats: Let the last of a repeated key count, instead of refusing the file.

    Returns:
        The sections, as plain dicts, lists and values.

    Raises:
        ConfigError: The file cannot be read, is not valid YAML, or repeats a key.
    """
    try:
        config = _parse(Path(path).read_bytes(), str(path), allow_repeats)
    except OSError as error:
        raise ConfigError(f"cannot read the config {path}: {error.strerror}") from None
    if not isinstance(config, dict):
        raise ConfigError(f"{path} must hold 'key: value' lines, with a space after each colon")
    return config


def write_config(config: Mapping[str, Any], path: str | Path) -> None:
    """Write a config as YAML, in the order of its keys. The file appears whole or not at all.

    Args:
        config: Plain dicts, lists and values, as `to_plain` gives them.
        path: The file to write.
    """
    text = yaml.dump(dict(config), Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    with atomic_path(path) as partial:
        partial.write_bytes(text.encode())


def apply_overrides(config: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """Change keys of a config, as the command line's `KEY=VALUE` does.

    Args:
        config: The config, which is left as it is.
        overrides: Each of the form `a.b.0.c=value`. A number is a position in a list, and the value is YAML.

    Returns:
        A changed copy.

    Raises:
        ConfigError: An override is malformed, or its path leads nowhere.

    Examples:
        >>> apply_overrides({"encoder": "stft"}, ["encoder.hop=128"])
        {'encoder': {'name': 'stft', 'hop': 128}}
    """
    result = deepcopy(dict(config))
    for override in overrides:
        path, equals, text = override.partition("=")
        keys = path.strip().split(".")
        if not equals or not all(keys):
            raise ConfigError(f"{override!r} is not of the form KEY=VALUE, such as trainer.max_steps=1000")
        _assign(result, keys, _parse(text, f"the value of {path}"), path)
    return result


def _assign(section: Any, keys: list[str], value: Any, path: str) -> Any:
    """`section` with `value` set at the path `keys`. A part's bare name first becomes `{name: ...}`."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(section, list):
        if not key.isdecimal() or int(key) >= len(section):
            raise ConfigError(f"{path}: {key!r} must be a position in a list of {len(section)}, counted from 0")
        section[int(key)] = _assign(section[int(key)], rest, value, path)
        return section
    if section is None or isinstance(section, str):
        section = {} if section is None else {"name": section}
    if not isinstance(section, dict):
        raise ConfigError(f"{path}: the value {section!r} has no key {key!r}")
    section[key] = _assign(section.get(key), rest, value, path)
    return section
