"""Measuring a model on the validation items."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from enhkit.errors import ConfigError, EnhkitError, InputError
from enhkit.interfaces import Audio, Batch, Model, Picture
from enhkit.models.folder import load_model
from enhkit.training.batches import finish, load, validation_orders
from enhkit.training.cluster import choose_accelerator, seeded
from enhkit.training.config import TrainingConfig
from enhkit.training.meter import Meter
from enhkit.training.splits import Split, validation_split

#: A validation set up to this size is loaded once and kept.
KEPT_BYTES = 500e6


@contextmanager
def trying(what: str) -> Iterator[None]:
    """Report a failure on the first batches as a mismatch between model and data, which it nearly always is."""
    try:
        yield
    except (EnhkitError, torch.OutOfMemoryError):
        raise
    except (RuntimeError, ValueError, LookupError) as error:
        raise ConfigError(
            f"the model cannot run on {what}: {type(error).__name__}: {error} (ENHKIT_TRACEBACK=1 shows where)"
        ) from error


class Validator:
    """Each rank takes whole batches in turn. None is padded out or repeated, so every item counts once."""

    def __init__(
        self, split: Split, config: TrainingConfig, device: torch.device, rank: int = 0, ranks: int = 1
    ) -> None:
        self.split, self.dataset, self.device, self.ranks = split, split.dataset, device, ranks
        size = config.data.valid_batch_size or -(-config.data.batch_size // (ranks * config.trainer.accumulate))
        orders = validation_orders(split, size)
        self.orders = orders[rank::ranks]
        self.workers = config.data.workers if len(self.orders) > 1 else 0
        try:
            self.sample = next(load(split, [orders[len(orders) // 2][:2]]))
            self.kept = self._read_through()
        except InputError as error:
            raise ConfigError(f"a validation item cannot be used: {error}") from error

    def _read_through(self) -> list[Batch] | None:
        """Read every item now, so that a damaged one shows before training does. Keep them if they are few."""
        kept, size = [], 0
        for batch in load(self.split, self.orders, self.workers):
            size += sum(batch[name].nbytes for name in batch)
            if size <= KEPT_BYTES:  # Cloned, because a worker's tensors each hold shared memory and an open file.
                lengths = {name: sizes.clone() for name in batch if (sizes := batch.lengths(name)) is not None}
                kept.append(Batch({name: batch[name].clone() for name in batch}, lengths, batch.ids))
        return kept if size <= KEPT_BYTES else None

    @torch.no_grad()
    def measure(self, model: Model) -> dict[str, float]:
        """In full precision, as the saved model will run."""
        meter = Meter(self.ranks)
        with seeded(0, self.device):
            for batch in load(self.split, self.orders, self.workers) if self.kept is None else self.kept:
                meter.add(model(finish(self.dataset, batch, self.device)))
        return meter.means()

    @torch.no_grad()
    def rehearse(self, model: Model) -> list[str]:
        """The names of the model's statistics, from a trial on two items."""
        with seeded(0, self.device), trying("the validation data"):
            return ["loss", *model(finish(self.dataset, self.sample, self.device)).stats]

    @torch.no_grad()
    def preview(self, model: Model) -> dict[str, Audio | Picture]:
        with seeded(0, self.device):
            return model.preview(finish(self.dataset, self.sample, self.device))


def validate(config: Mapping[str, Any], model: str | Path) -> dict[str, float]:
    """The loss and statistics of a saved model, under its own loss, on the validation data of a training config."""
    parsed = TrainingConfig.parse(config)
    device = torch.device(choose_accelerator(parsed.trainer.device))
    module = load_model(model)
    validator = Validator(validation_split(parsed.data, module), parsed, device)
    validator.rehearse(module.to(device))
    return validator.measure(module)
