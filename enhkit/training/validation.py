"""Measuring a model on the validation items."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from enhkit.errors import ConfigError, InputError
from enhkit.interfaces import Audio, Batch, Picture
from enhkit.metrics import metric_columns, score_arrays
from enhkit.models.folder import load_model
from enhkit.training.batches import finish, load, validation_orders
from enhkit.training.cluster import choose_accelerator, seeded
from enhkit.training.config import TrainingConfig
from enhkit.training.failures import explained, size_in_bytes, trying
from enhkit.training.meter import Meter
from enhkit.training.monitor import Monitor, check_metrics, waveform_pairs, why_unscored
from enhkit.training.splits import Split, validation_split
from enhkit.training.task import Task, build_task

#: A validation set up to this size is loaded once and kept.
KEPT_BYTES = 500e6


class Validator:
    """Each rank takes whole batches in turn. None is padded out or repeated, so every item counts once."""

    def __init__(
        self, task: Task, split: Split, config: TrainingConfig, device: torch.device, rank: int = 0, ranks: int = 1
    ) -> None:
        self.task = task
        self.split = split
        self.device = device
        self.ranks = ranks
        self.metrics = Monitor.of(config.trainer).metrics
        self.has_references = "references" in split.dataset.fields
        check_metrics(self.metrics, self.has_references)
        training_size = math.ceil(config.data.batch_size / (ranks * config.trainer.accumulate))
        orders = validation_orders(split, config.data.valid_batch_size or training_size)
        middle_batch = orders[len(orders) // 2]
        self.orders = orders[rank::ranks]
        self.workers = config.data.workers if len(self.orders) > 1 else 0
        try:
            self.sample = next(load(split, [middle_batch[:2]]))
            self.kept = self._read_through()
        except InputError as error:
            raise ConfigError(f"a validation item cannot be used: {error}") from error

    def _read_through(self) -> list[Batch] | None:
        """Read every item now, so that a damaged one shows before training does. Keep them if they are few."""
        kept = []
        size = 0
        for batch in load(self.split, self.orders, self.workers):
            size += size_in_bytes([batch])
            if size <= KEPT_BYTES:  # Cloned, because a worker's tensors each hold shared memory and an open file.
                lengths = {name: sizes.clone() for name in batch if (sizes := batch.lengths(name)) is not None}
                kept.append(Batch({name: batch[name].clone() for name in batch}, lengths, batch.ids))
        return kept if size <= KEPT_BYTES else None

    def _ready(self, batch: Batch) -> Batch:
        return self.task.complete(finish(self.split.dataset, batch, self.device))

    def _scores(self, estimates: np.ndarray, references: np.ndarray, metrics: list[str]) -> dict[str, float]:
        return score_arrays(metrics, estimates, references if self.has_references else None, self.task.model.rate)

    def _pairs(self, batches: Iterable[Batch]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for batch in batches:
            yield from waveform_pairs(self.task.model, self._ready(batch))

    @torch.no_grad()
    def measure(self) -> dict[str, float]:
        """The model's figures and the metrics, in full precision, as the saved model will run."""
        figures = Meter(self.ranks)
        scores = Meter(self.ranks)
        with seeded(0, self.device):
            batches = load(self.split, self.orders, self.workers) if self.kept is None else self.kept
            for batch in batches:
                batch = self._ready(batch)
                figures.add(self.task.evaluate(batch))
                if not self.metrics:
                    continue
                for pair in waveform_pairs(self.task.model, batch):
                    for column, value in self._scores(*pair, self.metrics).items():
                        scores.record(column, value)
        return figures.means() | dict.fromkeys(metric_columns(self.metrics), np.nan) | scores.means()

    @torch.no_grad()
    def dry_run(self) -> list[str]:
        """The names of the figures, from a trial on two items of all that validation does."""
        with seeded(0, self.device), trying("the validation data"):
            stats = self.task.evaluate(self._ready(self.sample)).stats
            self.preview()
            for metric in self.metrics:
                self._try_metric(metric)
        return ["loss", *stats, *metric_columns(self.metrics)]

    def _try_metric(self, metric: str) -> None:
        """Stop at the first item that it can score."""
        for pair in self._pairs(chain([self.sample], load(self.split, validation_orders(self.split, 1)))):
            if self._scores(*pair, [metric]):
                return
        reason = why_unscored(metric, *pair, self.task.model.rate)
        raise ConfigError(f"the metric {metric} can score none of the validation items: {reason}")

    @torch.no_grad()
    def preview(self) -> dict[str, Audio | Picture]:
        with seeded(0, self.device):
            return self.task.model.preview(self._ready(self.sample))


def validate(config: Mapping[str, Any], model: str | Path) -> dict[str, float]:
    """Measure a saved model on a training config's validation data, as a run does.

    Args:
        config: A training config. Its `data`, `task`, `trainer.metrics` and `trainer.device` are used.
        model: A model folder, or the name of a bundled model.

    Returns:
        The model's own loss and statistics, and the metrics, each a mean over the data.

    Raises:
        ConfigError: The config is wrong, or the model cannot run on the data.
    """
    parsed = TrainingConfig.parse(config)
    device = torch.device(choose_accelerator(parsed.trainer.device))
    module = load_model(model).to(device)
    with seeded(parsed.seed, torch.device("cpu")):
        task = build_task(parsed.task, module).to(device).eval()
    with explained():
        validator = Validator(task, validation_split(parsed.data, task), parsed, device)
        validator.dry_run()
        return validator.measure()
