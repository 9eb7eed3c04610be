"""Named tensors that travel with their lengths."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor


class Batch:
    """Fields by name, items on axis 0. `lengths(name)` is `None` when no item of that field is padded.

    >>> batch = Batch({"mixture": torch.zeros(2, 8)}, {"mixture": torch.tensor([8, 5])})
    >>> batch["mixture"].shape, batch.lengths("mixture"), len(batch)
    (torch.Size([2, 8]), tensor([8, 5]), 2)
    """

    def __init__(
        self,
        fields: Mapping[str, Tensor],
        lengths: Mapping[str, Tensor | None] | None = None,
        ids: Sequence[str] = (),
    ) -> None:
        self.fields = dict(fields)
        self._lengths = {name: value for name, value in (lengths or {}).items() if value is not None}
        self.ids = list(ids)

    @classmethod
    def collate(cls, items: Sequence[Mapping[str, np.ndarray]], ids: Sequence[str] = ()) -> "Batch":
        """Stack items. Time is the last axis of an item's arrays, and is padded with zeros."""
        fields, lengths = {}, {}
        for name in items[0]:
            arrays = [np.asarray(item[name]) for item in items]
            sizes = [array.shape[-1] if array.ndim else 0 for array in arrays]
            if min(sizes) < max(sizes):
                arrays = [np.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, max(sizes) - a.shape[-1])]) for a in arrays]
                lengths[name] = torch.tensor(sizes)
            fields[name] = torch.from_numpy(np.stack(arrays))
        return cls(fields, lengths, ids)

    def __getitem__(self, name: str) -> Tensor:
        return self.fields[name]

    def __contains__(self, name: object) -> bool:
        return name in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(next(iter(self.fields.values())))

    def lengths(self, name: str) -> Tensor | None:
        return self._lengths.get(name)

    def with_field(self, name: str, tensor: Tensor, lengths: Tensor | None = None) -> "Batch":
        """A copy with one field added or replaced."""
        return Batch(self.fields | {name: tensor}, {**self._lengths, name: lengths}, self.ids)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        fields, lengths = (
            {name: tensor.to(device, non_blocking=non_blocking) for name, tensor in group.items()}
            for group in (self.fields, self._lengths)
        )
        return Batch(fields, lengths, self.ids)

    def pin_memory(self) -> "Batch":
        return Batch({name: tensor.pin_memory() for name, tensor in self.fields.items()}, self._lengths, self.ids)
