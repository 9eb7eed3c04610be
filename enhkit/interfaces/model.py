"""All that the trainer knows of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor, nn

from enhkit.audio.samples import MAX_RATE, MIN_RATE
from enhkit.config.schema import Part
from enhkit.errors import ConfigError
from enhkit.interfaces.batch import Batch
from enhkit.layers.padding import masked_mean, zero_padding


@dataclass
class Step:
    """A batch's scalar `loss` and `stats`. Means over batches count each batch `weight` times."""

    loss: Tensor
    weight: float | Tensor
    stats: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Signal:
    """A field that passes between models: a waveform `(B, N)`, or with `hop` and `size`, frames `(B, T, size)`."""

    field: str
    rate: int
    hop: int = 1
    size: int | None = None

    def __str__(self) -> str:
        if self.size is None:
            return f"a waveform at {self.rate} Hz"
        return f"frames of {self.size} values, with a hop of {self.hop} at {self.rate} Hz"


@dataclass
class Audio:
    """A waveform `(N,)` for TensorBoard, which gets its spectrogram too."""

    samples: Tensor
    rate: int


@dataclass
class Picture:
    """A matrix `(T, F)` for TensorBoard, drawn with time to the right."""

    values: Tensor


class Model(nn.Module, ABC):
    """Anything that enhkit can train, store, or attach to another model as a head."""

    #: The resolved config; `build_model` sets it.
    config: Part
    #: What `predict` reads and its main result. A model that states them can be a head.
    takes: Signal | None = None
    gives: Signal | None = None
    #: Config keys that state one thing in several ways. When fine-tuning sets one, its rivals' old values are dropped.
    rival_keys: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    def __init__(self, rate: int) -> None:
        super().__init__()
        if not MIN_RATE <= rate <= MAX_RATE:
            raise ValueError(f"rate is in Hz, such as 16000, from {MIN_RATE} to {MAX_RATE}; not {rate}")
        self.rate = rate

    @property
    @abstractmethod
    def fields(self) -> dict[str, str]:
        """The data fields that training needs, each with advice for a user whose data lacks it."""

    @abstractmethod
    def forward(self, batch: Batch) -> Step:
        """The loss. In evaluation mode, `stats` may hold measures too costly for training."""

    @abstractmethod
    def predict(self, batch: Batch) -> Batch:
        """The model's results, from the inputs alone."""

    def step_with_estimates(self, batch: Batch) -> tuple[Step, Tensor, Tensor]:
        """The loss, with the waveforms of the estimates and of their references, for a task that judges them further.

        Both are `(B, S, [C,] N)`, in the same order, with the mixture's lengths and zeros beyond them.
        Gradients pass through the estimates.
        """
        prediction = self.predict(batch)
        gives_waveform = self.gives is not None and self.gives.size is None
        if "references" not in batch or not ("estimates" in prediction or gives_waveform):
            raise ConfigError("this needs data with references, and a model that gives a waveform or `estimates`")
        if "estimates" in prediction or self.gives is None:
            estimates = prediction["estimates"]
        else:
            estimates = prediction[self.gives.field][:, None]
        lengths = batch.lengths("mixture")
        return self(batch), zero_padding(estimates, lengths, -1), zero_padding(batch["references"], lengths, -1)

    def check_trainable(self) -> None:
        """Raise `ConfigError` if a part that only training needs is missing. A stored model loads without it."""

    def inherit(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Those of a trained model's `weights` that this one should start from. Fine-tuning calls it once."""
        return dict(weights)

    def prepare(self, batches: Iterable[Batch]) -> None:
        """Fit statistics into buffers, once, before training from scratch. `batches` is endless: take what you need."""

    def set_step(self, step: int) -> None:
        """Told the number of finished optimiser steps before each one, for schedules that survive a resume."""

    def calibrate(self, batches: Iterable[Batch]) -> None:
        """Fit buffers that depend on the trained weights. It runs before each save, on a few training batches."""

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        """What TensorBoard shows of the first item of a validation batch."""
        return {}

    def compare(self, prediction: Batch, target: Batch) -> Tensor:
        """The scalar distance between two results of `predict`, for a head that matches the clean reference's."""
        assert self.gives is not None
        name = self.gives.field
        error = (prediction[name] - target[name]).square()
        return masked_mean(error, target.lengths(name), range(1, error.ndim)).mean()
