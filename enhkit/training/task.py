"""Tasks: how a model is trained, and what only training needs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from torch import Tensor, nn

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Model, Step, is_runnable


@dataclass
class Phase:
    """Weights that learn from one loss, with one optimiser.

    Args:
        module: Holds the weights. The loss may pass through other modules, and leaves their weights alone.
        loss: Gives a batch's loss.
        optimizer: A registered optimiser; by default, one more of the config's `optimizer` section.
    """

    module: nn.Module
    loss: Callable[[Batch], Step]
    optimizer: Part | None = None


class Task(nn.Module):
    """Trains a model under its own loss. Subclasses add losses, and modules such as a discriminator.

    A subclass's other constructor arguments are the keys of the config's `task` section.
    A task's modules and buffers move to the device and are kept in the checkpoint, but not in the model folder.

    Args:
        model: The model to train. The trainer supplies it.

    Examples:
        >>> class Doubled(Task):
        ...     def loss(self, batch):
        ...         step = self.model(batch)
        ...         return Step(2 * step.loss, step.weight, step.stats)
    """

    model: Model

    def __init__(self, model: Model) -> None:
        super().__init__()
        object.__setattr__(self, "model", model)  # As a submodule, its weights would count as the task's too.
        #: The number of finished optimiser steps.
        self.step = 0

    @property
    def fields(self) -> dict[str, str]:
        """The fields that the data must have, each with advice for a user whose data lacks it."""
        return self.model.fields

    @property
    def input_kinds(self) -> Mapping[str, str]:
        """Which of those fields are further inputs, each `aligned` or `once`."""
        return self.model.traits.inputs if is_runnable(self.model) else {}

    def phases(self) -> dict[str, Phase]:
        """The phases by name, the model's first. They take each batch in this order, and are updated together."""
        return {"model": Phase(self.model, self.loss)}

    def set_step(self, step: int) -> None:
        """Record the run's progress. The trainer calls this before each step and validation.

        Args:
            step: The number of finished optimiser steps.
        """
        self.step = step
        self.model.set_step(step)

    def loss(self, batch: Batch) -> Step:
        """Compute the loss that the model learns from.

        Args:
            batch: A training batch, on the device.

        Returns:
            The loss, its weight and the statistics to log.
        """
        return self.model(batch)

    def complete(self, batch: Batch) -> Batch:
        """Add the fields that the model needs and the data lacks, such as a teacher's references.

        The trainer calls this wherever the model gets a batch outside a phase: in validation and calibration.

        Args:
            batch: A batch from the dataset, on the device.

        Returns:
            A batch that the model's `forward` accepts.
        """
        return batch

    def check_data(self, batches: Iterator[Batch]) -> None:
        """Refuse training data that this task cannot learn from. It is called before the run writes anything.

        Args:
            batches: The completed training batches, without end. Each is loaded only if it is asked for.

        Raises:
            ConfigError: The data does not suit the task.
        """

    def evaluate(self, batch: Batch) -> Step:
        """Measure the model on a validation batch.

        Args:
            batch: The result of `complete`.

        Returns:
            The loss, its weight and the statistics.
        """
        return self.model(batch)


def build_task(part: Part, model: Model) -> Task:
    model.check_trainable()
    task = part.build("task", model=model)
    if not isinstance(task, Task):
        raise ConfigError(f"task: {part.name} must be a subclass of enhkit.training.Task")
    return task


def waveform_lengths(batch: Batch) -> Tensor | None:
    """The lengths, in samples, of a batch's references and of their estimates."""
    return batch.lengths("mixture" if "mixture" in batch else "references")
