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

    The constructor is given those of these arguments that it names. Its others are the keys of the `engine` section
    in the model folder's config.

    - `path`: the model folder.
    - `threads`: how many one call may use.
    - `spare_cores`: those beyond the chunks that run at once, which the threads of long calls may share.
    - `device`: such as `cuda`. An engine that does not name it runs on the CPU alone.
    - `module`: the folder's torch model, in evaluation mode on that device.
    - `wrapped`: the folder as `enhkit.load` would open it if it named no engine, for an engine that builds on that.
    """

    traits: Traits
    #: Its networks may run in several threads at once, and gain by it, as onnxruntime's do.
    parallel: bool = False
    #: The torch module that it runs, if any.
    module: "Model | None" = None
    #: Why it cannot stream, if the traits say that it is not causal.
    why_not_live: str = "is not causal"

    @abstractmethod
    def start(self, **embeddings: np.ndarray) -> Network:
        """A network for one signal. The keywords are what `embed` made of each `once` input.

        A causal one has a fresh state of its own. It is called with 1 to `traits.max_hops` whole hops at a time, and
        its output is `traits.delay` samples late. A non-causal one is called once, with a signal of any length.
        """

    def embed(self, name: str, waveform: np.ndarray) -> np.ndarray:
        """Reduce the `once` input `name`, float32 `(samples,)` at the model's rate. By default it is left as it is."""
        return waveform

    def run_many(self, networks: Sequence[Network], signals: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Call each of this engine's `networks` with its signals. Write this if they can share a call.

        The signals of a causal model have one length. Those of a multichannel model may differ in their rows.
        """
        return [network(own) for network, own in zip(networks, signals, strict=True)]
