"""How far a run has come, against its budgets."""

import math
from dataclasses import dataclass, field

from enhkit.training.config import ScheduleConfig, TrainerConfig


@dataclass
class Progress:
    """The counters that a checkpoint stores. `stale` counts validations since the best one."""

    step: int = 0
    seconds: float = 0.0
    warmup_seconds: float = 0.0
    best: float = math.inf
    best_step: int = 0
    stale: int = 0
    cuts: int = 0
    rollbacks: int = 0
    skipped: int = 0
    history: list[dict[str, float]] = field(default_factory=list)

    def judge(self, stats: dict[str, float], trainer: TrainerConfig, schedule: ScheduleConfig) -> bool:
        """Count a validation, and say whether it is the best so far. Until one is finite, each is."""
        value = stats[trainer.monitor] * (1 if trainer.mode == "min" else -1)
        value = value if math.isfinite(value) else math.inf
        improved = value < self.best or self.best == math.inf
        if improved:
            self.best, self.best_step, self.stale = value, self.step, 0
        else:
            self.stale += 1
            self.cuts += self.stale % schedule.patience == 0
            self.rollbacks += trainer.rollback
        self.history.append({"step": self.step, "minutes": self.seconds / 60, **stats})
        return improved

    @property
    def is_validated(self) -> bool:
        return bool(self.history) and self.history[-1]["step"] == self.step


class Budget:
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
        return None
