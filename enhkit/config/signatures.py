"""The config keys of a constructor, including those that it hands to its parent through `**kwargs`."""

import ast
import dataclasses
import inspect
import textwrap
from collections.abc import Callable
from copy import deepcopy
from typing import Any, get_type_hints


@dataclasses.dataclass
class Schema:
    """The config keys of a constructor.

    Args:
        types: Every key's annotation.
        defaults: The defaults of the keys that have one.
        required: The keys that a config must give.
        is_open: Whether it takes other keys too, through `**kwargs`.
    """

    types: dict[str, Any]
    defaults: dict[str, Any]
    required: set[str]
    is_open: bool


def schema_of(factory: Callable[..., Any]) -> Schema:
    """The keys of a function, a dataclass or a class."""
    if dataclasses.is_dataclass(factory) or not isinstance(factory, type):
        return _own_schema(factory)
    return _inherited_schema([vars(base)["__init__"] for base in factory.__mro__ if "__init__" in vars(base)])


def _own_schema(function: Callable[..., Any], is_method: bool = False) -> Schema:
    parameters = list(inspect.signature(function).parameters.values())
    if is_method:
        parameters = parameters[1:]  # Without `self`.
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    hints = get_type_hints(function)
    defaults = {p.name: deepcopy(p.default) for p in named if p.default is not p.empty}
    if dataclasses.is_dataclass(function):
        fields = dataclasses.fields(function)
        defaults |= {f.name: f.default_factory() for f in fields if f.default_factory is not dataclasses.MISSING}
    return Schema(
        types={p.name: hints.get(p.name, Any) for p in named},
        defaults=defaults,
        required={p.name for p in named} - defaults.keys(),
        is_open=any(p.kind is p.VAR_KEYWORD for p in parameters),
    )


def _inherited_schema(constructors: list[Callable[..., Any]]) -> Schema:
    """The first of a class's `__init__` methods, with what it passes on to the next."""
    constructor, *parents = constructors
    if not parents or constructor.__qualname__ == "Module.__init__":
        return Schema({}, {}, set(), is_open=False)  # `object` and `nn.Module` take nothing, whatever they declare.
    own = _own_schema(constructor, is_method=True)
    forwarding = _forwarding(constructor) if own.is_open else None
    if forwarding is None:
        return own
    parent = _inherited_schema(parents)
    taken = {*list(parent.types)[: forwarding.num_positional], *forwarding.keywords, *own.types}
    types = {key: annotation for key, annotation in parent.types.items() if key not in taken}
    untouched = types.keys() - forwarding.mentioned
    return Schema(
        types=own.types | types,
        defaults=own.defaults | {key: value for key, value in parent.defaults.items() if key in untouched},
        required=own.required | (parent.required & untouched),
        is_open=parent.is_open,
    )


@dataclasses.dataclass
class _Forwarding:
    """What a constructor gives its parent itself, and keys that it mentions, as in `kwargs.setdefault("rate", 1)`."""

    num_positional: int = 0
    keywords: frozenset[str] = frozenset()
    mentioned: frozenset[str] = frozenset()


def _forwarding(constructor: Callable[..., Any]) -> _Forwarding | None:
    """Read the call `super().__init__(..., **kwargs)`. `None` if the constructor has another use for its keywords."""
    try:
        source = textwrap.dedent(inspect.getsource(constructor))
        nodes = list(ast.walk(ast.parse(source)))
    except (OSError, SyntaxError):  # Typed at a prompt, it has no source.
        return _Forwarding()
    texts = frozenset(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    for call in nodes:
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "__init__"):
            continue
        if any(keyword.arg is None for keyword in call.keywords):
            positional = [argument for argument in call.args if not isinstance(argument, ast.Starred)]
            if not isinstance(call.func.value, ast.Call):  # `Parent.__init__(self, ...)`
                positional = positional[1:]
            keywords = frozenset(keyword.arg for keyword in call.keywords if keyword.arg)
            return _Forwarding(len(positional), keywords, texts)
    return None
