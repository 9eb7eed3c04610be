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

    def separate_and_detect(self, mixture: Tensor, state: State, **inputs: Tensor) -> tuple[Tensor, Tensor]:
        """`separate` in a stream, and the probability `(B, S, hops)` that each source speaks.

        Only a model whose traits state `speech_probability` needs it.
        """


def is_runnable(model: object) -> TypeGuard[Runnable]:
    """Whether `model` has `traits` and `separate`, and the other methods if it needs them."""
    traits = getattr(model, "traits", None)
    if not isinstance(traits, Traits) or not hasattr(model, "separate"):
        return False
    if traits.speech_probability and not hasattr(model, "separate_and_detect"):
        return False
    return hasattr(model, "embed") or not traits.named("once")
