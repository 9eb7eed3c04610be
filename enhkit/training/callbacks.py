"""Callbacks: a user's code at points of a run."""

import io
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.interfaces import Model
from enhkit.training.task import Task


@dataclass
class Run:
    """What a callback sees of a run.

    Args:
        model: The model that is being trained.
        task: The task that trains it.
        folder: The run's folder.
        config: The config, with every default filled in.
        rank: The number of this process, from 0.
        say: Writes a line to the terminal and the log.
        step: The number of finished optimiser steps.
        reason_to_stop: Set by `stop`.
    """

    model: Model
    task: Task
    folder: Path
    config: Mapping[str, Any]
    rank: int
    say: Callable[[str], None]
    step: int
    reason_to_stop: str | None = None

    def stop(self, reason: str) -> None:
        """End the run after this step, as a spent budget does.

        Args:
            reason: Words for the log.
        """
        self.reason_to_stop = reason or "a callback stopped the run"


class Callback:
    """A user's code at points of a run. Override the methods that you need.

    A subclass's constructor arguments are the keys of its entry in `trainer.callbacks`.

    Examples:
        >>> class StopWhenGood(Callback):
        ...     def on_validation(self, run, stats, improved):
        ...         if stats["si_snr"] > 15:
        ...             run.stop("good enough")
    """

    #: By default only the first rank calls it. One that changes weights must be called on all.
    on_all_ranks: bool = False

    def on_start(self, run: Run) -> None:
        """Called before the first step, and again whenever the run resumes.

        Args:
            run: The run.
        """

    def on_step(self, run: Run) -> None:
        """Called after each optimiser step.

        Args:
            run: The run; `run.step` counts the step just taken.
        """

    def on_log(self, run: Run, stats: Mapping[str, float]) -> None:
        """Called every `trainer.log_every` steps.

        Args:
            run: The run.
            stats: The means of the training figures since the last call, by name.
        """

    def on_validation(self, run: Run, stats: Mapping[str, float], improved: bool) -> None:
        """Called after each validation.

        Args:
            run: The run. `run.model` holds the averaged weights, and changes to them are undone.
            stats: The validation figures, by name.
            improved: Whether this is the best model so far.
        """

    def on_end(self, run: Run, finished: bool) -> None:
        """Called when the run ends, for any reason.

        Args:
            run: The run.
            finished: False after an error or an interruption.
        """

    def state_dict(self) -> dict[str, Any]:
        """What the checkpoint keeps for it: tensors and Python's plain values."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the callback when a run resumes. It is called before `on_start`.

        Args:
            state: What `state_dict` returned.
        """


class Callbacks:
    """A run's callbacks. Their states are kept by name, so the list may change between resumes."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.named: dict[str, Callback] = {}
        self.active: list[Callback] = []
        seen: Counter[str] = Counter()
        for part in parts:
            callback = part.build("callback")
            if not isinstance(callback, Callback):
                raise ConfigError(f"{part.path}: {part.name} must be a subclass of enhkit.training.Callback")
            seen[part.name] += 1
            self.named[f"{part.name} {seen[part.name]}"] = callback

    def __iter__(self) -> Iterator[Callback]:
        """Those that have started on this rank."""
        return iter(self.active)

    @contextmanager
    def running(self, run: Run) -> Iterator[None]:
        with ExitStack() as stack:
            for callback in self.named.values():
                if run.rank == 0 or callback.on_all_ranks:
                    callback.on_start(run)
                    stack.enter_context(_ending(callback, run))
                    self.active.append(callback)
            yield

    def state_dict(self) -> dict[str, Any]:
        states = {name: state for name, callback in self.named.items() if (state := callback.state_dict())}
        for name, state in states.items():
            _check_loadable(name, state)
        return states

    def load_state_dict(self, states: Mapping[str, Any]) -> None:
        for name, callback in self.named.items():
            if name in states:
                callback.load_state_dict(states[name])


@contextmanager
def _ending(callback: Callback, run: Run) -> Iterator[None]:
    finished = False
    try:
        yield
        finished = True
    finally:
        callback.on_end(run, finished)


def _check_loadable(name: str, state: object) -> None:
    """Refuse a state that would make the whole checkpoint unreadable."""
    buffer = io.BytesIO()
    try:
        torch.save(state, buffer)
        buffer.seek(0)
        torch.load(buffer, weights_only=True)
    except (pickle.PickleError, AttributeError, TypeError) as error:
        raise ConfigError(
            f"the state of the callback {name.rpartition(' ')[0]} may hold only tensors, Python's numbers and text, "
            "and lists and dicts of them"
        ) from error
