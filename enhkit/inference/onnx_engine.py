"""Graphs from `enhkit export`, on onnxruntime."""

import base64
import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from enhkit.errors import ConfigError
from enhkit.inference.engine import Engine, Network
from enhkit.inference.graph_runs import GraphRun, run_streams
from enhkit.inference.ownership import graph_metadata
from enhkit.inference.runtime import OnnxSession
from enhkit.models.locate import ONNX, STREAMS_ONNX
from enhkit.traits import GRAPH_FORMAT, Traits

MAX_HOPS = 64  # Longer calls fall out of the cache, and are slower.
MAX_STREAMS = 64  # Likewise.


class OnnxEngine(Engine):
    """Runs the graph `path`, or that folder's `model.onnx`. Streams share the calls of a `streams.onnx` beside it."""

    parallel = True

    def __init__(self, path: Path, threads: int, spare_cores: int) -> None:
        graph = path / ONNX if path.is_dir() else path
        causal = not graph.is_file() or graph_metadata(graph.read_bytes(), "causal") != "0"
        # A stream's calls are too short to gain from further threads.
        self._session = OnnxSession(graph, threads if causal else threads + spare_cores, plans_memory=causal)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.traits = _read_traits(graph, metadata, self._session.get_inputs()[0].shape)
        self._embedders = {
            name: OnnxSession(base64.b64decode(metadata[f"embed_{name}"]), threads)
            for name in self.traits.named("once")
        }
        self._hop_session = self._session  # For calls of exactly one hop.
        self._threads = threads
        self._streams_graph = (path / STREAMS_ONNX).read_bytes() if (path / STREAMS_ONNX).is_file() else None
        self._path = path

    def start(self, **embeddings: np.ndarray) -> Network:
        return GraphRun(self._session, self._hop_session, self.traits, embeddings)

    def for_streams(self) -> Engine:
        """The graph for many streams has a fixed length, so it is the faster one even for a single stream's hop."""
        if self._streams_session is None:
            return self
        engine = copy(self)
        engine._hop_session = self._streams_session
        return engine

    def embed(self, name: str, waveform: np.ndarray) -> np.ndarray:
        return self._embedders[name].run(None, {"audio": waveform[None]})[0]

    def run_many(self, networks: Sequence[Network], signals: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        hops = signals[0].shape[1] // self.traits.hop
        # A stream that brings many hops gains as much from one long call of its own.
        if not self.traits.causal or len(networks) <= hops or self._streams_session is None:
            return super().run_many(networks, signals)
        runs = cast(Sequence[GraphRun], networks)
        estimates: list[np.ndarray] = []
        for start in range(0, len(runs), MAX_STREAMS):
            part = slice(start, start + MAX_STREAMS)
            estimates.extend(run_streams(self._streams_session, self.traits, runs[part], np.array(signals[part])))
        return estimates

    @cached_property
    def _streams_session(self) -> OnnxSession | None:
        """The graph for many streams, if there is one. It is opened only when it is needed."""
        if _takes_many(self._session):
            return self._session
        if self._streams_graph is None:
            return None
        session = OnnxSession(self._streams_graph, self._threads)
        if _takes_many(session) and _signature(session) == _signature(self._session):
            return session
        warnings.warn(
            f"{self._path / STREAMS_ONNX} does not match {ONNX}, so each stream gets a call of its own; "
            "write both again with `enhkit export`, this one with --streams",
            stacklevel=1,
        )
        return None


def _takes_many(session: OnnxSession) -> bool:
    """Whether the graph's batch axis is free, in which case it has a name in place of a size."""
    return isinstance(session.get_inputs()[0].shape[0], str)


def _signature(session: OnnxSession) -> list[object]:
    """What two graphs of one model have in common: the digest, the microphones and the state."""
    audio, *others = session.get_inputs()
    states = [value.shape[1:] for value in others if value.name.startswith("state_")]
    return [session.get_modelmeta().custom_metadata_map.get("digest"), audio.shape[1:-1], states]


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
