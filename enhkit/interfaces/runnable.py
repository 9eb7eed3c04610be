"""All that inference, export, `check` and `info` ask of a model."""

from typing import Protocol, TypeGuard

from torch import Tensor

from enhkit.layers.state import State
from enhkit.traits import Traits


class Runnable(Protocol):
    """A torch module that turns a mixture's waveform into those of its sources."""

    @property
    def traits(self) -> Traits: ...

    def separate(
        self, mixture: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Tensor:
        """`(B, [C,] N)` to `(B, S, N)`, or to `(B, S, C, N)` if the traits state `out_channels`.

        An aligned input is a waveform `(B, N)`, and a `once` input is what `embed` made of it.
        With a `state`, the signals are a stream's next whole hops, and the result is `traits.delay` samples late.
        """

    def embed(self, name: str, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Reduce the `once` input `name`, `(B, M)`, to `(B, ...)`. A model without such inputs may leave this out."""


def is_runnable(model: object) -> TypeGuard[Runnable]:
    """Whether `model` has `traits` and `separate`, and `embed` if it needs one."""
    traits = getattr(model, "traits", None)
    if not isinstance(traits, Traits) or not hasattr(model, "separate"):
        return False
    return hasattr(model, "embed") or not traits.named("once")
