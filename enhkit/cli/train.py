"""`enhkit train`."""

import json
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from enhkit.config import apply_overrides, read_config
from enhkit.errors import ConfigError


@contextmanager
def _deferred_interrupts() -> Iterator[Callable[[], bool]]:
    """Note the first Ctrl-C or SIGTERM so that the run can save; a second Ctrl-C acts at once."""
    noted = threading.Event()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def note(number: int, frame: object) -> None:
        noted.set()
        signal.signal(signal.SIGINT, before[signal.SIGINT])

    for number in before:
        signal.signal(number, note)
    try:
        yield noted.is_set
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def train(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.yaml", help="The model, the data and how to train.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes, such as trainer.max_steps=1000.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="EXP", help="The run's folder; its best model is EXP/model."),
    ] = None,
    validate: Annotated[
        str | None, typer.Option(metavar="M", help="Train nothing: print this model's validation loss, as JSON.")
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
    if validate is not None:
        print(json.dumps(training.validate(settings, validate)))
    elif output is not None:
        with _deferred_interrupts() as interrupted:
            training.train(settings, output, interrupted)
