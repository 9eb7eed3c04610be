"""Putting another toolkit's tensors into a model. The two must match one to one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

import enhkit
from enhkit import ConfigError

#: Regular expressions and their replacements, applied to a tensor's name in turn. `None` leaves the tensor out.
Renames = Sequence[tuple[str, str | None]]

_SHOWN_PROBLEMS = 3
_SYNTHESIS = "decoder.filters.weight"  # Both toolkits keep it as (filters, 1, window), and enhkit as (window, filters).


@dataclass
class Conversion:
    """Another toolkit's model in enhkit's terms.

    Attributes:
        title: What to call it.
        config: The `model` section.
        weights: Its tensors, under its own names.
        renames: From those names to enhkit's.
        notes: What the user should be told.
    """

    title: str
    config: dict[str, Any]
    weights: Mapping[str, Tensor]
    renames: Renames
    notes: list[str] = field(default_factory=list)

    def build(self) -> Any:
        """The `EnhancementModel` with these weights, in evaluation mode."""
        model = enhkit.build_model(self.config)
        places = model.state_dict()
        filled = {"gain": places["gain"]}  # enhkit's own output gain, which the other toolkit does not have.
        problems = []
        for name, tensor in self.weights.items():
            place = _rename(name, self.renames)
            if place is None:
                continue
            value = tensor.flatten(1).T if place == _SYNTHESIS and tensor.ndim > 1 else tensor
            if place not in places:
                problems.append(f"{name} has no place")
            elif value.squeeze().shape != places[place].squeeze().shape:
                problems.append(f"{name} is {list(tensor.shape)}, which the options do not make it")
                filled[place] = places[place]
            else:
                filled[place] = value.reshape(places[place].shape)
        problems += [f"nothing fills {place}" for place in places if place not in filled]
        if problems:
            more = f"; and {len(problems) - _SHOWN_PROBLEMS} more" if len(problems) > _SHOWN_PROBLEMS else ""
            shown = "; ".join(problems[:_SHOWN_PROBLEMS])
            raise ConfigError(f"the weights do not fit {self.title}: {shown}{more}")
        model.load_state_dict(filled)
        return model.eval()


def named_tensors(content: Any, prefix: str = "") -> dict[str, Tensor]:
    """A `state_dict`, checked, with `prefix` before each name."""
    if not isinstance(content, Mapping) or not all(isinstance(value, Tensor) for value in content.values()):
        raise ConfigError(f"expected {prefix}tensors by name, as `state_dict` gives them")
    for name, value in content.items():
        if not value.isfinite().all():
            raise ConfigError(f"{prefix}{name} holds NaN or infinite values; the training run diverged")
    return {prefix + str(name).removeprefix("module."): value for name, value in content.items()}


def _rename(name: str, renames: Renames) -> str | None:
    """enhkit's name for a tensor, or `None` if it is left out."""
    for pattern, replacement in renames:
        if replacement is not None:
            name = re.sub(pattern, replacement, name)
        elif re.search(pattern, name):
            return None
    return name
