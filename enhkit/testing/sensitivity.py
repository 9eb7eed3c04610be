"""Making a model show faults that its weights would hide.

An untrained network may pass on so little of its input that a fault changes its output less than rounding does.
How a network is wired does not depend on its weights, so the checks also try other weights, in double precision.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from enhkit.export.tracing import copy_model
from enhkit.interfaces import Runnable
from enhkit.testing.signals import make_signals

#: The range of new biases, gains and rates: it opens gates and ReLUs, and keeps decays stable and roots real.
_VECTOR_RANGE = (0.2, 0.8)
_ZEROS_STD = 0.05
_WIDER_TYPES = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_WIDER_CASTS = {Tensor.float: Tensor.double, Tensor.cfloat: Tensor.cdouble}  # type: ignore[attr-defined]


@torch.no_grad()
def fill_zero_weights(model: nn.Module) -> None:
    """Give small values to each trained tensor that is all zeros: it would hide the faults of all before it."""
    for parameter in model.parameters():
        if parameter.requires_grad and not parameter.any():
            parameter.normal_(std=_ZEROS_STD)


@torch.no_grad()
def _redraw_weights(model: nn.Module) -> None:
    """Replace the trained weights by ones under which each layer passes its input on at about its level."""
    for parameter in model.parameters():
        if not parameter.requires_grad or not parameter.numel():
            continue
        if parameter.squeeze().ndim < 2:
            parameter.uniform_(*_VECTOR_RANGE)
        else:
            parameter.normal_(std=parameter[0].numel() ** -0.5)


class _Widen(TorchFunctionMode):
    """Gives double precision to code that asks for single precision by name, as norms often do."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def widen(value: Any) -> Any:
            return _WIDER_TYPES.get(value, value) if isinstance(value, torch.dtype) else value

        keywords = {name: widen(value) for name, value in (kwargs or {}).items()}
        return _WIDER_CASTS.get(function, function)(*map(widen, args), **keywords)


@contextmanager
def _double_precision() -> Iterator[None]:
    previous = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widen():
            yield
    finally:
        torch.set_default_dtype(previous)


def _runs(model: Runnable) -> bool:
    try:
        return bool(make_signals(model).separate(model).isfinite().all())
    except Exception:  # The model's own code may refuse another precision or other weights in any way.
        return False


def with_sensitive_copy(test: Callable[[Runnable, bool], None], model: Runnable, redraw: bool) -> None:
    """Call `test(copy, is_double)` on a copy of the model on the CPU, in double precision if it runs in that.

    With `redraw` the copy has new weights. If it cannot run with those, it is not tested.
    """
    if not isinstance(model, nn.Module):
        return
    for is_double in (True, False):
        copy = copy_model(model).to("cpu")
        if redraw:
            _redraw_weights(copy)
        with _double_precision() if is_double else nullcontext():
            if _runs(copy.double() if is_double else copy):
                test(copy, is_double)
                return
