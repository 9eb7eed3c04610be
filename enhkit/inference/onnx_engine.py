"""Graphs from `enhkit export`, on onnxruntime."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from enhkit.errors import ConfigError
from enhkit.inference.engine import Engine, Network
from enhkit.inference.runtime import OnnxSession, onnxruntime
from enhkit.models.locate import ONNX
from enhkit.traits import GRAPH_FORMAT, Traits

MAX_HOPS = 64  # Longer calls fall out of the cache, and are slower.


class OnnxEngine(Engine):
    """Runs the graph `path`, or that folder's `model.onnx`."""

    parallel = True

    def __init__(self, path: Path, threads: int) -> None:
        graph = path / ONNX if path.is_dir() else path
        self._session = OnnxSession(graph, threads)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.traits = _read_traits(graph, metadata, self._session.get_inputs()[0].shape)
        self._embedders = {
            name: OnnxSession(base64.b64decode(metadata[f"embed_{name}"]), threads)
            for name in self.traits.named("once")
        }

    def start(self, **embeddings: np.ndarray) -> Network:
        return _GraphRun(self._session, self.traits, embeddings)

    def embed(self, name: str, waveform: np.ndarray) -> np.ndarray:
        return self._embedders[name].run(None, {"audio": waveform[None]})[0]


class _GraphRun:
    """A graph and its state. There are two sets of state tensors, which take turns as the input and the output."""

    def __init__(self, session: OnnxSession, traits: Traits, embeddings: Mapping[str, np.ndarray]) -> None:
        self._session = session
        self._traits = traits
        self._aligned = traits.named("aligned")
        self._embeddings = dict(embeddings)
        states = session.get_inputs()[1 + len(traits.inputs) :]
        self._states = [{state.name: np.zeros(state.shape, np.float32) for state in states} for _ in range(2)]
        self._turn = 0
        self._bindings: list[onnxruntime.IOBinding] = []

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        turn = self._turn
        self._turn = 1 - turn
        if self._traits.causal and signals.shape[1] == self._traits.hop:
            if not self._bindings:
                self._bind(signals.shape)
            self._signals[:] = signals
            self._session.run_with_iobinding(self._bindings[turn])
            return self._estimates.copy()
        estimates, *values = self._session.run(None, self._inputs(signals) | self._states[turn])
        for state, value in zip(self._states[self._turn].values(), values, strict=True):
            state[...] = value
        return estimates[0] if self._traits.out_channels else estimates.swapaxes(0, 1)

    def _inputs(self, signals: np.ndarray) -> dict[str, np.ndarray]:
        """The graph's inputs but for its state, as views of `signals`."""
        channels = len(signals) - len(self._aligned)
        audio = signals[None, :channels] if self._traits.multichannel else signals[:1]
        aligned = {name: signals[row : row + 1] for row, name in enumerate(self._aligned, channels)}
        return {"audio": audio} | aligned | self._embeddings

    def _bind(self, shape: tuple[int, ...]) -> None:
        """Fix where a single hop is read and written, which takes a tenth off the time of the live case."""
        traits = self._traits
        self._signals = np.zeros(shape, np.float32)
        self._estimates = np.zeros((traits.num_sources, traits.out_channels or 1, traits.hop), np.float32)
        estimates = self._estimates[None] if traits.out_channels else self._estimates.swapaxes(0, 1)
        for before, after in (self._states, self._states[::-1]):
            binding = self._session.io_binding()
            inputs = self._inputs(self._signals) | before
            outputs = {"estimates": estimates} | {f"next_{name}": state for name, state in after.items()}
            for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
                for name, array in arrays.items():
                    bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
            self._bindings.append(binding)


def _read_traits(path: Path, metadata: Mapping[str, str], audio_shape: list[int | str]) -> Traits:
    if "enhkit_format" not in metadata:
        raise ConfigError(f"{path} was not written by `enhkit export`, so its inputs and rate are unknown")
    stated = metadata["enhkit_format"]
    if stated not in map(str, range(1, GRAPH_FORMAT + 1)):
        raise ConfigError(f"{path} has format {stated}, and this enhkit reads up to {GRAPH_FORMAT}: upgrade it")
    channels = audio_shape[1] if len(audio_shape) == 3 and isinstance(audio_shape[1], int) else None
    try:
        traits = Traits.from_metadata(metadata, channels)
    except ValueError as error:
        raise ConfigError(f"{path} has incomplete metadata ({error}); export it again") from error
    return replace(traits, max_hops=min(traits.max_hops, MAX_HOPS))
