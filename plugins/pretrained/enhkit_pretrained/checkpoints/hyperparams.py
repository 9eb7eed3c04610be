"""Reading SpeechBrain's HyperPyYAML as data. Nothing that it names is imported or called."""

import ast
import operator
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from enhkit import ConfigError

_REFERENCE = re.compile(r"<([^<>]+)>")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_STANDARD_TAG = "tag:yaml.org,2002:"
_NEW_TAG = "!new:"


@dataclass
class Instance:
    """What `!new:path` stands for: a class's dotted path, and its keywords."""

    path: str
    arguments: dict[str, Any]


class Hyperparams:
    """A value is worked out when it is asked for, so the rest of a training recipe may hold any tag."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        except yaml.YAMLError as error:
            raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
        if not isinstance(self._root, yaml.MappingNode):
            raise ConfigError(f"{path} must hold 'key: value' lines")

    def has(self, name: str) -> bool:
        """Whether the file has this key."""
        return self._find(name) is not None

    def get(self, name: str) -> Any:
        """The value of a key such as `sample_rate` or `modules[encoder]`. Objects are `Instance`s."""
        try:
            return self._get(name)
        except RecursionError:
            raise ConfigError(f"{self._path}: {name} refers to itself") from None

    def _get(self, name: str) -> Any:
        node = self._find(name)
        if node is None:
            raise ConfigError(f"{self._path} has no key {name}")
        return self._value(node)

    def _find(self, name: str) -> yaml.Node | None:
        node = self._root
        for key in re.findall(r"[^\[\]]+", name):
            node = self._entries(node).get(key) if isinstance(node, yaml.MappingNode) else None
        return node

    def _entries(self, mapping: yaml.MappingNode) -> dict[str, yaml.Node]:
        entries = {}
        for key, value in mapping.value:
            if str(key.value) in entries:
                raise self._error(key, f"{key.value} is set twice")
            entries[str(key.value)] = value
        return entries

    def _value(self, node: yaml.Node) -> Any:
        if node.tag in ("!ref", "!copy") and isinstance(node, yaml.ScalarNode):
            return self._referenced(node)
        is_new = node.tag.startswith(_NEW_TAG)
        if isinstance(node, yaml.MappingNode) and (is_new or node.tag.startswith(_STANDARD_TAG)):
            entries = {key: self._value(value) for key, value in self._entries(node).items()}
            return Instance(node.tag.removeprefix(_NEW_TAG), entries) if is_new else entries
        if is_new and not node.value:
            return Instance(node.tag.removeprefix(_NEW_TAG), {})
        if isinstance(node, yaml.ScalarNode) and node.tag.startswith(_STANDARD_TAG):
            return _plain_value(node)
        what = "a list" if node.tag.startswith(_STANDARD_TAG) else node.tag
        raise self._error(node, f"the model cannot be read from {what}: write its value, or its arguments by name")

    def _referenced(self, node: yaml.ScalarNode) -> Any:
        """`<name>` alone is that value. In other text it is filled in, and arithmetic is then worked out."""
        text = node.value.strip()
        if whole := _REFERENCE.fullmatch(text):
            return self._get(whole[1])
        filled = _REFERENCE.sub(lambda match: str(self._get(match[1])), text)
        try:
            return _calculate(ast.parse(filled, mode="eval").body)
        except (SyntaxError, ValueError, ArithmeticError):
            return filled

    def _error(self, node: yaml.Node, message: str) -> ConfigError:
        return ConfigError(f"{self._path}, line {node.start_mark.line + 1}: {message}")


def _plain_value(node: yaml.ScalarNode) -> Any:
    """PyYAML takes `1e-3` for text, where SpeechBrain's reader has a number."""
    if node.style is None and re.fullmatch(r"[-+]?[\d.]+[eE][-+]?\d+", node.value):
        return float(node.value)
    try:
        return yaml.SafeLoader("").construct_object(node)
    except (yaml.YAMLError, ValueError):
        return node.value


def _calculate(node: ast.expr) -> float:
    """The value of an expression of numbers and `_OPERATORS`. Raises `ValueError` for any other."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_calculate(node.left), _calculate(node.right))
    raise ValueError("not arithmetic")
