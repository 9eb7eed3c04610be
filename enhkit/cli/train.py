"""`enhkit train`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from enhkit.config import apply_overrides, read_config
from enhkit.console import reported_warnings
from enhkit.errors import ConfigError


def train(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG.yaml", help="The config: the model, the data and how to train.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config, such as trainer.max_steps=1000."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="EXP",
            help="The folder for checkpoints and logs. The best model goes to EXP/model.",
        ),
    ] = None,
    validate: Annotated[
        str | None,
        typer.Option(metavar="M", help="Instead of training, measure model M on the validation data and print JSON."),
    ] = None,
) -> None:
    """Train a model. The same command resumes a run that was stopped."""
    if (output is None) == (validate is None):
        raise ConfigError("give either -o EXP, the folder to train in, or --validate M, a model to measure")
    settings = apply_overrides(read_config(config), overrides or [])

    import torch

    from enhkit import training

    if torch.cuda.is_available():
        torch.set_float32_matmul_precision("high")
    with reported_warnings():
        if validate is not None:
            print(json.dumps(training.validate(settings, validate)))
        elif output is not None:
            training.train(settings, output, catch_signals=True)
