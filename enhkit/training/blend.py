"""Several datasets as one.

Datasets finish their batches in their own ways, so an unfinished batch holds each dataset's items apart, in fields
named `NUMBER/FIELD`. `finish` hands each dataset its own, and joins the results.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from math import floor

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Dataset

#: Keeps the shuffles apart from the other random streams of a run, which `batches.py` numbers from 1.
_SHUFFLE = 4
_BATCH_ORDER = 5


def collate(items: Sequence[Mapping[str, np.ndarray]], ids: Sequence[str], dataset: Dataset) -> Batch:
    """`Batch.collate`, for the items of any dataset."""
    if not isinstance(dataset, _Combined):
        return Batch.collate(items, ids)
    owners = [_owner(next(iter(item))) for item in items]
    fields: dict[str, Tensor] = {}
    lengths: dict[str, Tensor | None] = {}
    for owner in sorted(set(owners)):
        part = Batch.collate([item for item, its in zip(items, owners, strict=True) if its == owner])
        fields |= part.fields
        lengths |= {name: part.lengths(name) for name in part}
    return Batch(fields, lengths, [ids[place] for place in np.argsort(owners, kind="stable")])


def _owner(name: str) -> int:
    """The number of the dataset that a field such as `1/mixture` belongs to."""
    return int(name.partition("/")[0])


class _Combined(Dataset):
    """`chosen` holds the indices that are used of each dataset, and `needed` the fields that must be joined."""

    def __init__(self, datasets: Sequence[Dataset], chosen: Sequence[np.ndarray], needed: Collection[str]) -> None:
        self.datasets = datasets
        self.chosen = chosen
        self.needed = frozenset(needed)
        self.fields = frozenset.intersection(*(frozenset(dataset.fields) for dataset in datasets))

    def __len__(self) -> int:
        return sum(map(len, self.chosen))

    @abstractmethod
    def locate(self, index: int) -> tuple[int, int]:
        """Which dataset an item comes from, and its index there."""

    def item(self, index: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        owner, place = self.locate(index)
        return {f"{owner}/{name}": value for name, value in self.datasets[owner].item(place, rng).items()}

    def item_id(self, index: int) -> str:
        owner, place = self.locate(index)
        return f"{self.datasets[owner].item_id(place)} (dataset {owner})"

    def finish(self, batch: Batch) -> Batch:
        parts: list[Batch] = []
        first = 0
        for owner in sorted({_owner(name) for name in batch}):
            names = {name.partition("/")[2]: name for name in batch if _owner(name) == owner}
            fields = {name: batch[prefixed] for name, prefixed in names.items()}
            lengths = {name: batch.lengths(prefixed) for name, prefixed in names.items()}
            part = Batch(fields, lengths)
            part.ids = batch.ids[first : first + len(part)]
            first += len(part)
            parts.append(self.datasets[owner].finish(part))
        joined = Batch({}, ids=batch.ids)
        for name in sorted(self.fields):
            shapes = {(part[name].ndim, *part[name].shape[1:-1]) for part in parts}
            if len(shapes) == 1:
                joined = joined.with_field(name, *_join(parts, name))
            elif name in self.needed:
                found = " and ".join(str(tuple(part[name].shape[1:])) for part in parts)
                raise ConfigError(
                    f"the listed datasets must agree in their numbers of sources and channels; {name} is {found}"
                )
        return joined


def _join(parts: Sequence[Batch], name: str) -> tuple[Tensor, Tensor | None]:
    """One field of several batches, padded along its last axis, and its lengths."""
    tensors = [part[name] for part in parts]
    longest = max(tensor.shape[-1] for tensor in tensors)
    is_unpadded = all(part[name].shape[-1] == longest and part.lengths(name) is None for part in parts)
    if tensors[0].ndim == 1 or is_unpadded:
        return torch.cat(tensors), None
    lengths = []
    for part, tensor in zip(parts, tensors, strict=True):
        own = part.lengths(name)
        lengths.append(torch.full((len(tensor),), tensor.shape[-1], device=tensor.device) if own is None else own)
    padded = [F.pad(tensor, (0, longest - tensor.shape[-1])) for tensor in tensors]
    return torch.cat(padded), torch.cat(lengths)


class Concatenation(_Combined):
    """Every chosen item once, for validation."""

    def locate(self, index: int) -> tuple[int, int]:
        for owner, chosen in enumerate(self.chosen):
            if index < len(chosen):
                return owner, int(chosen[index])
            index -= len(chosen)
        raise IndexError(index)


@lru_cache(maxsize=1)
def _order_in_batch(seed: int, step: int, batch_size: int) -> np.ndarray:
    return np.random.default_rng((_BATCH_ORDER, seed, step)).permutation(batch_size)


class Blend(_Combined):
    """An endless stream in which the datasets take turns, each as often as its weight says.

    A finite dataset goes through all of its items, shuffled, before any comes again.
    """

    endless = True

    def __init__(
        self,
        datasets: Sequence[Dataset],
        chosen: Sequence[np.ndarray],
        needed: Collection[str],
        weights: Sequence[float],
        batch_size: int,
        seed: int,
    ) -> None:
        super().__init__(datasets, chosen, needed)
        self.batch_size = batch_size
        self.seed = seed
        exact = [Fraction(str(weight)) for weight in weights]
        remaining = list(accumulate(reversed(exact)))[::-1]
        #: Each dataset's share of the items that the datasets before it leave.
        self.shares = [weight / rest for weight, rest in zip(exact, remaining, strict=True)]
        self._passes: dict[int, tuple[int, np.ndarray]] = {}

    def locate(self, index: int) -> tuple[int, int]:
        step, place = divmod(index, self.batch_size)
        # Shuffle within the batch. In a fixed order, a device could get one dataset alone, and skew its batch norm.
        index = step * self.batch_size + int(_order_in_batch(self.seed, step, self.batch_size)[place])
        for owner, share in enumerate(self.shares):
            taken = floor(index * share)
            if floor((index + 1) * share) > taken:
                return owner, self._nth(owner, taken)
            index -= taken
        raise AssertionError("the last share is 1")

    def _nth(self, owner: int, number: int) -> int:
        """The index in dataset `owner` of the item that it gives on its turn `number`."""
        if self.datasets[owner].endless:
            return number
        epoch, place = divmod(number, len(self.chosen[owner]))
        if owner not in self._passes or self._passes[owner][0] != epoch:
            rng = np.random.default_rng((_SHUFFLE, self.seed, owner, epoch))
            self._passes[owner] = (epoch, rng.permutation(self.chosen[owner]))
        return int(self._passes[owner][1][place])
