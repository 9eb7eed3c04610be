"""Graphs from `enhkit export`, on onnxruntime."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from enhkit.errors import ConfigError
from enhkit.inference.engine import Network, Traits
from enhkit.inference.runtime import onnxruntime

FORMAT = 1


class OnnxEngine:
    def __init__(self, path: Path) -> None:
        self._session = _open(path, threads=1)  # A hop is too small to share out; more threads only add jitter.
        audio, *states = self._session.get_inputs()
        self.traits = _read_traits(path, self._session.get_modelmeta().custom_metadata_map, audio.shape)
        if not self.traits.causal:
            self._session = _open(path, threads=0)
        self._shapes = {state.name: state.shape for state in states}
        self._outputs = ["estimates", *(f"next_{name}" for name in self._shapes)]

    def start(self) -> Network:
        run, outputs, multichannel = self._session.run, self._outputs, self.traits.multichannel
        feeds = {name: np.zeros(shape, np.float32) for name, shape in self._shapes.items()}

        def network(mixture: np.ndarray) -> np.ndarray:
            feeds["audio"] = mixture[None] if multichannel else mixture
            estimates, *states = run(outputs, feeds)
            feeds.update(zip(self._shapes, states, strict=True))
            return estimates.swapaxes(0, 1)

        return network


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
        flags = {name: bool(stated[name]) for name in ("causal", "multichannel")}
        return Traits(**stated | flags | {"channels": channels})  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError) as error:
        raise ConfigError(f"{path} has incomplete metadata ({error}); export it again") from error
