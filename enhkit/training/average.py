"""An exponential moving average of a model's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class Average:
    """Float buffers are averaged too, so that batch norm's statistics fit the averaged weights."""

    def __init__(self, model: nn.Module, decay: float | None) -> None:
        self.model, self.decay = model, decay or 0.0
        frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
        live = {
            name: value
            for name, value in (model.state_dict() if decay else {}).items()
            if name not in frozen and (value.is_floating_point() or value.is_complex()) and value.isfinite().all()
        }
        self.live = list(live.values())
        self.values = {name: value.clone() for name, value in live.items()}

    def update(self, step: int) -> None:
        """The decay warms up, so the average always spans about the last tenth of the steps, or fewer."""
        if self.live:
            torch._foreach_lerp_(list(self.values.values()), self.live, 1 - min(self.decay, step / (step + 9)))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Put the average into the model, in evaluation mode; then undo that and whatever the block changed."""
        original = {name: value.clone() for name, value in self.model.state_dict().items()}
        self.model.load_state_dict(self.values, strict=False)
        self.model.eval()
        try:
            yield
        finally:
            self.model.load_state_dict(original)
            self.model.train()
