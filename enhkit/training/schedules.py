"""Schedules of the learning rate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from enhkit.config import Part
from enhkit.errors import ConfigError


@dataclass(frozen=True)
class Moment:
    """Where a run stands. A schedule that reads nothing else needs no state to resume.

    Args:
        step: The step that is about to be taken, counted from 1.
        spent: The share of the tightest budget that has been used since the warm-up, from 0 to 1.
        staleness: For each validation so far, how many in a row had then brought no improvement.
    """

    step: int
    spent: float = 0.0
    staleness: Sequence[int] = ()


class Schedule(ABC):
    """The base of learning rate schedules. Calling one gives the factor on each optimiser's `lr` for a step.

    Args:
        warmup_steps: The factor rises linearly to 1 over this many steps, before `share` takes over.

    Examples:
        >>> class Halved(Schedule):
        ...     def share(self, now):
        ...         return 1.0 if now.spent < 0.5 else 0.5
        >>> schedule = Halved(warmup_steps=10)
        >>> schedule(Moment(step=1)), schedule(Moment(step=900, spent=0.9))
        (0.1, 0.5)
    """

    def __init__(self, warmup_steps: int = 0) -> None:
        if warmup_steps < 0:
            raise ValueError(f"warmup_steps must be at least 0, not {warmup_steps}")
        self.warmup_steps = warmup_steps

    def __call__(self, now: Moment) -> float:
        """Give the factor on `lr` for a step, during the warm-up or after it.

        Args:
            now: Where the run stands.

        Returns:
            The factor.
        """
        return now.step / self.warmup_steps if now.step <= self.warmup_steps else self.share(now)

    @abstractmethod
    def share(self, now: Moment) -> float:
        """Give the factor on `lr` after the warm-up.

        Args:
            now: Where the run stands.

        Returns:
            A finite factor of 0 or more.
        """


def build_schedule(part: Part) -> Schedule:
    schedule = part.build("schedule")
    if not isinstance(schedule, Schedule):
        raise ConfigError(f"schedule: {part.name} must be a subclass of enhkit.training.Schedule")
    return schedule


class _BuiltIn(Schedule):
    """The built-ins take the same keys, so that a config can change the name alone.

    Args:
        warmup_steps: The length of the linear rise.
        hold: The share of the budget that `linear` and `cosine` spend at the peak.
        floor: The lowest rate, as a share of the peak.
        factor: What `plateau` multiplies the rate by.
        patience: The validations without improvement after which it does so.
    """

    def __init__(
        self, warmup_steps: int = 0, hold: float = 0.0, floor: float = 0.0, factor: float = 0.5, patience: int = 3
    ) -> None:
        super().__init__(warmup_steps)
        if not (0 <= hold < 1 and 0 <= floor < 1):
            raise ValueError("hold and floor must be at least 0 and below 1; for a steady rate, use name: constant")
        if not 0 < factor < 1:
            raise ValueError("factor must be above 0 and below 1")
        if patience < 1:
            raise ValueError(f"patience must be at least 1, not {patience}")
        self.hold = hold
        self.floor = floor
        self.factor = factor
        self.patience = patience


class Constant(_BuiltIn):
    """Stays at the peak."""

    def share(self, now: Moment) -> float:
        return 1.0


class Linear(_BuiltIn):
    """Stays at the peak for the share `hold` of the budget, then falls to `floor`."""

    def share(self, now: Moment) -> float:
        decayed = min(1.0, max(0.0, (now.spent - self.hold) / (1 - self.hold)))
        return self.floor + (1 - self.floor) * self.shape(decayed)

    def shape(self, decayed: float) -> float:
        return 1 - decayed


class Cosine(Linear):
    """As `Linear`, but the fall is half a cosine."""

    def shape(self, decayed: float) -> float:
        return (1 + math.cos(math.pi * decayed)) / 2


class Noam(_BuiltIn):
    """Falls with the square root of the step.

    Examples:
        >>> Noam(warmup_steps=4000)(Moment(16000))
        0.5
    """

    def __init__(self, **keys: float) -> None:
        super().__init__(**keys)  # type: ignore[arg-type]
        if not self.warmup_steps:
            raise ValueError("noam needs warmup_steps, the step at which the learning rate peaks")

    def share(self, now: Moment) -> float:
        return max(self.floor, math.sqrt(self.warmup_steps / now.step))


class Plateau(_BuiltIn):
    """Multiplies the rate by `factor` after each `patience` validations without improvement."""

    def share(self, now: Moment) -> float:
        cuts = sum(1 for stale in now.staleness if stale and stale % self.patience == 0)
        return max(self.floor, self.factor**cuts)
