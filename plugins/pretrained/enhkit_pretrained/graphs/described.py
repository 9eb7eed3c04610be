"""The engine that runs graphs as a `Description` says."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from enhkit import ConfigError, Engine, Traits
from enhkit.inference import Network, OnnxSession
from enhkit_pretrained.graphs.description import Description, GraphDescription
from enhkit_pretrained.graphs.framing import Framer, History, OverlapAdder, make_window, synthesis_window
from enhkit_pretrained.graphs.stateful import StatefulGraph, Tensors

MAX_HOPS = 256
_MIN_MAGNITUDE = 1e-12
_COMPLEX = ("spectrum", "complex_mask")


def graph_file(index: int) -> str:
    """The name in a model folder of the description's graph number `index`, from 0."""
    return f"graph{index + 1}.onnx"


class DescribedEngine(Engine):
    """The engine `described`: another project's streaming ONNX graphs, called once for each hop.

    Args:
        path: The model's folder, which holds `graph1.onnx`, `graph2.onnx` and so on.
        threads: The threads of each graph.
        description: The framing, and what each graph takes and gives.

    Raises:
        ConfigError: If a graph's tensors do not fit the description.
    """

    parallel = True

    def __init__(self, path: Path, threads: int, description: Description) -> None:
        files = [path / graph_file(index) for index in range(len(description.graphs))]
        self._description = description
        self._stages = [
            Stage(OnnxSession(file, threads), str(file), graph, description)
            for file, graph in zip(files, description.graphs, strict=True)
        ]
        self._analysis = make_window(description.window_shape, description.window)
        self._synthesis = None
        if description.graphs[-1].gives not in ("samples", "hop"):
            self._synthesis = synthesis_window(self._analysis, description.hop)
        self.traits = Traits(
            rate=description.rate,
            hop=description.hop,
            delay=description.window - description.hop + description.delay,
            max_hops=MAX_HOPS,
            causal=True,
            num_sources=1,
            multichannel=False,
        )

    def start(self, **embeddings: np.ndarray) -> Network:
        return _Run(self._description, self._stages, self._analysis, self._synthesis)


class Stage:
    """One graph, with the layouts of its signal tensors. Raises `ConfigError` if they do not fit the description."""

    def __init__(self, session: OnnxSession, name: str, role: GraphDescription, description: Description) -> None:
        self.role = role
        self.graph = StatefulGraph(session, name, [role.input], [role.output], role.states)
        self._example = self.graph.zeros(role.input)
        self._check_shape(role.input, self._example, role.takes, description)
        (output,) = self.graph.try_run({role.input: self._example})
        self._check_shape(role.output, output, role.gives, description)
        self._takes_planes = role.takes in _COMPLEX and _has_planes(self._example)
        self._gives_planes = role.gives in _COMPLEX and _has_planes(output)

    def __call__(self, frames: np.ndarray, state: Tensors) -> np.ndarray:
        """What the graph takes, `(T, size)`, to what it gives."""
        count = len(frames)
        if self.role.takes in _COMPLEX:
            frames = np.stack([frames.real, frames.imag], 1 if self._takes_planes else 2)
        inputs = np.ascontiguousarray(frames, self._example.dtype).reshape(count, *self._example.shape)
        results = [self.graph.run({self.role.input: frame}, state)[0] for frame in inputs]
        outputs = np.array(results, np.float32)
        if self._gives_planes:
            outputs = outputs.reshape(count, 2, -1).swapaxes(1, 2)
        outputs = outputs.reshape(count, -1)
        return outputs.view(np.complex64) if self.role.gives in _COMPLEX else outputs

    def _check_shape(self, name: str, tensor: np.ndarray, meaning: str, description: Description) -> None:
        size = {"samples": description.window, "hop": description.hop}.get(meaning, description.bins)
        expected = [2, size] if meaning in _COMPLEX else [size]
        if sorted(tensor.squeeze().shape) != expected or tensor.dtype.kind != "f":
            raise ConfigError(
                f"{self.graph.name}: {name} is {tensor.dtype} {list(tensor.shape)}, but as the {meaning} for a window "
                f"of {description.window} and a hop of {description.hop} it must hold "
                f"{' × '.join(map(str, reversed(expected)))} floats"
            )


def _has_planes(tensor: np.ndarray) -> bool:
    """Whether all real parts come before the imaginary ones, as in `(1, 2, 1, F)` and not in `(1, F, 1, 2)`."""
    return tensor.squeeze().shape[0] == 2


class _Run:
    """One signal's way through the stages. Between them, frames are samples if real, and spectra if complex."""

    def __init__(
        self, description: Description, stages: Sequence[Stage], analysis: np.ndarray, synthesis: np.ndarray | None
    ) -> None:
        self._description = description
        self._stages = [(stage, stage.graph.new_state()) for stage in stages]
        self._analysis = analysis * np.float32(description.scale)
        self._synthesis = synthesis
        self._framer = Framer(description.window, description.hop, description.padding)
        self._adder = OverlapAdder(description.window, description.hop)
        self._delay_line = History(description.delay // description.hop)

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        frames = self._framer(signals[0]) * self._analysis
        for stage, state in self._stages:
            frames = self._through(stage, frames, state)
        if self._synthesis is not None:
            frames = self._to_samples(frames) * self._synthesis
        samples = frames.ravel() if self._description.graphs[-1].gives == "hop" else self._adder(frames)
        return samples[None, None] / np.float32(self._description.scale)

    def _through(self, stage: Stage, frames: np.ndarray, state: Tensors) -> np.ndarray:
        """Run one stage. If it gives a mask, apply that."""
        if stage.role.takes == "samples":
            given = self._to_samples(frames)
        else:
            frames = self._to_spectra(frames)
            given = np.abs(frames) if stage.role.takes == "magnitude" else frames
        result = stage(given, state)
        if not stage.role.gives_mask:
            return result
        spectra = self._to_spectra(frames)
        if self._description.delay:  # The mask is late, so the spectra must wait for it.
            spectra = self._delay_line(spectra)[: len(result)]
        return result * spectra

    def _to_spectra(self, frames: np.ndarray) -> np.ndarray:
        if frames.dtype.kind == "c":
            return frames
        return _raise_magnitudes(np.fft.rfft(frames), self._description.compression)

    def _to_samples(self, frames: np.ndarray) -> np.ndarray:
        if frames.dtype.kind != "c":
            return frames
        spectra = _raise_magnitudes(frames, 1 / self._description.compression)
        return np.fft.irfft(spectra, self._description.window)


def _raise_magnitudes(spectra: np.ndarray, power: float) -> np.ndarray:
    if power == 1:
        return spectra
    return spectra * np.maximum(np.abs(spectra), _MIN_MAGNITUDE) ** (power - 1)
