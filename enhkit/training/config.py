"""The sections of a training config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from enhkit.config import Part, convert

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


@dataclass
class TrainingConfig:
    """A whole training config. `docs/training.md` explains each key."""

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
        """Check a config as YAML gives it. The options of its parts are checked when those are built."""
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
