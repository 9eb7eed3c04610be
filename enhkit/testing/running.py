"""Building a model around a separator, and running the checks on it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import torch

from enhkit.errors import ConfigError, EnhkitError
from enhkit.export.causes import describe
from enhkit.export.tracing import copy_model
from enhkit.interfaces import Model
from enhkit.models.enhancement import EnhancementModel
from enhkit.models.folder import build_model
from enhkit.registry.catalog import hint, register
from enhkit.testing.checks import CHECKS, Check, Fault

SeparatorSpec = str | Mapping[str, Any] | type


class CheckError(AssertionError):
    """Checks failed. The message says what each one saw, and how to mend it."""


@dataclass(frozen=True)
class Result:
    """`detail` is what a failed check saw, or why the check was skipped."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""

    def __str__(self) -> str:
        line = f"{self.status:8}{self.name:12}{CHECKS[self.name].promise}"
        if self.status == "failed":
            return f"{line}\n{'':8}Found: {self.detail}\n{'':8}To mend it: {CHECKS[self.name].remedy}"
        return f"{line} ({self.detail})" if self.detail else line


def check_separator(
    separator: SeparatorSpec, *, only: Collection[str] | None = None, skip: Collection[str] = (), **config: Any
) -> None:
    """Raise `CheckError` unless the separator passes. `config` holds other keys of a config's `model` section.

    >>> check_separator({"name": "rnn", "hidden": 8}, encoder="conv", num_sources=3, skip=["onnx"])
    """
    __tracebackhide__ = True
    check_model(build_subject(separator, **config), only=only, skip=skip)


def check_model(model: Model, *, only: Collection[str] | None = None, skip: Collection[str] = ()) -> None:
    """`check_separator` for a model that is already built or trained. The model is left as it was."""
    __tracebackhide__ = True
    failures = [str(result) for result in run_checks(model, only=only, skip=skip) if result.status == "failed"]
    if failures:
        raise CheckError("\n" + "\n".join(failures))


def build_subject(separator: SeparatorSpec, **config: Any) -> Model:
    """An untrained model around a separator, given as a name, a config section or a class.

    Unless `config` says, it has two sources and the `stft` encoder, or one source or `conv` if the separator insists.
    """
    if isinstance(separator, type):
        name = f"{separator.__module__}.{separator.__qualname__}"
        register("separator", name, separator)
        separator = name
    errors = []
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        for encoder, count in product(("stft", "conv"), (2, 1)):
            try:
                model = build_model({"separator": separator, "encoder": encoder, "num_sources": count, **config})
            except ConfigError as error:
                errors.append(error)
                continue
            for parameter in model.parameters():
                if not parameter.any():  # A layer that starts at zero would hide the faults of all before it.
                    parameter.normal_(std=0.05)
            return model
    raise errors[0]


def run_checks(model: Model, *, only: Collection[str] | None = None, skip: Collection[str] = ()) -> Iterator[Result]:
    """The result of each check, as it finishes."""
    if not isinstance(model, EnhancementModel):
        raise ConfigError(f"the checks are for separators and enhancement models, and this is a {type(model).__name__}")
    for name in (*(only or ()), *skip):
        if name not in CHECKS:
            raise ConfigError(f"there is no check named {name!r}. {hint(name, CHECKS)}")
    failed: list[str] = []
    for name, check in CHECKS.items():
        if name in skip or (only is not None and name not in only):
            continue
        if check.causal_only and not model.causal:
            part = "encoder or decoder" if model.separator.causal else "separator"
            yield Result(name, "skipped", f"the {part} is not causal")
        elif blocking := [need for need in check.needs if need in failed]:
            yield Result(name, "skipped", f"mend {blocking[0]} first")
        elif fault := _find_fault(check, model):
            failed.append(name)
            yield Result(name, "failed", fault)
        else:
            yield Result(name, "passed")


def _find_fault(check: Check, model: EnhancementModel) -> str | None:
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(1)
        try:
            check.run(copy_model(model).eval())
        except (Fault, EnhkitError) as fault:
            return str(fault)
        except Exception as error:  # The separator's own code may raise anything.
            return describe(error)
    return None
