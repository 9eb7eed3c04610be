"""The sections of a training config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from enhkit.config import Part, convert

Precision = Literal[32, 16, "bf16"]

DEFAULT_EPOCHS = 100
MAX_BATCH_SIZE = 100_000

#: Keys that may change when a run resumes: budgets, what is only measured, and settings that belong to the machine.
FREE_KEYS = {
    *(f"data.{key}" for key in ("workers", "valid_batch_size")),
    *(f"trainer.{key}" for key in ("max_steps", "max_epochs", "max_minutes", "patience", "metrics", "callbacks")),
    *(f"trainer.{key}" for key in ("device", "devices", "precision", "accumulate", "log_every", "save_minutes")),
}


def _at_least(section: object, least: float, *keys: str, strictly: bool = False) -> None:
    for key in keys:
        value = getattr(section, key)
        if isinstance(value, int | float) and (value < least or (strictly and value == least)):
            raise ValueError(f"{key} must be {'more than' if strictly else 'at least'} {least}, not {value:g}")


@dataclass
class DataConfig:
    """The `data` section of a training config.

    Args:
        train: A dataset, or a list of them, each with an optional `weight`.
        valid: A dataset or a list of them. Without it, items are taken from `train`.
        batch_size: The items in one optimiser step, over all devices.
        valid_batch_size: By default, what one device takes at a time in training.
        workers: Loading processes for each device; 0 loads in the training process.
    """

    train: Part | list[Part]
    valid: Part | list[Part] | None = None
    batch_size: int = 16
    valid_batch_size: int | None = None
    workers: int = 1

    def __post_init__(self) -> None:
        _at_least(self, 1, "batch_size", "valid_batch_size")
        _at_least(self, 0, "workers")
        if self.batch_size > MAX_BATCH_SIZE:
            raise ValueError(f"batch_size counts items, at most {MAX_BATCH_SIZE:,}, and is {self.batch_size:,}")
        if [] in (self.train, self.valid):
            raise ValueError("a list of datasets must hold at least one")


@dataclass
class TrainerConfig:
    """The `trainer` section of a training config. The first budget that is spent ends the run.

    Args:
        max_steps: A budget in optimiser steps.
        max_epochs: A budget in epochs; 100 if no budget is given.
        max_minutes: A budget in minutes.
        validate_every: The steps between validations, or `epoch`.
        metrics: Registered metrics to compute in each validation.
        monitor: The validation figure or metric that chooses the best model.
        mode: Whether `monitor` should fall or rise. It is known for losses and registered metrics.
        patience: Stop after this many validations in a row without improvement.
        rollback: After a validation without improvement, go back to the state at the best one.
        freeze: Dotted names of the modules and parameters that do not learn. Wildcards are allowed.
        callbacks: Registered callbacks.
        clip: The largest gradient norm; 0 for no clipping.
        clip_by: Whether that is the norm of all gradients together, or of each tensor.
        average: The decay of the moving average of the weights; 0 for none.
        device: `auto` is CUDA if there is one, and otherwise the CPU.
        devices: The number of devices on each node.
        precision: The type of the forward pass. A CPU without instructions for a 16-bit type uses 32.
        accumulate: The number of parts in which each device takes its share of a batch.
        log_every: The steps between points on the training curves.
        save_minutes: The longest time between checkpoints.
    """

    max_steps: int | None = None
    max_epochs: int | None = None
    max_minutes: float | None = None
    validate_every: int | Literal["epoch"] = 1000
    metrics: list[str] = field(default_factory=list)
    monitor: str = "loss"
    mode: Literal["min", "max"] | None = None
    patience: int | None = None
    rollback: bool = False
    freeze: list[str] = field(default_factory=list)
    callbacks: list[Part] = field(default_factory=list)
    clip: float | None = 5.0
    clip_by: Literal["global", "tensor"] = "global"
    average: float | None = 0.999
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    devices: int | None = None
    precision: Precision = 32
    accumulate: int = 1
    log_every: int = 50
    save_minutes: float = 10.0

    def __post_init__(self) -> None:
        _at_least(self, 1, "max_steps", "max_epochs", "validate_every", "patience")
        _at_least(self, 1, "devices", "accumulate", "log_every")
        _at_least(self, 0, "max_minutes", strictly=True)
        _at_least(self, 0, "clip", "save_minutes")
        if not 0 <= (self.average or 0) < 1:
            raise ValueError("average is a decay below 1, such as 0.999; 0 turns averaging off")
        if not (self.max_steps or self.max_epochs or self.max_minutes):
            self.max_epochs = DEFAULT_EPOCHS


@dataclass
class TrainingConfig:
    """A whole training config. Build one with `parse`.

    Args:
        data: The datasets and the batch size.
        model: The model's section, or the name of a registered model. With `init`, only the keys to change.
        init: A trained model to fine-tune.
        seed: The seed of the initial weights, the items and dropout.
        task: How the model learns: `supervised`, `adversarial`, `distil` or a plugin's task.
        optimizer: A registered optimiser with its options.
        schedule: A registered learning rate schedule with its options.
        trainer: Budgets, validation, devices and logging.

    Examples:
        >>> config = TrainingConfig.parse({"data": {"train": "folders"}, "trainer": {"max_steps": 500}})
        >>> config.trainer.max_steps, config.optimizer.name
        (500, 'adamw')
    """

    data: DataConfig
    model: dict[str, Any] | str | None = None
    init: str | None = None
    seed: int = 0
    task: Part = field(default_factory=lambda: Part("supervised", "task"))
    optimizer: Part = field(default_factory=lambda: Part("adamw", "optimizer"))
    schedule: Part = field(default_factory=lambda: Part("cosine", "schedule"))
    trainer: TrainerConfig = field(default_factory=TrainerConfig)

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"seed must lie between 0 and 2**32, not {self.seed}")
        for part in (self.task, self.optimizer, self.schedule):
            part.name = part.name.lower()

    @staticmethod
    def parse(config: Mapping[str, Any]) -> "TrainingConfig":
        """Check a config as YAML gives it. The options of its parts are checked when those are built.

        Args:
            config: The sections, as plain dicts and values.

        Returns:
            The config, with defaults filled in.

        Raises:
            ConfigError: A key is unknown or missing, or a value is of the wrong type or out of range.
        """
        defaulted = ("task", "optimizer", "schedule")
        given = {key: value for key, value in config.items() if value is not None or key not in defaulted}
        return convert(given, TrainingConfig)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """The settings of two plain configs that differ and that a resumed run must keep.

    A key that `old` lacks came with a later release, and is no difference.
    """
    if path in FREE_KEYS or (path == "data.valid" and old and new):  # Without it, training items are held out.
        return
    if isinstance(old, Mapping) and isinstance(new, Mapping) and old.get("name") == new.get("name"):
        for key in old:
            yield from differences(old[key], new.get(key), f"{path}.{key}" if path else key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}.{place}")
    elif old != new:
        yield f"{path} was {old!r} and is now {new!r}"
