"""The sections of a training config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from enhkit.config import Part, convert

DEFAULT_EPOCHS = 100

#: Keys that may change when a run resumes: budgets, and settings that belong to the machine.
FREE_KEYS = {
    *(f"data.{key}" for key in ("workers", "valid_batch_size")),
    *(f"trainer.{key}" for key in ("max_steps", "max_epochs", "max_minutes", "patience")),
    *(f"trainer.{key}" for key in ("device", "devices", "precision", "accumulate", "log_every", "save_minutes")),
}


def _at_least(section: object, least: float, *keys: str, strictly: bool = False) -> None:
    for key in keys:
        value = getattr(section, key)
        if isinstance(value, int | float) and (value < least or (strictly and value == least)):
            raise ValueError(f"{key} must be {'more than' if strictly else 'at least'} {least}, not {value:g}")


@dataclass
class DataConfig:
    train: Part
    valid: Part | None = None
    batch_size: int = 16
    valid_batch_size: int | None = None
    workers: int = 1

    def __post_init__(self) -> None:
        _at_least(self, 1, "batch_size", "valid_batch_size")
        _at_least(self, 0, "workers")


@dataclass
class OptimizerConfig:
    name: Literal["adam", "adamw", "sgd", "muon"] = "adamw"
    lr: float = 1e-3
    weight_decay: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    momentum: float = 0.95

    def __post_init__(self) -> None:
        _at_least(self, 0, "lr", "eps", strictly=True)
        _at_least(self, 0, "weight_decay")
        if not all(0 <= value < 1 for value in (*self.betas, self.momentum)):
            raise ValueError("betas and momentum must be at least 0 and less than 1")


@dataclass
class ScheduleConfig:
    name: Literal["constant", "cosine", "linear", "noam", "plateau"] = "cosine"
    warmup_steps: int = 0
    hold: float = 0.0
    floor: float = 0.0
    factor: float = 0.5
    patience: int = 3

    def __post_init__(self) -> None:
        _at_least(self, 0, "warmup_steps")
        _at_least(self, 1, "patience")
        if self.name == "noam" and not self.warmup_steps:
            raise ValueError("noam needs warmup_steps, the step at which the learning rate peaks")
        if not (0 <= self.hold < 1 and 0 <= self.floor < 1):
            raise ValueError("hold and floor must be at least 0 and below 1; for a steady rate, use name: constant")
        if not 0 < self.factor < 1:
            raise ValueError("factor must be above 0 and below 1")


@dataclass
class TrainerConfig:
    max_steps: int | None = None
    max_epochs: int | None = None
    max_minutes: float | None = None
    validate_every: int | Literal["epoch"] = 1000
    monitor: str = "loss"
    mode: Literal["min", "max"] | None = None
    patience: int | None = None
    rollback: bool = False
    clip: float | None = 5.0
    clip_by: Literal["global", "tensor"] = "global"
    average: float | None = 0.999
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    devices: int | None = None
    precision: Literal[32, 16, "bf16"] = 32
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
        if self.mode is None and self.monitor.endswith("loss"):
            self.mode = "min"
        if self.mode is None and self.monitor in ("si_snr", "accuracy"):
            self.mode = "max"
        if self.mode is None:
            raise ValueError(f"say whether {self.monitor!r} should fall or rise: set trainer.mode to min or max")


@dataclass
class TrainingConfig:
    """A whole training config. `docs/training.md` explains each key."""

    data: DataConfig
    model: dict[str, Any] | str | None = None
    init: str | None = None
    seed: int = 0
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"seed must lie between 0 and 2**32, not {self.seed}")

    @staticmethod
    def parse(config: Mapping[str, Any]) -> "TrainingConfig":
        """Check a config as YAML gives it. `optimizer: adam` is short for `optimizer: {name: adam}`."""
        named = {key: {"name": config[key]} for key in ("optimizer", "schedule") if isinstance(config.get(key), str)}
        return convert({**config, **named}, TrainingConfig)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """The settings of two plain configs that differ and that a resumed run must keep.

    A key that `old` lacks came with a later release, and is no difference.
    """
    if isinstance(old, Mapping) and isinstance(new, Mapping) and old.get("name") == new.get("name"):
        for key in old:
            yield from differences(old[key], new.get(key), f"{path}.{key}" if path else key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}.{place}")
    elif old != new and path not in FREE_KEYS:
        yield f"{path} was {old!r} and is now {new!r}"
