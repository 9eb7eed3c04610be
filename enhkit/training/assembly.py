"""From a config to the parts of a run, with every check that needs no device."""

from typing import Any

import torch

from enhkit.config import to_plain
from enhkit.errors import ConfigError
from enhkit.training.batches import TrainingPlan
from enhkit.training.callbacks import Callbacks
from enhkit.training.cluster import make_fabric, seeded
from enhkit.training.config import TrainingConfig
from enhkit.training.freezing import freeze
from enhkit.training.monitor import Monitor
from enhkit.training.optimizers import build_optimizers
from enhkit.training.progress import Budget
from enhkit.training.schedules import build_schedule
from enhkit.training.splits import build_splits
from enhkit.training.start import starting_model
from enhkit.training.task import build_task


class Assembly:
    """Built before other ranks are started or anything is written. The datasets come last, as they take longest."""

    def __init__(self, config: TrainingConfig, init_config: dict[str, Any] | None = None) -> None:
        self.config = config
        self.fabric, self.ranks = make_fabric(config.trainer)
        #: Into how many parts a step's batch is cut.
        self.parts = self.ranks * config.trainer.accumulate
        if config.data.batch_size < self.parts:
            raise ConfigError(
                f"data.batch_size is the whole batch, and {config.data.batch_size} items cannot be shared among "
                f"{self.ranks} device(s) with trainer.accumulate at {config.trainer.accumulate}"
            )
        self.monitor = Monitor.of(config.trainer)
        self.schedule = build_schedule(config.schedule)
        with seeded(config.seed, torch.device("cpu")):
            self.start = starting_model(config.model, config.init, init_config)
            self.frozen = freeze(self.start.model, config.trainer.freeze)
            self.task = build_task(config.task, self.start.model)
            self.callbacks = Callbacks(config.trainer.callbacks)
            for phase in self.task.phases().values():  # A trial: some optimisers must be built on the final device.
                build_optimizers(phase.module, phase.optimizer or config.optimizer)
        self.training, self.valid = build_splits(config.data, self.task, config.seed)
        self.plan = TrainingPlan(self.training, config.data.batch_size, config.seed)
        self.budget = Budget(config.trainer, self.plan.steps_per_epoch)
        #: The config with every default filled in.
        self.resolved: dict[str, Any] = to_plain(config) | {"model": to_plain(self.start.model.config)}
        self.resolved["trainer"]["mode"] = "max" if self.monitor.should_rise else "min"
