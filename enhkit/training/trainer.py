"""The training loop."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from dataclasses import asdict
from functools import cache
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any

import torch

from enhkit.config import to_plain
from enhkit.errors import ConfigError, EnhkitError
from enhkit.interfaces import Batch, Step
from enhkit.models.folder import save_model
from enhkit.registry.catalog import hint
from enhkit.training.batches import Order, TrainingPlan, cut, finish, load
from enhkit.training.cluster import gather, make_fabric, random_state, seeded, set_random_state
from enhkit.training.config import TrainingConfig
from enhkit.training.experiment import Experiment
from enhkit.training.interrupts import deferred
from enhkit.training.learner import Learner, Outcome
from enhkit.training.meter import Meter, Pace
from enhkit.training.optimizers import lr_factor
from enhkit.training.progress import Budget, Progress
from enhkit.training.reporter import LeadReporter, Reporter, in_words
from enhkit.training.splits import build_splits
from enhkit.training.start import starting_model
from enhkit.training.validation import Validator, trying

MAX_SKIPPED_IN_A_ROW = 10
CALIBRATION_STEPS, MAX_CALIBRATION_ITEMS = 4, 256


def train(config: Mapping[str, Any], folder: str | Path, catch_signals: bool = False) -> Path:
    """Train, or resume the run in `folder`, and return the folder of the best model.

    With `catch_signals`, Ctrl-C or SIGTERM lets the step under way finish, saves, and raises `KeyboardInterrupt`.
    """
    trainer = Trainer(TrainingConfig.parse(config), Experiment(folder))
    try:
        trainer.run(catch_signals)
    except torch.OutOfMemoryError as error:
        raise EnhkitError(
            "the device is out of memory. Raise trainer.accumulate, which takes the same batch in parts, "
            "lower data.valid_batch_size, or set trainer.precision=bf16"
        ) from error
    return trainer.experiment.best


class Trainer:
    """The constructor checks all that it can before other ranks are started or anything is written."""

    def __init__(self, config: TrainingConfig, experiment: Experiment) -> None:
        self.config, self.experiment, self.interrupted = config, experiment, Event()
        self.fabric, self.ranks = make_fabric(config.trainer)
        self.parts = self.ranks * config.trainer.accumulate
        if config.data.batch_size < self.parts:
            raise ConfigError(
                f"data.batch_size is the whole batch, and {config.data.batch_size} items cannot be shared among "
                f"{self.ranks} device(s) with trainer.accumulate at {config.trainer.accumulate}"
            )
        with seeded(config.seed, torch.device("cpu")):
            self.start = starting_model(config.model, config.init)
        self.model = self.start.model
        self.training, self.valid = build_splits(config.data, self.model)
        self.plan = TrainingPlan(self.training, config.data.batch_size, config.seed)
        self.budget = Budget(config.trainer, self.plan.steps_per_epoch)
        self.resolved = to_plain(config) | {"model": to_plain(self.model.config)}
        self.saved = experiment.resume(self.resolved, self.model)
        self.progress = Progress(**self.saved["progress"]) if self.saved else Progress()
        self.began = time.monotonic() - self.progress.seconds  # Decoding a corpus does not use up the budget.
        self.last_good: dict[str, Any] | None = self.saved["last_good"] if self.saved else None
        self.meter = Meter(self.ranks)
        self.skipped_in_a_row = 0

    def run(self, catch_signals: bool) -> None:
        self.fabric.launch()
        self.device, self.rank = self.fabric.device, self.fabric.global_rank
        with ExitStack() as stack:
            stack.enter_context(seeded(self.config.seed + (self.rank << 16), self.device))
            self._set_up()
            self.reporter = Reporter()
            if self.rank == 0:
                stack.enter_context(self.experiment.locked())
                self.experiment.describe(self.resolved)
                self.reporter = stack.enter_context(LeadReporter(self.experiment, self.progress.step + 1))
            self._introduce()
            if self.saved is None:
                self._save()
            self.saved = None
            if catch_signals:
                stack.enter_context(deferred(self.interrupted))
            if not self.budget.reason_to_stop(self.progress):
                orders = self.plan.orders(self.progress.step, self.parts, self.rank, self.ranks)
                warn = cache(lambda fault: self.reporter.warn(f"{fault}; other items take its place"))
                loader = load(self.training, orders, self.config.data.workers, self.device.type == "cuda", warn)
                self._loop(stack.enter_context(closing(loader)))
            if not self.progress.is_validated:
                self._validate()
            self._conclude()
        self.fabric.barrier()

    def _batches(self, orders: Iterable[Order]) -> Iterator[Batch]:
        batches = load(self.training, orders, on_fault=lambda fault: None)  # The loop reports the same faults.
        return (finish(self.training.dataset, batch, self.device) for batch in batches)

    def _calibration_batches(self) -> list[Batch]:
        """The run's first items, the same on every rank, in batches that fit the device."""
        items = [item for step in range(CALIBRATION_STEPS) for item in self.plan.order(step)][:MAX_CALIBRATION_ITEMS]
        return list(self._batches(cut(items, self.config.data.batch_size // self.parts)))

    def _set_up(self) -> None:
        self.model.to(self.device).eval()
        self.validator = Validator(self.valid, self.config, self.device, self.rank, self.ranks)
        with seeded(self.config.seed, self.device), trying("the training data"):
            if self.saved is None and self.start.needs_preparing:
                self.model.prepare(self._batches(self.plan.orders(0, parts=1)))
                self.model.load_state_dict(self.start.inherited, strict=False)
            self.calibration = self._calibration_batches()
            with torch.no_grad():
                self.model(self.calibration[0])
        names, monitor = self.validator.rehearse(self.model), self.config.trainer.monitor
        if monitor not in names:
            raise ConfigError(f"trainer.monitor: the model reports no {monitor!r}. {hint(monitor, names)}")
        self.learner = Learner(self.model.train(), self.config, self.fabric)
        if self.saved:
            self.learner.load_state_dict(self.saved["learner"])
            if self.rank < len(self.saved["random"]):
                set_random_state(self.saved["random"][self.rank], self.device)

    def _introduce(self) -> None:
        say, start = self.reporter.say, self.start
        weights = sum(parameter.numel() for parameter in self.learner.parameters)
        items = "endless" if self.training.dataset.endless else f"{len(self.training):,}"
        say(
            f"training {weights:,} weights on {self.ranks} x {self.device.type}; {items} training items, "
            f"{self.plan.steps_per_epoch:,} steps an epoch, {len(self.valid):,} validation items"
        )
        if self.valid.note:
            say(self.valid.note)
        if self.saved and self.progress.step:
            say(f"resuming after step {self.progress.step}")
            if self.saved["items"] != len(self.training):
                say(f"warning: there were {self.saved['items']:,} training items before, so their order changes")
        elif start.inherited:
            fresh = sorted({".".join(name.split(".")[:2]) for name in start.fresh})
            say(f"starting from {self.config.init}" + (f", except for {', '.join(fresh)}" if fresh else ""))

    def _conclude(self) -> None:
        progress, monitor = self.progress, self.config.trainer.monitor
        best = next(row for row in progress.history if row["step"] == progress.best_step)
        counts = {"skipped steps": progress.skipped, "rollbacks": progress.rollbacks}
        self.reporter.say(
            f"done after step {progress.step}: {self.budget.reason_to_stop(progress)}"
            + "".join(f"; {name}: {count}" for name, count in counts.items() if count)
        )
        self.reporter.say(f"best {monitor} {best[monitor]:.5g}, at step {progress.best_step}: {self.experiment.best}")

    def _loop(self, loader: Iterator[Batch]) -> None:
        progress, settings, dataset = self.progress, self.config.trainer, self.training.dataset
        every = self.plan.steps_per_epoch if settings.validate_every == "epoch" else settings.validate_every
        pace = Pace(self.config.data.batch_size)

        def fetch() -> list[Batch]:
            with pace.waiting():
                batches = list(islice(loader, settings.accumulate))
            return [finish(dataset, batch, self.device) for batch in batches]

        upcoming, self.saved_at = fetch(), progress.seconds
        pace.restart()
        while not self.budget.reason_to_stop(progress):
            self.model.set_step(progress.step)
            batches, lr = upcoming, self._lr()
            steps = self.learner.backward(batches)
            upcoming = fetch()  # While the device is still busy with the backward pass.
            outcome = self.learner.settle(steps, time.monotonic() - self.began, self.interrupted.is_set())
            self._count(outcome, steps, batches)
            self.learner.update(outcome, progress.step, lr)
            pace.steps += 1
            self.reporter.advance(progress.step, self.budget.spent(progress), outcome.loss)
            if progress.step % settings.log_every == 0 or self.budget.reason_to_stop(progress):
                stats = self.meter.means() | pace.restart() | {"lr": lr, "gradient_norm": outcome.gradient_norm}
                self.reporter.training(progress.step, stats)
            with pace.paused():
                if progress.step % every == 0:
                    self._validate()
                elif outcome.interrupted or progress.seconds >= self.saved_at + 60 * settings.save_minutes:
                    self._save()
            if outcome.interrupted:
                if not progress.is_validated:
                    with self._finished_weights():
                        if self.rank == 0:
                            save_model(self.model, self.experiment.last)
                self.reporter.say(f"interrupted and saved after step {progress.step}; the same command resumes")
                raise KeyboardInterrupt

    def _lr(self) -> float:
        progress, schedule = self.progress, self.config.schedule
        spent = self.budget.spent(progress, schedule.warmup_steps, progress.warmup_seconds)
        return self.config.optimizer.lr * lr_factor(schedule, progress.step + 1, spent, progress.cuts)

    def _count(self, outcome: Outcome, steps: list[Step], batches: list[Batch]) -> None:
        progress = self.progress
        progress.step, progress.seconds = progress.step + 1, outcome.seconds
        if progress.step <= max(1, self.config.schedule.warmup_steps):
            progress.warmup_seconds = outcome.seconds
        if outcome.finite:
            self.skipped_in_a_row = 0
            for step in steps:
                self.meter.add(step)
        elif not self.learner.overflowed(outcome):
            progress.skipped, self.skipped_in_a_row = progress.skipped + 1, self.skipped_in_a_row + 1
            ids = [name for part in gather([n for batch in batches for n in batch.ids], self.ranks) for name in part]
            what = "gradient" if math.isfinite(outcome.loss) else "loss"
            self.reporter.say(f"warning: step {progress.step} skipped, its {what} is not finite: {', '.join(ids)}")
            if self.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW:
                raise EnhkitError(
                    f"stopped: {self.skipped_in_a_row} steps in a row had a {what} that is not finite. "
                    "Check the items named above, lower optimizer.lr, or set trainer.precision=32"
                )

    @contextmanager
    def _finished_weights(self) -> Iterator[None]:
        """Within this, the model holds its averaged weights, calibrated."""
        self.model.set_step(self.progress.step)
        with self.learner.average.applied():
            if self.ranks > 1:  # Each rank has its own batch norm statistics; the first rank's are saved.
                for buffer in self.learner.buffers():
                    torch.distributed.broadcast(buffer, 0)
            with seeded(0, self.device), torch.no_grad():
                self.model.calibrate(self.calibration)
            yield

    def _validate(self) -> None:
        """Measure and store the finished weights; then write the checkpoint."""
        progress, settings = self.progress, self.config.trainer
        with self._finished_weights():
            stats = self.validator.measure(self.model)
            improved = progress.judge(stats, settings, self.config.schedule)
            if self.rank == 0:
                for folder in [self.experiment.last] + [self.experiment.best] * improved:
                    save_model(self.model, folder)
                self.experiment.record(progress.history)
                self.reporter.validation(progress.step, stats, self.validator.preview(self.model))
        verdict = "best so far" if improved else f"no better than step {progress.best_step}"
        if not math.isfinite(stats[settings.monitor]):
            verdict = f"warning: {settings.monitor} is not finite, so check the validation data"
        if settings.rollback and improved:
            self.last_good = deepcopy(self.learner.state_dict())
        elif self.last_good is not None:
            self.learner.load_state_dict(self.last_good)
            verdict += f", so back to its weights (rollback {progress.rollbacks})"
        self.reporter.say(f"validation after step {progress.step}: {in_words(stats)}; {verdict}")
        self._save()

    def _save(self) -> None:
        self.saved_at = self.progress.seconds
        state = {
            "config": self.resolved,
            "items": len(self.training),
            "progress": asdict(self.progress),
            "random": gather(random_state(self.device), self.ranks),
            "learner": self.learner.state_dict(),
            "last_good": self.last_good,
        }
        if self.rank == 0:
            self.experiment.save(state)
