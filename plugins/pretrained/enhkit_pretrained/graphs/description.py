"""What a YAML description says of a streaming graph: its framing, its tensors and its states."""

from dataclasses import dataclass, field
from typing import Literal

from enhkit.audio import MAX_RATE, MIN_RATE
from enhkit_pretrained.graphs.framing import Padding, WindowShape

MAX_SECONDS = 4  # Of a window or a delay: more is a mistake, and would only fill the memory.


@dataclass
class GraphDescription:
    """One graph, which is called once for each hop.

    Attributes:
        input: The name of the tensor that takes the signal.
        output: The name of the tensor that gives the result.
        takes: The frame's complex `spectrum`, its `magnitude`, or its `samples`.
        gives: A `spectrum`, a real `mask` or a `complex_mask` for the spectrum, the `samples` of a frame to
            overlap-add, or a finished `hop` of samples.
        states: For each input that carries state, the output that feeds it. A `*` stands for the same text in both.
    """

    input: str
    output: str
    takes: Literal["spectrum", "magnitude", "samples"] = "spectrum"
    gives: Literal["spectrum", "mask", "complex_mask", "samples", "hop"] = "spectrum"
    states: dict[str, str] = field(default_factory=dict)

    @property
    def gives_mask(self) -> bool:
        return self.gives in ("mask", "complex_mask")


@dataclass
class Description:
    """Graphs that each frame goes through in turn, and the transform around them.

    Attributes:
        rate: In Hz.
        hop: The samples from one frame to the next.
        window: The samples in a frame, and the size of the FFT.
        window_shape: What a frame is multiplied by.
        graphs: The graphs, in the order that a frame goes through them.
        padding: What precedes the first sample. `reflect` is what `torch.stft` does.
        scale: Multiplies the signal before the graphs, and divides it after them.
        compression: The power that magnitudes are raised to before the graphs. It is undone after them.
        delay: The samples by which the graphs' output is late, beyond the `window - hop` of overlap-adding.
    """

    rate: int
    hop: int
    window: int
    window_shape: WindowShape
    graphs: list[GraphDescription]
    padding: Padding = "zeros"
    scale: float = 1.0
    compression: float = 1.0
    delay: int = 0

    def __post_init__(self) -> None:
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise ValueError(f"rate must be {MIN_RATE} to {MAX_RATE} Hz, not {self.rate}")
        longest = MAX_SECONDS * self.rate
        if not 1 <= self.hop <= self.window <= longest:
            raise ValueError(f"expected 1 <= hop <= window <= {longest} samples, not {self.hop} and {self.window}")
        if not 0 <= self.delay <= longest:
            raise ValueError(f"delay must be 0 to {longest} samples, not {self.delay}")
        if not 0 < self.compression <= 1:
            raise ValueError(f"compression must be above 0 and at most 1, not {self.compression}")
        if not 0 < self.scale < float("inf"):
            raise ValueError(f"scale must be above 0, not {self.scale}")
        if self.padding == "reflect" and self.window != 2 * self.hop:
            raise ValueError("padding: reflect needs a window of two hops; with others, use zeros")
        if not self.graphs:
            raise ValueError("graphs must list at least one graph")
        if any(graph.gives == "hop" for graph in self.graphs[:-1]):
            raise ValueError("only the last of the graphs can give a hop")
        has_late_mask = self.delay and any(graph.gives_mask for graph in self.graphs)
        if has_late_mask and (len(self.graphs) > 1 or self.delay % self.hop):
            raise ValueError("a mask can have a delay only if it is whole hops, and there is one graph")

    @property
    def bins(self) -> int:
        return self.window // 2 + 1
