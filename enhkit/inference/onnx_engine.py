"""Graphs from `enhkit export`, on onnxruntime."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from enhkit.errors import ConfigError
from enhkit.inference.engine import Network, Traits
from enhkit.inference.runtime import onnxruntime

FORMAT = 1
MAX_HOPS = 64  # Longer calls fall out of the cache, and are slower.


class OnnxEngine:
    def __init__(self, path: Path, threads: int) -> None:
        self._session = _open(path, threads)
        metadata, audio = self._session.get_modelmeta().custom_metadata_map, self._session.get_inputs()[0]
        self.traits = _read_traits(path, metadata, audio.shape)

    def start(self) -> Network:
        return _GraphRun(self._session, self.traits)


class _GraphRun:
    """A graph and its state. There are two sets of state tensors, which take turns as the input and the output."""

    def __init__(self, session: onnxruntime.InferenceSession, traits: Traits) -> None:
        self._session, self._traits, self._turn = session, traits, 0
        states = session.get_inputs()[1:]
        self._states = [{state.name: np.zeros(state.shape, np.float32) for state in states} for _ in range(2)]
        self._bindings: list[onnxruntime.IOBinding] = []

    def __call__(self, mixture: np.ndarray) -> np.ndarray:
        audio = mixture[None] if self._traits.multichannel else mixture
        turn, self._turn = self._turn, 1 - self._turn
        if self._traits.causal and mixture.shape[1] == self._traits.hop:
            if not self._bindings:
                self._bind(audio.shape)
            self._audio[:] = audio
            self._session.run_with_iobinding(self._bindings[turn])
            return self._estimates.swapaxes(0, 1).copy()
        estimates, *values = self._session.run(None, {"audio": audio, **self._states[turn]})
        for state, value in zip(self._states[self._turn].values(), values, strict=True):
            state[...] = value
        return estimates.swapaxes(0, 1)

    def _bind(self, shape: tuple[int, ...]) -> None:
        """Fix where a single hop is read and written, which takes a tenth off the time of the live case."""
        self._audio = np.zeros(shape, np.float32)
        self._estimates = np.zeros((1, self._traits.num_sources, shape[-1]), np.float32)
        for before, after in (self._states, self._states[::-1]):
            binding = self._session.io_binding()
            inputs = {"audio": self._audio} | before
            outputs = {"estimates": self._estimates} | {f"next_{name}": state for name, state in after.items()}
            for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
                for name, array in arrays.items():
                    bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
            self._bindings.append(binding)


def _open(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base.
        raise ConfigError(f"{path} cannot be loaded as an ONNX graph: {str(error).strip()[:300]}") from error


def _read_traits(path: Path, metadata: dict[str, str], shape: list[int | str]) -> Traits:
    if "enhkit_format" not in metadata:
        raise ConfigError(f"{path} was not written by `enhkit export`, so its inputs and rate are unknown")
    if metadata["enhkit_format"] != str(FORMAT):
        raise ConfigError(f"{path} has format {metadata['enhkit_format']}, and this enhkit reads {FORMAT}: upgrade it")
    channels = shape[1] if len(shape) == 3 and isinstance(shape[1], int) else None
    try:
        stated = {field.name: int(metadata[field.name]) for field in fields(Traits) if field.name in metadata}
        flags = {name: bool(stated[name]) for name in ("causal", "multichannel", "fixed_order") if name in stated}
        stated["max_hops"] = min(stated["max_hops"], MAX_HOPS)
        return Traits(**stated | flags | {"channels": channels})  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError) as error:
        raise ConfigError(f"{path} has incomplete metadata ({error}); export it again") from error
