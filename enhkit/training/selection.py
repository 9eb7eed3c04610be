"""Judging a run's weights on the validation data, and remembering the best."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from enhkit.interfaces import Batch
from enhkit.training.average import borrowed, copied_weights
from enhkit.training.cluster import seeded
from enhkit.training.learner import Learner
from enhkit.training.monitor import Monitor
from enhkit.training.progress import Progress
from enhkit.training.validation import Validator

#: Two measurements of one model on the same data agree to this, whatever the device and the batches.
REPEATABILITY = 1e-4


@dataclass
class Selection:
    """Validates the averaged weights and keeps track of the best. Every rank must make the same calls.

    Args:
        learner: Holds the model and the average of its weights.
        validator: Measures the model.
        monitor: Says which figure decides.
        progress: The run's counters, which are updated here.
        calibration: The batches for `Model.calibrate`.
        best_weights: Those of the best model so far.
        last_good: With `trainer.rollback`, the learner's state at that time.
    """

    learner: Learner
    validator: Validator
    monitor: Monitor
    progress: Progress
    calibration: list[Batch]
    best_weights: dict[str, Tensor] | None = None
    last_good: dict[str, Any] | None = None

    @contextmanager
    def _evaluating(self, weights: Mapping[str, Tensor], step: int) -> Iterator[None]:
        self.learner.task.set_step(step)
        self.learner.set_training(False)
        with borrowed(self.learner.model, weights):
            yield
        self.learner.set_training(True)

    @contextmanager
    def finished_weights(self) -> Iterator[None]:
        """Within this, the model holds its averaged weights, calibrated."""
        learner = self.learner
        with self._evaluating(learner.average.values, self.progress.step):
            if learner.ranks > 1:  # Each rank has its own batch norm statistics; the first rank's are saved.
                for buffer in learner.buffers():
                    torch.distributed.broadcast(buffer, 0)
            with seeded(0, learner.fabric.device), torch.no_grad():
                learner.model.calibrate(self.calibration)
            yield

    def measure(self) -> tuple[dict[str, float], bool]:
        """Within `finished_weights`: their figures, and whether they are the best so far."""
        stats = self.validator.measure()
        improved = self.progress.add_validation(stats, self.monitor.cost(stats))
        if improved:
            self.best_weights = copied_weights(self.learner.model)
        return stats, improved

    def follow_up(self, stats: dict[str, float], improved: bool) -> str:
        """After `finished_weights`: roll back if that is due, and give the verdict in words."""
        progress = self.progress
        verdict = "best so far" if improved else f"no better than step {progress.best_step}"
        if math.isinf(self.monitor.cost(stats)):
            verdict = f"warning: {self.monitor.figure} is not finite, so check the validation data"
        if self.learner.config.rollback and improved:
            self.last_good = deepcopy(self.learner.state_dict())
        elif self.last_good is not None:
            self.learner.load_state_dict(self.last_good)
            progress.rollbacks += 1
            verdict += f", so back to its weights (rollback {progress.rollbacks})"
        return verdict

    def measure_best_anew(self) -> str | None:
        """The validation data may have changed since the best score was measured. If so, says how."""
        progress = self.progress
        if self.best_weights is None:
            return None
        with self._evaluating(self.best_weights, progress.best_step):
            cost = self.monitor.cost(self.validator.measure())
        if math.isclose(cost, progress.best, rel_tol=REPEATABILITY):
            return None
        before = self.monitor.value(progress.best)
        progress.best = cost
        progress.stale = 0
        return (
            f"validation has changed: the best model, of step {progress.best_step}, had {self.monitor.figure} "
            f"{before:.5g} and now has {self.monitor.value(cost):.5g}"
        )
