"""`enhkit check`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from enhkit.cli.info import is_config, read_model_section
from enhkit.config import apply_overrides
from enhkit.console import say
from enhkit.errors import ConfigError
from enhkit.models.locate import locate_model
from enhkit.registry import get_registry

if TYPE_CHECKING:
    from enhkit.interfaces import Model


def check(
    name: Annotated[
        str, typer.Argument(help="A separator from `enhkit list separator`, a training config, or a model.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...", help="Changes to the model's config, such as separator.hidden=8 or encoder=conv."
        ),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Skip the check of this name. May be repeated.")
    ] = None,
) -> None:
    """Test that a separator will train, stream and export correctly, and say how to fix what fails."""
    model = _subject(name, [override.removeprefix("model.") for override in overrides or []])

    from enhkit.testing import run_checks

    counts: Counter[str] = Counter()
    for result in run_checks(model, skip=skip or ()):
        print(result, flush=True)
        counts[result.status] += 1
    print(", ".join(f"{count} {status}" for status, count in counts.items()))
    if counts["failed"]:
        raise typer.Exit(1)


def _subject(name: str, overrides: list[str]) -> "Model":
    """The model to check: built from a config, built around a separator, or loaded."""
    registry = get_registry()
    if is_config(name):
        config = read_model_section(name, overrides)
        if "separator" not in config:
            from enhkit.models.folder import build_model

            return build_model(config)
        config = {"num_sources": 1, **config}  # As training would build it.
    elif name.lower() in registry.names("separator"):
        config = apply_overrides({"separator": {"name": name}}, overrides)
    else:
        _require_model(name)
        from enhkit.models.folder import load_model

        return load_model(name, overrides)
    from enhkit.testing import build_subject

    model = build_subject(**config)
    if "num_sources" not in config and model.num_sources == 1:
        say("It does not work with two sources, so it is checked with one. num_sources=2 shows why.")
    return model


def _require_model(name: str) -> None:
    """Raise unless `name` is a model. A bare name was most likely meant as a separator, so the error says that."""
    try:
        locate_model(name)
    except ConfigError:
        if name.startswith("hf://") or (Path(name).name != name and not Path(name, "pyproject.toml").exists()):
            raise
        try:
            get_registry().find("separator", name)
        except ConfigError as error:
            raise ConfigError(f"{error} A plugin is installed with `pip install -e .` in its folder.") from None
