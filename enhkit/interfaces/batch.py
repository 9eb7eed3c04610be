"""Named tensors that travel with their lengths."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor


def _pad_end(array: np.ndarray, size: int) -> np.ndarray:
    """Append zeros until the last axis has `size` values."""
    other_axes = [(0, 0)] * (array.ndim - 1)
    return np.pad(array, [*other_axes, (0, size - array.shape[-1])])


class Batch:
    """Named tensors, called fields, with their lengths. `batch[name]` gives a field, and `len(batch)` is B.

    Args:
        fields: The tensors by name, each with the items on axis 0.
        lengths: For each field that is padded, the items' lengths before padding, `(B,)`.
        ids: The items' names, for messages.

    Examples:
        >>> import torch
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
        """Stack items into a batch, padding the shorter ones with zeros.

        Args:
            items: Each item's arrays by field name, with time on the last axis.
            ids: The items' names.

        Returns:
            A batch with lengths for the fields that needed padding.
        """
        fields = {}
        lengths = {}
        for name in items[0]:
            arrays = [np.asarray(item[name]) for item in items]
            sizes = [array.shape[-1] if array.ndim else 0 for array in arrays]
            if min(sizes) < max(sizes):
                arrays = [_pad_end(array, max(sizes)) for array in arrays]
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
        """Look up the items' lengths before padding.

        Args:
            name: The field.

        Returns:
            The lengths, `(B,)`, or `None` if no item of that field is padded.
        """
        return self._lengths.get(name)

    def with_field(self, name: str, tensor: Tensor, lengths: Tensor | None = None) -> "Batch":
        """Add or replace one field.

        Args:
            name: The field.
            tensor: Its values, `(B, ...)`.
            lengths: Its lengths, `(B,)`, or `None` if it is not padded.

        Returns:
            A new batch that shares its other tensors with this one.
        """
        return Batch(self.fields | {name: tensor}, {**self._lengths, name: lengths}, self.ids)

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        """Move the fields and their lengths to a device.

        Args:
            device: Where to.
            non_blocking: As for `torch.Tensor.to`.

        Returns:
            A new batch.
        """
        fields = {name: tensor.to(device, non_blocking=non_blocking) for name, tensor in self.fields.items()}
        lengths = {name: tensor.to(device, non_blocking=non_blocking) for name, tensor in self._lengths.items()}
        return Batch(fields, lengths, self.ids)

    def pin_memory(self) -> "Batch":
        """A copy with its fields in pinned memory, which a GPU reads faster. Torch's `DataLoader` calls this."""
        return Batch({name: tensor.pin_memory() for name, tensor in self.fields.items()}, self._lengths, self.ids)
