"""What the command needs of a DeepXi model, and a model's exported graph in that form. No torch here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from enhkit.inference import FolderGraph, open_graph
from enhkit_deepxi.gains import GainName

_HOPS_A_CALL = 128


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
        return np.fft.rfft(windows * (self.taper * self.fft), self.fft, norm="forward")  # Faster than with no norm.


class XiNetwork(ABC):
    """A DeepXi model of one source, whose first `early` frames start before sample 0."""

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
        rate, hop, delay, max_hops = (int(graph.metadata[key]) for key in ("rate", "hop", "delay", "max_hops"))
        self.transform = Transform(rate, delay + hop, hop, bins)
        self.early = delay // hop
        self.gain = graph.config["separator"]["gain"]
        self._session = graph.session
        self._call_size = min(max_hops, _HOPS_A_CALL) * hop

    def start(self) -> Callable[[np.ndarray], np.ndarray]:
        state = {value.name: np.zeros(value.shape, np.float32) for value in self._session.get_inputs()[1:]}
        outputs = ["xi_db", *(f"next_{name}" for name in state)]

        def run(samples: np.ndarray) -> np.ndarray:
            parts = []
            for start in range(0, len(samples), self._call_size):
                xi_db, *values = self._session.run(
                    outputs, {"audio": samples[None, start:][:, : self._call_size]} | state
                )
                state.update(zip(state, values, strict=True))
                parts.append(xi_db[0, 0])
            return np.concatenate(parts)

        return run


def graph_network(model: str) -> GraphNetwork | None:
    """The model's own graph, if it gives ξ for frames that end with each hop, one of which starts at sample 0."""
    graph = open_graph(model)
    if graph is None:
        return None
    shapes = {value.name: value.shape for value in graph.session.get_outputs()}
    encoder, separator = graph.config.get("encoder"), graph.config.get("separator")
    if "xi_db" not in shapes or not isinstance(encoder, dict) or not isinstance(separator, dict):
        return None
    delay, hop = int(graph.metadata["delay"]), int(graph.metadata["hop"])
    fits = encoder.get("align") == "causal" and encoder.get("window") == delay + hop and delay % hop == 0
    return (
        GraphNetwork(graph, shapes["xi_db"][-1]) if fits and "gain" in separator and shapes["xi_db"][1] == 1 else None
    )
