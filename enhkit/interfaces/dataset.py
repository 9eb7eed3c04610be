"""Training and validation data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from enhkit.interfaces.batch import Batch


class Dataset(ABC):
    """The base class of training and validation data. Implement `__len__` and `item`, and set `fields`.

    The constructor's arguments are the dataset's keys in a config. It may also name any of three that the trainer
    supplies: `rate` (the model's, in Hz), `model`, and `training` (false for validation). It should check all its
    files, and list every bad one in a single `ConfigError`.

    A dataset is copied to worker processes, so it must keep neither the model nor open files.

    Attributes:
        fields: The names of the fields in a batch, after `finish`.
        endless: True if items are drawn at random, whatever their index. Training then never repeats an item, and
            the length only sets the size of a validation set.
        sizes: Each item's length, in any unit, if items differ in length. Training then batches similar ones together.

    Examples:
        >>> import numpy as np
        >>> class NoisyTone(Dataset):
        ...     fields = frozenset({"mixture", "references"})
        ...     endless = True
        ...
        ...     def __len__(self):
        ...         return 100
        ...
        ...     def item(self, index, rng):
        ...         tone = np.sin(np.arange(800, dtype=np.float32))
        ...         return {"mixture": tone + rng.standard_normal(800, np.float32), "references": tone[None]}
        >>> NoisyTone().item(0, np.random.default_rng(0))["references"].shape
        (1, 800)
    """

    fields: frozenset[str] = frozenset()
    endless: bool = False
    sizes: Sequence[float] | None = None

    @abstractmethod
    def __len__(self) -> int:
        """The number of items."""

    @abstractmethod
    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Read or draw one item.

        Args:
            index: Which item, from 0.
            rng: The source of all randomness, so that a run can be repeated and resumed.

        Returns:
            Arrays by field name, with time on the last axis, such as `mixture` `([C,] N)` and `references` `(S, N)`.
        """

    def item_id(self, index: int) -> str:
        """Name an item for messages.

        Args:
            index: Which item.

        Returns:
            Its name; by default, the index.
        """
        return str(index)

    def finish(self, batch: Batch) -> Batch:
        """Do the work that is faster a batch at a time on the training device. It must draw no random numbers.

        Args:
            batch: The collated items, on that device.

        Returns:
            The batch that the model gets; by default, the same one.
        """
        return batch
