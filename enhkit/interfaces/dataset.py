"""Training and validation data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from enhkit.interfaces.batch import Batch


class Dataset(ABC):
    """Items for a model. The constructor checks all files, and reports every offender in one `ConfigError`.

    It is given those of these that it names: `rate` (the model's), `model`, and `training` (false for validation).
    It is copied to worker processes, so it keeps neither the model nor open files.
    """

    #: The fields of a finished batch.
    fields: frozenset[str] = frozenset()
    #: True when items are drawn by `rng` alone: training then never repeats, and the length sizes validation.
    endless: bool = False
    #: Each item's length in any unit, when items differ in length: training then batches similar ones together.
    sizes: Sequence[float] | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """One item, time on the last axis of each array. All randomness comes from `rng`."""

    def item_id(self, index: int) -> str:
        """What messages call the item."""
        return str(index)

    def finish(self, batch: Batch) -> Batch:
        """Work that is done a batch at a time on the training device. It draws no random numbers."""
        return batch
