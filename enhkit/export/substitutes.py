"""Torch calls that export badly or not at all, swapped for equal ones while a model is traced."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from enhkit.export.fourier import irfft, rfft

# They treat the real and the imaginary part alike, and the exporter lacks most of them for complex tensors.
_NAMES = "unsqueeze squeeze flatten unflatten select index_select narrow movedim flip roll sum mean repeat_interleave"
_PART_BY_PART = {
    *(getattr(owner, name) for name in _NAMES.split() for owner in (torch, Tensor)),
    *(Tensor.__getitem__, Tensor.expand, Tensor.repeat, F.pad),
}
_SLIDING_MAXIMUM = {"stride": 1, "padding": 0, "dilation": 1, "ceil_mode": False, "return_indices": False}


class Substitutes(TorchFunctionMode):
    """Makes the swaps within a `with` block.

    Args:
        exact_sigmoid: Write a sigmoid out as four operators. onnxruntime's own errs by about 1e-7 whatever its value,
            which swamps a mask that is nearly shut.
    """

    def __init__(self, exact_sigmoid: bool) -> None:
        super().__init__()
        self.exact_sigmoid = exact_sigmoid

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not args or not isinstance(x := args[0], Tensor):
            return function(*args, **kwargs)
        if function in (torch.conj, Tensor.conj) and x.is_complex():
            return torch.view_as_complex(torch.view_as_real(x) * torch.tensor([1.0, -1.0]))
        if function in _PART_BY_PART and x.is_complex():
            parts = [function(part, *args[1:], **kwargs) for part in torch.view_as_real(x.resolve_conj()).unbind(-1)]
            return torch.view_as_complex(torch.stack(parts, -1))
        if function in (torch.index_select, Tensor.index_select) and not kwargs and _picks_columns(*args):
            index = args[2]
            return x.gather(-1, index.expand(*x.shape[:-1], -1))  # Gather copies single values slower than this.
        if function in (torch.sigmoid, Tensor.sigmoid) and self.exact_sigmoid:
            return (1 + (-x).exp()).reciprocal()
        if function is F.max_pool1d and kwargs == _SLIDING_MAXIMUM and isinstance(width := args[1], int):
            # onnxruntime vectorises pooling only in two dimensions.
            return F.max_pool2d(x.unsqueeze(-2), (1, width), stride=1).squeeze(-2)
        if function in (torch.fft.rfft, torch.fft.irfft) and not kwargs and isinstance(x.shape[-1], int):
            if function is torch.fft.rfft and len(args) == 1 and x.dtype == torch.float32:
                return rfft(x)
            if function is torch.fft.irfft and x.dtype == torch.complex64 and _fits(x.shape[-1], *args[1:]):
                return irfft(*args)
        return function(*args, **kwargs)


def _picks_columns(x: Tensor, axis: int, index: Tensor) -> bool:
    """Whether `index_select` picks a fixed number of values from each of a free number of rows."""
    is_free = [isinstance(size, torch.SymInt) for size in (*x.shape, *index.shape)]
    return index.ndim == 1 and axis in (-1, x.ndim - 1) and any(is_free) and not any(is_free[-2:])


def _fits(num_bins: int, *arguments: Any) -> bool:
    """Whether `irfft` was given just a size, and one that needs neither more nor fewer bins."""
    return len(arguments) == 1 and isinstance(arguments[0], int) and num_bins == arguments[0] // 2 + 1
