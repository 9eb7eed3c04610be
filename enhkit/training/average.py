"""An exponential moving average of a model's weights."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

#: At step n the decay is at most n / (n + this), the warm-up that makes the average span a tenth of the steps.
WARMUP_STEPS = 9


class StateTensors:
    """Some of the tensors that a model stores, looked up anew each time: a model may rebind a buffer."""

    def __init__(self, model: nn.Module, wanted: Callable[[Tensor], bool]) -> None:
        self.places = {}
        for name, value in model.state_dict(keep_vars=True).items():
            path, _, key = name.rpartition(".")
            if wanted(value):
                self.places[name] = (model.get_submodule(path), key)

    def __call__(self) -> list[Tensor]:
        return [getattr(module, key) for module, key in self.places.values()]


def _is_averaged(value: Tensor) -> bool:
    if isinstance(value, nn.Parameter):
        return value.requires_grad
    return value.is_floating_point() and bool(value.isfinite().all())


class Average:
    """The averaged weights. Float buffers are averaged too, so that batch norm's statistics fit them."""

    def __init__(self, model: nn.Module, decay: float | None) -> None:
        self.decay = decay or 0.0
        self.live = StateTensors(model, lambda value: bool(decay) and _is_averaged(value))
        self.values = {name: value.detach().clone() for name, value in zip(self.live.places, self.live(), strict=True)}

    @torch.no_grad()
    def update(self, step: int) -> None:
        """The decay warms up, so the average always spans about the last tenth of the steps, or fewer."""
        if self.values:
            decay = min(self.decay, step / (step + WARMUP_STEPS))
            torch._foreach_lerp_(list(self.values.values()), self.live(), 1 - decay)


@contextmanager
def borrowed(model: nn.Module, weights: Mapping[str, Tensor]) -> Iterator[None]:
    """Put `weights`, which may be only some, into the model; then undo that and whatever the block changed."""
    original = copied_weights(model)
    model.load_state_dict(weights, strict=False)
    try:
        yield
    finally:
        model.load_state_dict(original)


def copied_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in model.state_dict().items()}
