"""Running the checks on a model, and reporting them."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

from enhkit.errors import ConfigError, EnhkitError
from enhkit.export.causes import describe
from enhkit.export.tracing import copy_model
from enhkit.interfaces import Model, Runnable, is_runnable
from enhkit.registry.catalog import hint
from enhkit.testing.checks import CHECKS
from enhkit.testing.findings import Fault, Skip
from enhkit.testing.sensitivity import fill_zero_weights
from enhkit.testing.subject import SeparatorSpec, build_subject
from enhkit.testing.whole import separator_of

#: The widths of the report's first two columns.
_STATUS_WIDTH = 8
_NAME_WIDTH = 12


class CheckError(AssertionError):
    """One or more checks failed. The message says what each one found, and how to mend it."""


@dataclass(frozen=True)
class Result:
    """The result of one check. `str(result)` is its entry in the report of `enhkit check`.

    Args:
        name: The check's name, a key of `CHECKS`.
        status: How it ended.
        detail: What a failed check found, or why the check was skipped.
    """

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""

    def __str__(self) -> str:
        line = f"{self.status:{_STATUS_WIDTH}}{self.name:{_NAME_WIDTH}}{CHECKS[self.name].promise}"
        if self.status == "failed":
            indent = " " * _STATUS_WIDTH
            return f"{line}\n{indent}Found: {self.detail}\n{indent}To mend it: {CHECKS[self.name].remedy}"
        return f"{line} ({self.detail})" if self.detail else line


def check_separator(
    separator: SeparatorSpec, *, only: Collection[str] | None = None, skip: Collection[str] = (), **config: Any
) -> None:
    """Build a model around a separator and run the checks on it. Call this from a plugin's tests.

    Args:
        separator: Its name, its config section, or its class.
        only: The names of the checks to run; by default all.
        skip: The names of checks to leave out.
        **config: Other keys of a config's `model` section, as for `build_subject`.

    Raises:
        CheckError: A check failed.
        ConfigError: The separator cannot be built, or a check's name is unknown.

    Examples:
        >>> check_separator({"name": "rnn", "hidden": 8}, encoder="conv", num_sources=3, skip=["onnx"])
    """
    __tracebackhide__ = True
    check_model(build_subject(separator, **config), only=only, skip=skip)


def check_model(model: Model | Runnable, *, only: Collection[str] | None = None, skip: Collection[str] = ()) -> None:
    """Run the checks on a model that is already built or trained. The model is left as it was.

    Args:
        model: Any torch module with `traits` and `separate`.
        only: The names of the checks to run; by default all.
        skip: The names of checks to leave out.

    Raises:
        CheckError: A check failed.
    """
    __tracebackhide__ = True
    failures = [str(result) for result in run_checks(model, only=only, skip=skip) if result.status == "failed"]
    if failures:
        raise CheckError("\n" + "\n".join(failures))


def run_checks(
    model: Model | Runnable, *, only: Collection[str] | None = None, skip: Collection[str] = ()
) -> Iterator[Result]:
    """Run the checks that apply to a model, and report them instead of raising.

    Args:
        model: Any torch module with `traits` and `separate`.
        only: The names of the checks to run; by default all.
        skip: The names of checks to leave out.

    Yields:
        Each check's result, as it finishes.

    Raises:
        ConfigError: The model is not `Runnable`, or a check's name is unknown.

    Examples:
        >>> model = build_subject({"name": "rnn", "hidden": 8})
        >>> [(result.name, result.status) for result in run_checks(model, only=["shapes", "finite"])]
        [('shapes', 'passed'), ('finite', 'passed')]
    """
    if not is_runnable(model):
        raise ConfigError(
            "the checks are for separators and for models with `traits` and `separate`, "
            f"and this is a {type(model).__name__}"
        )
    for name in (*(only or ()), *skip):
        if name not in CHECKS:
            raise ConfigError(f"there is no check named {name!r}. {hint(name, CHECKS)}")
    failed: list[str] = []
    for name, check in CHECKS.items():
        if name in skip or (only is not None and name not in only):
            continue
        if not check.applies(model):
            if only is not None:
                yield Result(name, "skipped", "the model declares nothing of the kind")
        elif check.causal_only and not model.traits.causal:
            yield Result(name, "skipped", f"the {_non_causal_part(model)} is not causal")
        elif blocking := [need for need in check.needs if need in failed]:
            yield Result(name, "skipped", f"mend {blocking[0]} first")
        else:
            result = _run(name, model)
            if result.status == "failed":
                failed.append(name)
            yield result


def _non_causal_part(model: Runnable) -> str:
    separator = separator_of(model)
    if separator is None:
        return "model"
    return "encoder or decoder" if separator.causal else "separator"


def _own_copy(model: Runnable) -> Runnable:
    if not isinstance(model, nn.Module):
        return deepcopy(model)
    copy = copy_model(model).eval()
    fill_zero_weights(copy)
    return copy


def _run(name: str, model: Runnable) -> Result:
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(1)
        try:
            CHECKS[name].run(_own_copy(model))
        except Skip as reason:
            return Result(name, "skipped", str(reason))
        except (Fault, EnhkitError) as fault:
            return Result(name, "failed", str(fault))
        except Exception as error:  # The separator's own code may raise anything.
            return Result(name, "failed", describe(error))
    return Result(name, "passed")
