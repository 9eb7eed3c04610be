"""The interface between a model and the trainer."""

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
    """What a model returns for one batch of training or validation data.

    Args:
        loss: The scalar to minimise.
        weight: How much this batch counts in a mean over batches; usually its number of items.
        stats: Further scalars to log, by name.
    """

    loss: Tensor
    weight: float | Tensor
    stats: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Signal:
    """Describes a field that passes from one model to another: a waveform `(B, N)`, or frames `(B, T, size)`.

    Args:
        field: Its name in a `Batch`.
        rate: The sample rate of the audio, in Hz.
        hop: The samples from one frame to the next; 1 for a waveform.
        size: The values in a frame; `None` for a waveform.

    Examples:
        >>> print(Signal("mel", 16000, hop=160, size=80))
        frames of 80 values, with a hop of 160 at 16000 Hz
    """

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
    """A waveform for TensorBoard, which also shows its spectrogram.

    Args:
        samples: The waveform, `(N,)`.
        rate: Its sample rate, in Hz.
    """

    samples: Tensor
    rate: int


@dataclass
class Picture:
    """A matrix for TensorBoard.

    Args:
        values: The matrix, `(T, F)`. It is drawn with time to the right.
    """

    values: Tensor


class Model(nn.Module, ABC):
    """The base class of anything that enhkit can train, store, or attach to another model as a head.

    Implement `fields`, `forward` and `predict`; the other methods are optional hooks. To add a network for enhancement
    or separation, write a `Separator` instead, which `EnhancementModel` then trains and runs.

    Args:
        rate: The sample rate, in Hz.

    Attributes:
        config: The config with its defaults filled in. `build_model` sets it.
        takes: The field that `predict` reads. A model that states `takes` and `gives` can be a head.
        gives: The main field that `predict` returns.
        rival_keys: For each config key, the keys that state the same thing in another way. When fine-tuning sets
            the key, the stored values of those others are dropped.
    """

    config: Part
    takes: Signal | None = None
    gives: Signal | None = None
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
        """Compute the loss.

        Args:
            batch: Data with all of `fields`.

        Returns:
            The loss and statistics. In evaluation mode, these may include measures that cost too much in training.
        """

    @abstractmethod
    def predict(self, batch: Batch) -> Batch:
        """Run the model without references or labels.

        Args:
            batch: The model's inputs.

        Returns:
            Its results, including the field that `gives` names.
        """

    def step_with_estimates(self, batch: Batch) -> tuple[Step, Tensor, Tensor]:
        """Compute the loss, and also return the waveforms, for a task such as adversarial training.

        Args:
            batch: Data with all of `fields`, and `references`.

        Returns:
            The step, the estimates and their references. Both waveforms are `(B, S, [C,] N)`, in the same order,
            with the mixture's lengths and zeros beyond them. Gradients pass through the estimates.

        Raises:
            ConfigError: The data has no references, or the model gives no waveform.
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
        estimates = zero_padding(estimates, lengths, -1)
        references = zero_padding(batch["references"], lengths, -1)
        return self(batch), estimates, references

    def check_trainable(self) -> None:
        """Raise `ConfigError` if a part that only training needs is missing. A stored model loads without it."""

    def inherit(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Choose the weights that fine-tuning starts from. It is called once.

        Args:
            weights: The state dict of the trained model.

        Returns:
            The weights to load; by default, all of them.
        """
        return dict(weights)

    def prepare(self, batches: Iterable[Batch]) -> None:
        """Measure statistics of the data and keep them in buffers. It is called once, before training from scratch.

        Args:
            batches: The training data. It is endless, so take only as many as you need.
        """

    def set_step(self, step: int) -> None:
        """Follow the progress of training, for a schedule that must survive a resume. It is called before each step.

        Args:
            step: The number of optimiser steps that have finished.
        """

    def calibrate(self, batches: Iterable[Batch]) -> None:
        """Update buffers that depend on the trained weights. It is called before each save.

        Args:
            batches: A few training batches.
        """

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        """Choose what TensorBoard shows.

        Args:
            batch: A validation batch.

        Returns:
            Sounds and pictures of its first item, by name; by default, none.
        """
        return {}

    def compare(self, prediction: Batch, target: Batch) -> Tensor:
        """Measure the distance between two results of `predict`, for use as a head with `loss: match`.

        Args:
            prediction: The result for the enhanced signal.
            target: The result for the clean reference.

        Returns:
            A scalar; by default, the mean squared error of the field that `gives` names.
        """
        assert self.gives is not None
        name = self.gives.field
        error = (prediction[name] - target[name]).square()
        return masked_mean(error, target.lengths(name), range(1, error.ndim)).mean()
