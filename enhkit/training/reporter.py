"""What a run tells its user: a progress bar or plain lines on stderr, the log file and TensorBoard."""

import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from enhkit.cli.running import printable, say
from enhkit.interfaces import Audio, Picture
from enhkit.training.board import Board
from enhkit.training.experiment import Experiment

LINE_SECONDS = 20


def in_words(stats: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.5g}" for name, value in stats.items())


class Reporter:
    """The reporter of every rank but the first: it keeps quiet, except about what only its own rank knows."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...

    def say(self, line: str) -> None: ...

    def warn(self, line: str) -> None:
        say(f"warning: {line}")

    def advance(self, step: int, spent: float, loss: float) -> None: ...

    def training(self, step: int, stats: Mapping[str, float]) -> None: ...

    def validation(self, step: int, stats: Mapping[str, float], previews: Mapping[str, Audio | Picture]) -> None: ...


class LeadReporter(Reporter):
    def __init__(self, experiment: Experiment, first_step: int) -> None:
        self.experiment, self.first_step = experiment, first_step
        self.stack = ExitStack()
        columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self.bar = Progress(*columns, console=console, transient=True, refresh_per_second=2)
        self.task = self.bar.add_task("", total=1)
        self.next_line = 0.0

    def __enter__(self) -> Self:
        self.log = self.stack.enter_context(self.experiment.log.open("a", encoding="utf-8"))
        self.board = Board(self.experiment.board, self.first_step)
        self.stack.callback(self.board.close)
        if sys.stderr.isatty():
            self.stack.enter_context(self.bar)
        return self

    def __exit__(self, *error: object) -> None:
        self.stack.close()

    def say(self, line: str, aloud: bool = True) -> None:
        line = printable(line)
        print(time.strftime("%Y-%m-%d %H:%M:%S"), line, file=self.log, flush=True)
        if self.bar.live.is_started and aloud:
            self.bar.console.print(line)
        elif aloud:
            print(line, file=sys.stderr, flush=True)

    def warn(self, line: str) -> None:
        self.say(f"warning: {line}")

    def advance(self, step: int, spent: float, loss: float) -> None:
        if self.bar.live.is_started:
            self.bar.update(self.task, completed=spent, description=f"step {step}, loss {loss:.4g}")

    def training(self, step: int, stats: Mapping[str, float]) -> None:
        self.board.curves("train", stats, step)
        if time.monotonic() >= self.next_line:
            self.next_line = time.monotonic() + LINE_SECONDS
            line = (
                f"step {step}: {stats['items_per_second']:.1f} items/s, {stats['waiting']:.0%} waiting for data, "
                f"lr {stats['lr']:.3g}, loss {stats.get('loss', float('nan')):.5g}"
            )
            self.say(line, aloud=not self.bar.live.is_started)

    def validation(self, step: int, stats: Mapping[str, float], previews: Mapping[str, Audio | Picture]) -> None:
        self.board.curves("valid", stats, step)
        self.board.show(previews, step)
