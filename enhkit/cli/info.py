"""`enhkit info`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from enhkit.cli.options import Overrides
from enhkit.config import apply_overrides, read_config
from enhkit.console import say
from enhkit.errors import ConfigError, MissingPackageError

#: The label and the format of each fact, in the order of the table.
_ROWS = {
    "parts": ("parts", "{}"),
    "takes": ("takes", "{}"),
    "gives": ("gives", "{}"),
    "rate": ("rate", "{} Hz"),
    "num_sources": ("sources", "{}"),
    "multichannel": ("multichannel", "{}"),
    "inputs": ("inputs", "{}"),
    "out_channels": ("channels of a source", "{}"),
    "causal": ("causal", "{}"),
    "parameters": ("parameters", "{:,}"),
    "multiply_adds_per_second": ("multiply-adds a second", "{:,}"),
    "hop_ms": ("hop", "{:g} ms"),
    "latency_ms": ("latency", "{:g} ms"),
    "backend": ("runs on", "{}"),
    "real_time_factor": ("real-time factor, files", "{:.3g}"),
    "stream_real_time_factor": ("real-time factor, live", "{:.3g}"),
}


def info(
    model: Annotated[
        str, typer.Argument(metavar="M", help="A model, or a training config, to see its model's size before training.")
    ],
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Show a model's size, computation and latency, and measure its speed on this CPU.

    The real-time factor is the processing time over the audio's duration: below 1 is faster than real time.
    """
    facts = _gather(model, overrides or [])
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    if facts.get("causal") is False:
        facts["latency_ms"] = "the whole input; it cannot stream"
    facts["inputs"] = ", ".join(f"{name} ({kind})" for name, kind in facts.get("inputs", {}).items()) or None
    for key, (label, form) in _ROWS.items():
        value = facts.get(key)
        if value is None:
            continue
        if isinstance(value, bool):
            value = "yes" if value else "no"
        text = value if isinstance(value, str) else form.format(value)
        print(f"{label:25}{text}")


def is_config(name: str) -> bool:
    return Path(name).suffix.lower() in (".yaml", ".yml")


def read_model_section(path: str, overrides: Sequence[str]) -> dict[str, Any]:
    """The `model` section of a training config, with overrides of its keys."""
    section = read_config(path).get("model")
    if not isinstance(section, dict | str):
        raise ConfigError(f"{path} has no `model` section")
    section = {"name": section} if isinstance(section, str) else section
    return apply_overrides(section, [override.removeprefix("model.") for override in overrides])


def _gather(name: str, overrides: list[str]) -> dict[str, Any]:
    from enhkit.inference import load
    from enhkit.metrics.speed import describe_speed

    loaded = None if is_config(name) else load(name, overrides)
    if loaded is not None and not loaded.has_module:
        return describe_speed(loaded)
    try:
        from enhkit.interfaces import is_runnable
    except MissingPackageError as error:
        if loaded is None:
            raise
        say(f"note: parts, parameters and multiply-adds are not shown; {error}")
        return describe_speed(loaded)
    from enhkit.metrics.size import describe_size
    from enhkit.models.folder import build_model

    if loaded is None:
        untrained = build_model(read_model_section(name, overrides))
        loaded = load(untrained.eval())
    facts = describe_size(loaded.module)
    return facts | describe_speed(loaded) if is_runnable(loaded.module) else facts
