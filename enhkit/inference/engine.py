"""All that inference needs of a model, whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from enhkit.traits import Traits

if TYPE_CHECKING:
    from enhkit.interfaces import Model

#: Float32 signals `(rows, samples)` to new estimates `(sources, channels, samples)`, at the model's rate.
#: The rows are the mixture's one channel, or all its channels for a multichannel model, and then each aligned input.
#: Estimates have one channel, unless the traits state `out_channels`. The signals must be left as they are.
#: If the traits state `speech_probability`, a network has that attribute: a float for its latest hop.
Network = Callable[[np.ndarray], np.ndarray]


class Engine(ABC):
    """Runs a model at its own rate. enhkit adds other rates, channels, lengths, streams and files.

    A subclass sets `traits` and writes `start`. Pass an instance to `enhkit.load`, or register the class as an
    `engine` and name it in a model folder's config.

    The constructor is given those of these arguments that it names. Its others are the keys of the `engine` section
    in the model folder's config.

    - `path`: the model folder.
    - `threads`: how many threads one call may use.
    - `spare_cores`: the cores that are left when the most chunks run at once. Long calls may use these too.
    - `device`: such as `cuda`. An engine that does not name it runs on the CPU alone.
    - `module`: the folder's torch model, in evaluation mode on that device.
    - `wrapped`: the folder as `enhkit.load` would open it if it named no engine, for an engine that builds on that.

    Attributes:
        traits: The model's rate, hop, delay, sources and inputs.
        parallel: Whether its networks may run in several threads at once and gain by it, as onnxruntime's do.
        module: The torch module that it runs, if any.
        why_not_live: Ends the sentence "This model ..." when a stream is refused because it is not causal.

    Examples:
        >>> import enhkit
        >>> class Half(Engine):
        ...     traits = Traits(16000, hop=160, delay=0, max_hops=100, causal=True, num_sources=1, multichannel=False)
        ...
        ...     def start(self):
        ...         return lambda signals: 0.5 * signals[None]
        >>> enhkit.load(Half()).enhance(np.ones(3), 16000).tolist()
        [0.5, 0.5, 0.5]
    """

    traits: Traits
    parallel: bool = False
    module: "Model | None" = None
    why_not_live: str = "is not causal"

    @abstractmethod
    def start(self, **embeddings: np.ndarray) -> Network:
        """Make a network for one signal.

        A causal one has a fresh state of its own. It is called with 1 to `traits.max_hops` whole hops at a time, and
        its output is `traits.delay` samples late. A non-causal one is called once, with a signal of any length.

        Args:
            **embeddings: What `embed` made of each `once` input.

        Returns:
            A function from float32 signals `(rows, samples)` to estimates `(sources, channels, samples)`. The rows
                are the mixture's channels, and then each aligned input.
        """

    def embed(self, name: str, waveform: np.ndarray) -> np.ndarray:
        """Reduce a `once` input, such as an enrolment, to what `start` takes.

        Args:
            name: The input's name.
            waveform: Float32 `(samples,)` at the model's rate.

        Returns:
            An array of any shape; by default the waveform itself.
        """
        return waveform

    def for_streams(self) -> "Engine":
        """Prepare for live use. This is called whenever a stream or a group of streams is opened.

        Returns:
            An engine with the same traits and results that is faster on single hops; by default this one.
        """
        return self

    def run_many(self, networks: Sequence[Network], signals: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Call each network with its signals. Override this if the networks can share a call.

        Args:
            networks: From this engine's `start`.
            signals: For each network, `(rows, samples)`. Those of a causal model have one length. Those of a
                multichannel model may differ in their rows.

        Returns:
            For each network, `(sources, channels, samples)`.
        """
        return [network(rows) for network, rows in zip(networks, signals, strict=True)]
