"""What a run tells its user: a progress bar or plain lines on stderr, the log file and TensorBoard."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Self

from enhkit.console import ProgressBar, printable, say
from enhkit.interfaces import Audio, Picture
from enhkit.training.board import Board
from enhkit.training.experiment import Experiment

#: The least time between two lines of progress in the log.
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
    """The first rank's reporter, which writes to the terminal, the log file and TensorBoard."""

    def __init__(self, experiment: Experiment, first_step: int) -> None:
        self.experiment = experiment
        self.first_step = first_step
        self.stack = ExitStack()
        self.bar = ProgressBar(1)
        self.next_line = 0.0

    def __enter__(self) -> Self:
        self.log = self.stack.enter_context(self.experiment.log.open("a", encoding="utf-8"))
        self.board = Board(self.experiment.board, self.first_step)
        self.stack.callback(self.board.close)
        self.stack.enter_context(self.bar)
        return self

    def __exit__(self, *error: object) -> None:
        self.stack.close()

    def say(self, line: str, aloud: bool = True) -> None:
        print(time.strftime("%Y-%m-%d %H:%M:%S"), printable(line), file=self.log, flush=True)
        if aloud:
            say(line)

    def warn(self, line: str) -> None:
        self.say(f"warning: {line}")

    def advance(self, step: int, spent: float, loss: float) -> None:
        self.bar.update(spent, f"step {step}, loss {loss:.4g}")

    def training(self, step: int, stats: Mapping[str, float]) -> None:
        self.board.curves("train", stats, step)
        if time.monotonic() >= self.next_line:
            self.next_line = time.monotonic() + LINE_SECONDS
            line = (
                f"step {step}: {stats['items_per_second']:.1f} items/s, {stats['waiting']:.0%} waiting for data, "
                f"lr {stats['lr']:.3g}, loss {stats.get('loss', float('nan')):.5g}"
            )
            self.say(line, aloud=not self.bar.shown)

    def validation(self, step: int, stats: Mapping[str, float], previews: Mapping[str, Audio | Picture]) -> None:
        self.board.curves("valid", stats, step)
        self.board.show(previews, step)
