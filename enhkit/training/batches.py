"""Which items make which batch, and loading them.

Item `n` of a run depends on the seed and on `n` alone. Resuming therefore needs only the step number,
and workers, ranks and accumulation change who loads an item but never what it is.
"""

import gc
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import count

import numpy as np
import torch

from enhkit.errors import EnhkitError, InputError
from enhkit.interfaces import Batch, Dataset
from enhkit.training.blend import collate
from enhkit.training.interrupts import outlast_signals
from enhkit.training.splits import Split

#: For each item of a batch, its index in the dataset and the seed of its random generator.
Order = list[tuple[int, tuple[int, ...]]]

#: The first number of a seed, which keeps the random streams of a run apart.
_TRAINING = 1
_VALIDATION = 2
_SHUFFLE = 3
#: Items are batched by length, after each length is changed at random by up to this share.
SIZE_JITTER = 0.1
#: How many other items are tried in place of one that cannot be read.
MAX_REPLACEMENTS = 20
#: How many batches each worker keeps ready.
PREFETCHED = 4


class TrainingPlan:
    """The items of every step. An epoch's last batch is filled up from its first, so all batches are full."""

    def __init__(self, split: Split, batch_size: int, seed: int) -> None:
        self.split = split
        self.batch_size = batch_size
        self.seed = seed
        self.steps_per_epoch = math.ceil(len(split) / batch_size)
        self._epoch = -1
        self._table = np.empty(0)

    def _shuffled(self, epoch: int) -> np.ndarray:
        """The dataset indices of an epoch, `(steps, batch_size)`."""
        rng = np.random.default_rng((_SHUFFLE, self.seed, epoch))
        places = np.resize(rng.permutation(len(self.split)), self.steps_per_epoch * self.batch_size)
        if self.split.sizes is not None:  # The jitter gives an item other neighbours in each epoch.
            jitter = rng.uniform(1 - SIZE_JITTER, 1 + SIZE_JITTER, len(places))
            places = places[np.argsort(self.split.sizes[places] * jitter, kind="stable")]
        batches = rng.permutation(places.reshape(-1, self.batch_size))
        return self.split.indices[batches]

    def order(self, step: int) -> Order:
        """The whole batch of a step, counted from 0."""
        numbers = range(step * self.batch_size, (step + 1) * self.batch_size)
        indices = list(numbers)
        if not self.split.dataset.endless:
            epoch, row = divmod(step, self.steps_per_epoch)
            if epoch != self._epoch:
                self._epoch = epoch
                self._table = self._shuffled(epoch)
            indices = self._table[row].tolist()
        return [(index, (_TRAINING, self.seed, number)) for index, number in zip(indices, numbers, strict=True)]

    def orders(self, first_step: int, parts: int, rank: int = 0, ranks: int = 1) -> Iterator[Order]:
        """Without end: each step's batch cut into `parts`, and of those, the ones that fall to `rank`."""
        for step in count(first_step):
            order = self.order(step)
            yield from (order[part::parts] for part in range(rank, parts, ranks))


def cut(items: Order, batch_size: int) -> list[Order]:
    return [items[start : start + batch_size] for start in range(0, len(items), batch_size)]


def validation_orders(split: Split, batch_size: int) -> list[Order]:
    """Every item once, the longest first. No run's seed changes them, so that runs can be compared."""
    indices = split.indices if split.sizes is None else split.indices[np.argsort(-split.sizes, kind="stable")]
    return cut([(index, (_VALIDATION, index)) for index in indices.tolist()], batch_size)


class _Collator(torch.utils.data.Dataset):
    """Loads one batch, with the messages of its unreadable items. Each of those is replaced by a random other item."""

    def __init__(self, split: Split, replacements: int) -> None:
        self.split = split
        self.replacements = replacements

    def __getitem__(self, order: Order) -> tuple[Batch | EnhkitError, list[str]]:
        faults: list[str] = []
        try:
            items, ids = zip(*(self._item(index, seed, faults) for index, seed in order), strict=True)
        except EnhkitError as error:  # Raised in a worker, it would arrive with a traceback pasted into its message.
            return error, []
        return collate(items, ids, self.split.dataset), faults

    def _item(self, index: int, seed: tuple[int, ...], faults: list[str]) -> tuple[dict[str, np.ndarray], str]:
        dataset = self.split.dataset
        rng = np.random.default_rng(seed)
        for _ in range(1 + self.replacements):
            try:
                return dataset.item(index, rng), dataset.item_id(index)
            except (InputError, OSError) as error:
                faults.append(str(error))
                index = int(rng.choice(self.split.indices))
        raise InputError(faults[-1])


def _start_worker(number: int) -> None:
    gc.freeze()  # A forked worker must not collect its parent's CUDA objects, or copy its memory by visiting it.
    outlast_signals()


def load(
    split: Split,
    orders: Iterable[Order],
    workers: int = 0,
    pin: bool = False,
    on_fault: Callable[[str], object] | None = None,
) -> Generator[Batch, None, None]:
    """The batches on the CPU, unfinished. The workers live as long as the iterator.

    With `on_fault`, an item that cannot be read is reported there and replaced; without it, that is an `InputError`.
    """
    loader = torch.utils.data.DataLoader(
        _Collator(split, MAX_REPLACEMENTS if on_fault else 0),
        batch_size=None,
        sampler=orders,
        num_workers=workers,
        pin_memory=pin,
        prefetch_factor=PREFETCHED if workers else None,
        worker_init_fn=_start_worker,
        generator=torch.Generator(),  # Or starting the loader would draw from the model's random numbers.
    )
    for batch, faults in loader:
        if isinstance(batch, EnhkitError):
            raise batch
        for fault in faults:
            assert on_fault is not None
            on_fault(fault)
        yield batch


@torch.no_grad()
def finish(dataset: Dataset, batch: Batch, device: torch.device) -> Batch:
    """Move a loaded batch to the device, and let its dataset complete it there, as `mixing` does by filtering."""
    return dataset.finish(batch.to(device, non_blocking=device.type == "cuda"))
