"""The training loop."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import cache
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any

import torch

from enhkit.errors import ConfigError, EnhkitError
from enhkit.interfaces import Batch, Step
from enhkit.models.folder import save_model
from enhkit.registry.catalog import hint
from enhkit.training.assembly import Assembly
from enhkit.training.average import borrowed
from enhkit.training.batches import PREFETCHED, Order, cut, finish, load
from enhkit.training.callbacks import Run
from enhkit.training.cluster import gather, random_state, seeded, set_random_state
from enhkit.training.config import TrainingConfig
from enhkit.training.experiment import Experiment, part_names
from enhkit.training.failures import check_batch_fits, explained, trying
from enhkit.training.interrupts import deferred
from enhkit.training.learner import Learner, Outcome
from enhkit.training.meter import Meter, Pace
from enhkit.training.origins import head_inits, stored_init_config, with_stored_heads
from enhkit.training.progress import Progress
from enhkit.training.reporter import LeadReporter, Reporter, in_words
from enhkit.training.schedules import Moment
from enhkit.training.selection import Selection
from enhkit.training.validation import Validator

MAX_SKIPPED_IN_A_ROW = 10
#: `Model.calibrate` gets the items of this many steps, up to a limit.
CALIBRATION_STEPS = 4
MAX_CALIBRATION_ITEMS = 256
#: The seeds of two ranks lie this far apart, so that runs with neighbouring seeds share none.
RANK_SEED_STRIDE = 1 << 16
#: The training process holds the batch under way and the next.
BATCHES_HELD = 2


def train(config: Mapping[str, Any], folder: str | Path, catch_signals: bool = False) -> Path:
    """Train a model, or resume the run that is already in `folder`.

    Args:
        config: A training config, as `enhkit.config.read_config` gives it. `TrainingConfig` lists its sections.
        folder: Where the run keeps its models, checkpoint and logs.
        catch_signals: On Ctrl-C or SIGTERM, finish the step under way, save, and raise `KeyboardInterrupt`.

    Returns:
        The folder of the best model, for `enhkit.load`.

    Raises:
        ConfigError: The config or the data is wrong, or `folder` holds a run with another config.
        EnhkitError: The run failed for a known cause, such as a lack of memory.
    """
    experiment = Experiment(folder)
    with explained():
        Trainer(TrainingConfig.parse(config), experiment).run(catch_signals)
    return experiment.best


class Trainer(Assembly):
    """Runs the parts that its base class has built, and keeps the run's folder."""

    def __init__(self, config: TrainingConfig, experiment: Experiment) -> None:
        checkpoint = experiment.read()
        self.head_inits = head_inits(config)
        if checkpoint and checkpoint["progress"]["step"]:
            super().__init__(with_stored_heads(config, checkpoint), stored_init_config(config, checkpoint))
        else:
            super().__init__(config)
        self.model = self.start.model
        self.experiment = experiment
        self.saved = experiment.resume(checkpoint, self.resolved, self.model, self.task) if checkpoint else None
        self.progress = Progress(**self.saved["progress"]) if self.saved else Progress()
        if self.saved:
            self.callbacks.load_state_dict(self.saved["callbacks"])
            if self.saved["config"]["trainer"] != self.resolved["trainer"]:
                self.progress.stopped = None
        self.began = time.monotonic() - self.progress.seconds  # Decoding a corpus does not use up the budget.
        self.meter = Meter(self.ranks)
        self.interrupted = Event()
        self.skipped_in_a_row = 0

    def run(self, catch_signals: bool) -> None:
        self.fabric.launch()
        self.device = self.fabric.device
        self.rank = self.fabric.global_rank
        with ExitStack() as stack:
            stack.enter_context(seeded(self.config.seed + self.rank * RANK_SEED_STRIDE, self.device))
            self._set_up()
            self._open_folder(stack)
            self._measure_baseline()
            if catch_signals:
                stack.enter_context(deferred(self.interrupted))
            if not self.budget.reason_to_stop(self.progress):
                orders = self.plan.orders(self.progress.step, self.parts, self.rank, self.ranks)
                warn_once = cache(lambda fault: self.reporter.warn(f"{fault}; other items take its place"))
                pin = self.device.type == "cuda"
                loader = load(self.training, orders, self.config.data.workers, pin, warn_once)
                self._loop(stack.enter_context(closing(loader)))
            if not self.progress.is_validated:
                self._validate()
            self._log_end()
        self.fabric.barrier()

    def _batches(self, orders: Iterable[Order]) -> Iterator[Batch]:
        """Training batches for use outside the phases."""
        for batch in load(self.training, orders, on_fault=lambda fault: None):  # The loop reports the same faults.
            yield self.task.complete(finish(self.training.dataset, batch, self.device))

    def _calibration_batches(self) -> list[Batch]:
        """The run's first items, the same on every rank, in batches that fit the device."""
        items = [item for step in range(CALIBRATION_STEPS) for item in self.plan.order(step)][:MAX_CALIBRATION_ITEMS]
        return list(self._batches(cut(items, self.config.data.batch_size // self.parts)))

    def _set_up(self) -> None:
        """Move to the device, and try out all that the run will do before anything is written."""
        data = self.config.data
        self.model.to(self.device).eval()
        self.task.to(self.device).eval()
        self.validator = Validator(self.task, self.valid, self.config, self.device, self.rank, self.ranks)
        with seeded(self.config.seed, self.device), trying("the training data"):
            sample = next(load(self.training, [self.plan.order(0)[:2]], on_fault=lambda fault: None))
            batches_in_memory = BATCHES_HELD + data.workers * PREFETCHED / self.parts
            check_batch_fits(sample, data.batch_size, batches_in_memory)
            if self.saved is None and self.start.needs_preparing:
                self.model.prepare(self._batches(self.plan.orders(0, parts=1)))
                self.model.load_state_dict(self.start.inherited, strict=False)
            calibration = self._calibration_batches()
            self.task.set_step(self.progress.step)
            with torch.no_grad(), borrowed(self.model, {}), borrowed(self.task, {}):
                for phase in self.task.phases().values():
                    phase.loss(calibration[0])
                self.model.calibrate(calibration[:1])
                self.task.check_data(self._batches(self.plan.orders(0, self.parts)))
        names = self.validator.dry_run()
        if self.monitor.figure not in names:
            figure = self.monitor.figure
            raise ConfigError(f"trainer.monitor: the model reports no {figure!r}. {hint(figure, names)}")
        self.learner = Learner(self.task, self.config, self.fabric, self.frozen)
        self.learner.set_training(True)
        self.selection = Selection(self.learner, self.validator, self.monitor, self.progress, calibration)
        if self.saved:
            self.learner.load_state_dict(self.saved["learner"])
            self.selection.best_weights = self.saved["best_weights"]
            self.selection.last_good = self.saved["last_good"]
            if self.rank < len(self.saved["random"]):
                set_random_state(self.saved["random"][self.rank], self.device)

    def _open_folder(self, stack: ExitStack) -> None:
        """Take the folder, the log and the callbacks for as long as `stack` lasts."""
        step = self.progress.step
        self.reporter = Reporter()
        if self.rank == 0:
            stack.enter_context(self.experiment.locked())
            self.experiment.describe(self.resolved)
            first_step = step + 1 if self.progress.history or step else 0
            self.reporter = stack.enter_context(LeadReporter(self.experiment, first_step))
        self.callback_view = Run(
            self.model, self.task, self.experiment.folder, self.resolved, self.rank, self.reporter.say, step
        )
        self._log_start()
        with seeded(self.config.seed, self.device):  # A resumed run must draw the numbers of an unbroken one.
            stack.enter_context(self.callbacks.running(self.callback_view))

    def _measure_baseline(self) -> None:
        """Find the score to beat: that of the best model so far, or of the model that is being fine-tuned."""
        if self.saved is None:
            self._save()
        self.saved = None
        if self.start.inherited and not self.progress.step and not self.progress.history:
            self._validate()
        elif change := self.selection.measure_best_anew():
            self.reporter.say(change)
            self._save()

    def _log_start(self) -> None:
        say = self.reporter.say
        start = self.start
        sizes = {phase.name: sum(map(torch.numel, phase.parameters)) for phase in self.learner.phases}
        weights, *_ = sizes.values()
        others = "".join(f", and {size:,} of the {name}," for name, size in list(sizes.items())[1:])
        items = "endless" if self.training.dataset.endless else f"{len(self.training):,}"
        say(
            f"training {weights:,} weights{others} on {self.ranks} x {self.device.type}; {items} training items, "
            f"{self.plan.steps_per_epoch:,} steps an epoch, {len(self.valid):,} validation items"
        )
        if self.learner.precision != self.config.trainer.precision:
            say(f"this CPU has no instructions for trainer.precision={self.config.trainer.precision}: using 32 bits")
        if self.valid.note:
            say(f"no data.valid: {self.valid.note}")
        if self.saved and self.progress.step:
            say(f"resuming after step {self.progress.step}")
            if self.saved["items"] != len(self.training):
                say(f"warning: there were {self.saved['items']:,} training items before, so their order changes")
        elif start.inherited:
            fresh = part_names(start.fresh)
            say(f"starting from {self.config.init}" + (f", except for {', '.join(fresh)}" if fresh else ""))

    def _log_end(self) -> None:
        progress = self.progress
        figure = self.monitor.figure
        say = self.reporter.say
        counts = {"skipped steps": progress.skipped, "rollbacks": progress.rollbacks}
        say(
            f"done after step {progress.step}: {self.budget.reason_to_stop(progress)}"
            + "".join(f"; {name}: {count}" for name, count in counts.items() if count)
        )
        if not progress.best_step:
            say(f"no validation beat the start's {figure}, so the best model is the start; see {self.experiment.last}")
        best = self.monitor.value(progress.best)
        say(f"best {figure} {best:.5g}, at step {progress.best_step}: {self.experiment.best}")

    def _loop(self, loader: Iterator[Batch]) -> None:
        progress = self.progress
        settings = self.config.trainer
        dataset = self.training.dataset
        every = self.plan.steps_per_epoch if settings.validate_every == "epoch" else settings.validate_every
        pace = Pace(self.config.data.batch_size)

        def fetch() -> list[Batch]:
            with pace.waiting():
                batches = list(islice(loader, settings.accumulate))
            return [finish(dataset, batch, self.device) for batch in batches]

        upcoming = fetch()
        self.saved_at = progress.seconds
        pace.restart()
        while not self.budget.reason_to_stop(progress):
            self.task.set_step(progress.step)
            share = self._share_of_lr()
            batches = upcoming
            steps = self.learner.backward(batches)
            upcoming = fetch()  # While the device is still busy with the backward pass.
            outcome = self.learner.reduce_gradients(steps, time.monotonic() - self.began, self.interrupted.is_set())
            self._count(outcome, steps, batches)
            self.learner.update(outcome, progress.step, share)
            pace.steps += 1
            self._report(outcome, share, pace)
            with pace.paused():
                if progress.step % every == 0:
                    self._validate()
                elif outcome.interrupted or progress.seconds >= self.saved_at + 60 * settings.save_minutes:
                    self._save()
            if outcome.interrupted:
                if not progress.is_validated:
                    with self.selection.finished_weights():
                        if self.rank == 0:
                            save_model(self.model, self.experiment.last)
                self.reporter.say(f"interrupted and saved after step {progress.step}; the same command resumes")
                raise KeyboardInterrupt

    def _share_of_lr(self) -> float:
        progress = self.progress
        spent = self.budget.spent(progress, self.schedule.warmup_steps, progress.warmup_seconds)
        share = self.schedule(Moment(progress.step + 1, spent, progress.staleness))
        if not 0 <= share < math.inf:
            raise ConfigError(f"schedule: {self.config.schedule.name} gives {share} for step {progress.step + 1}")
        return float(share)

    def _count(self, outcome: Outcome, steps: list[list[Step]], batches: list[Batch]) -> None:
        """Advance the counters and record the step's figures. Too many skipped steps in a row end the run."""
        progress = self.progress
        progress.step += 1
        progress.seconds = outcome.seconds
        if progress.step <= max(1, self.schedule.warmup_steps):
            progress.warmup_seconds = outcome.seconds
        if outcome.finite:
            self.skipped_in_a_row = 0
            for phase, parts in zip(self.learner.phases, steps, strict=True):
                for part in parts:
                    self.meter.add(part, "loss" if parts is steps[0] else f"{phase.name}_loss")
        elif not self.learner.overflowed(outcome):
            progress.skipped += 1
            self.skipped_in_a_row += 1
            own_ids = [name for batch in batches for name in batch.ids]
            ids = [name for rank_ids in gather(own_ids, self.ranks) for name in rank_ids]
            what = "gradient" if outcome.losses_are_finite else "loss"
            self.reporter.say(f"warning: step {progress.step} skipped, its {what} is not finite: {', '.join(ids)}")
            if self.skipped_in_a_row >= MAX_SKIPPED_IN_A_ROW:
                raise EnhkitError(
                    f"stopped: {self.skipped_in_a_row} steps in a row had a {what} that is not finite. "
                    "Check the items named above, lower optimizer.lr, or set trainer.precision=32"
                )

    def _report(self, outcome: Outcome, share: float, pace: Pace) -> None:
        """Tell the user and the callbacks of a finished step."""
        progress = self.progress
        self.callback_view.step = progress.step
        self.reporter.advance(progress.step, self.budget.spent(progress), outcome.losses[0])
        for callback in self.callbacks:
            callback.on_step(self.callback_view)
        self._share_stop_request()
        if progress.step % self.config.trainer.log_every == 0 or self.budget.reason_to_stop(progress):
            stats = self.meter.means() | pace.restart()
            stats |= {"lr": self.learner.peak_rates[0][0] * share, "gradient_norm": outcome.gradient_norms[0]}
            self.reporter.training(progress.step, stats)
            for callback in self.callbacks:
                callback.on_log(self.callback_view, stats)
            self._share_stop_request()

    def _share_stop_request(self) -> None:
        """If a callback on any rank has stopped the run, stop on all."""
        if self.callbacks.named and not self.progress.stopped:
            reasons = gather(self.callback_view.reason_to_stop, self.ranks)
            self.progress.stopped = next(filter(None, reasons), None)

    def _validate(self) -> None:
        """Measure and store the finished weights; then write the checkpoint."""
        with self.selection.finished_weights():
            stats, improved = self.selection.measure()
            if self.rank == 0:
                self._write_results(stats, improved)
            with seeded(0, self.device):
                for callback in self.callbacks:
                    callback.on_validation(self.callback_view, stats, improved)
        self._share_stop_request()
        verdict = self.selection.follow_up(stats, improved)
        self.reporter.say(f"validation after step {self.progress.step}: {in_words(stats)}; {verdict}")
        self._save()

    def _write_results(self, stats: dict[str, float], improved: bool) -> None:
        save_model(self.model, self.experiment.last)
        if improved:
            save_model(self.model, self.experiment.best)
        self.experiment.record(self.progress.history)
        self.reporter.validation(self.progress.step, stats, self.validator.preview())

    def _save(self) -> None:
        self.saved_at = self.progress.seconds
        state = {
            "config": self.resolved,
            "init_config": self.start.init_config,
            "head_inits": self.head_inits,
            "items": len(self.training),
            "progress": asdict(self.progress),
            "random": gather(random_state(self.device), self.ranks),
            "learner": self.learner.state_dict(),
            "last_good": self.selection.last_good,
            "best_weights": self.selection.best_weights,
            "callbacks": self.callbacks.state_dict(),
        }
        if self.rank == 0:
            self.experiment.save(state)
