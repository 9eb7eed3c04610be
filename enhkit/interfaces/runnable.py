"""All that inference, export, `check` and `info` ask of a model."""

from typing import Protocol, TypeGuard

from torch import Tensor

from enhkit.layers.state import State
from enhkit.traits import Traits


class Runnable(Protocol):
    """The protocol of a torch module that turns a mixture's waveform into those of its sources.

    Inference, export, `enhkit check` and `enhkit info` need nothing else of a model. Test for it with `is_runnable`.
    """

    @property
    def traits(self) -> Traits:
        """The model's rate, hop, delay, sources, channels and further inputs."""

    def separate(
        self, mixture: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Tensor:
        """Separate a batch of whole signals, or the next block of a batch of streams.

        Args:
            mixture: Waveforms at the model's rate, `(B, [C,] N)`. In a stream, N is a whole number of hops.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.
            **inputs: Each `aligned` input as a waveform `(B, N)`, and each `once` input as `embed` returned it.

        Returns:
            The sources, `(B, S, N)`, or `(B, S, C, N)` if the traits state `out_channels`. In a stream they are
            `traits.delay` samples late.
        """

    def embed(self, name: str, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Reduce a `once` input to an embedding. A model without such inputs may leave this method out.

        Args:
            name: The input's name.
            waveform: Its samples at the model's rate, `(B, M)`.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            The embedding, `(B, ...)`, whose shape does not depend on M.
        """

    def separate_and_detect(self, mixture: Tensor, state: State, **inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Separate a stream's next block and detect speech in it. Needed only if `traits.speech_probability` is true.

        Args:
            mixture: The block, `(B, [C,] N)`, a whole number of hops.
            state: The stream's state.
            **inputs: As for `separate`.

        Returns:
            The sources as from `separate`, and the probability that each speaks in each hop, `(B, S, hops)`.
        """


def is_runnable(model: object) -> TypeGuard[Runnable]:
    """Test whether a model follows the `Runnable` protocol.

    Args:
        model: Any object.

    Returns:
        Whether it has `traits` and `separate`, and the further methods that its traits call for.
    """
    traits = getattr(model, "traits", None)
    if not isinstance(traits, Traits) or not hasattr(model, "separate"):
        return False
    if traits.speech_probability and not hasattr(model, "separate_and_detect"):
        return False
    return hasattr(model, "embed") or not traits.named("once")
