"""What the command needs of a DeepXi model, and a model's exported graph in that form. No torch here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from enhkit.inference import FolderGraph, open_graph
from enhkit_deepxi.gains import GainName

_MAX_HOPS_PER_CALL = 128


@dataclass(frozen=True)
class Transform:
    """The author's STFT at a model's sizes, with a symmetric Hamming window."""

    rate: int
    window: int
    hop: int
    bins: int

    @property
    def fft(self) -> int:
        return max(2 * (self.bins - 1), self.window)

    @property
    def taper(self) -> np.ndarray:
        return np.hamming(self.window).astype(np.float32)

    def analyse(self, samples: np.ndarray, count: int) -> np.ndarray:
        """The first `count` spectra, `(count, bins)`. Frame 0 starts at sample 0, and zeros follow the samples."""
        padded = np.pad(samples, (0, max(count * self.hop + self.window - len(samples), 0)))
        windows = sliding_window_view(padded, self.window)[:: self.hop][:count]
        # NumPy's FFT is faster with norm="forward", whose division the scaled window undoes.
        return np.fft.rfft(windows * (self.taper * self.fft), self.fft, norm="forward")


class XiNetwork(ABC):
    """A DeepXi model of one source.

    Attributes:
        transform: Its STFT.
        early: How many of its frames start before sample 0. The author's framing lacks those.
        causal: Whether it keeps state from one call to the next.
        gain: The gain function of its config.
    """

    transform: Transform
    early: int
    causal: bool
    gain: GainName

    @abstractmethod
    def start(self) -> Callable[[np.ndarray], np.ndarray]:
        """A function from one channel's samples to ξ in dB, `(frames, bins)`. If causal, it takes hops in order."""


class GraphNetwork(XiNetwork):
    """A causal model's graph."""

    causal = True

    def __init__(self, graph: FolderGraph, bins: int) -> None:
        rate = int(graph.metadata["rate"])
        hop = int(graph.metadata["hop"])
        delay = int(graph.metadata["delay"])
        max_hops = int(graph.metadata["max_hops"])
        self.transform = Transform(rate, delay + hop, hop, bins)
        self.early = delay // hop
        self.gain = graph.config["separator"]["gain"]
        self._session = graph.session
        self._call_size = min(max_hops, _MAX_HOPS_PER_CALL) * hop

    def start(self) -> Callable[[np.ndarray], np.ndarray]:
        state = {value.name: np.zeros(value.shape, np.float32) for value in self._session.get_inputs()[1:]}
        outputs = ["xi_db", *(f"next_{name}" for name in state)]

        def run(samples: np.ndarray) -> np.ndarray:
            parts = []
            for start in range(0, len(samples), self._call_size):
                block = samples[None, start : start + self._call_size]
                xi_db, *values = self._session.run(outputs, {"audio": block} | state)
                state.update(zip(state, values, strict=True))
                parts.append(xi_db[0, 0])
            return np.concatenate(parts)

        return run


def graph_network(model: str) -> GraphNetwork | None:
    """The graph in the model's folder, or `None` if there is none that gives one source's ξ in the author's framing."""
    graph = open_graph(model)
    if graph is None:
        return None
    shapes = {value.name: value.shape for value in graph.session.get_outputs()}
    encoder = graph.config.get("encoder")
    separator = graph.config.get("separator")
    if "xi_db" not in shapes or not isinstance(encoder, dict) or not isinstance(separator, dict):
        return None
    delay = int(graph.metadata["delay"])
    hop = int(graph.metadata["hop"])
    frames_end_with_hops = encoder.get("align") == "causal" and encoder.get("window") == delay + hop
    a_frame_starts_at_zero = delay % hop == 0
    has_one_source = shapes["xi_db"][1] == 1
    if frames_end_with_hops and a_frame_starts_at_zero and has_one_source and "gain" in separator:
        return GraphNetwork(graph, bins=shapes["xi_db"][-1])
    return None
