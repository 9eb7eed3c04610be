"""How far a run has come, against its budgets."""

import math
from dataclasses import dataclass, field

from enhkit.training.config import TrainerConfig


@dataclass
class Progress:
    """The counters that a checkpoint stores.

    `best` is the lowest cost so far, and `stale` counts the validations since; `staleness` is `stale` after each one.
    `stopped` is a callback's reason for ending the run.
    """

    step: int = 0
    seconds: float = 0.0
    warmup_seconds: float = 0.0
    best: float = math.inf
    best_step: int = 0
    stale: int = 0
    staleness: list[int] = field(default_factory=list)
    stopped: str | None = None
    rollbacks: int = 0
    skipped: int = 0
    history: list[dict[str, float]] = field(default_factory=list)

    def add_validation(self, stats: dict[str, float], cost: float) -> bool:
        """Count a validation, and say whether it is the best so far. Until a cost is finite, each is."""
        improved = cost < self.best or self.best == math.inf
        if improved:
            self.best = cost
            self.best_step = self.step
        self.stale = 0 if improved else self.stale + 1
        self.staleness.append(self.stale)
        self.history.append({"step": self.step, "minutes": self.seconds / 60, **stats})
        return improved

    @property
    def is_validated(self) -> bool:
        return bool(self.history) and self.history[-1]["step"] == self.step


class Budget:
    """The limits that end a run: steps, seconds, and validations without improvement. An unset one is infinite."""

    def __init__(self, config: TrainerConfig, steps_per_epoch: int) -> None:
        self.steps = min(config.max_steps or math.inf, (config.max_epochs or math.inf) * steps_per_epoch)
        self.seconds = 60 * (config.max_minutes or math.inf)
        self.patience = config.patience or math.inf

    def spent(self, progress: Progress, first_step: int = 0, first_second: float = 0.0) -> float:
        """The share used of the tightest budget, counted from a given point."""
        by_steps = (progress.step - first_step) / max(self.steps - first_step, 1)
        by_time = (progress.seconds - first_second) / max(self.seconds - first_second, 1e-9)
        return min(1.0, max(0.0, by_steps, by_time))

    def reason_to_stop(self, progress: Progress) -> str | None:
        if progress.step >= self.steps:
            return f"the budget of {self.steps} steps is spent"
        if progress.step and progress.seconds >= self.seconds:
            return f"the budget of {self.seconds / 60:g} minutes is spent"
        if progress.stale >= self.patience:
            return f"{progress.stale} validations in a row brought no improvement"
        return progress.stopped
