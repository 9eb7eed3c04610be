"""`enhkit.load`, and the model that it returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from enhkit.audio.samples import check_limits
from enhkit.errors import ConfigError
from enhkit.inference.arrays import Samples, from_estimates, like, to_array, to_block
from enhkit.inference.chunks import CHUNK_SECONDS
from enhkit.inference.engine import Engine, Traits
from enhkit.inference.pipeline import attenuation_floor, build_pipeline, latency, runs_live
from enhkit.inference.stage import Stage
from enhkit.inference.stream import Stream
from enhkit.models.locate import ONNX, locate_model

if TYPE_CHECKING:
    from enhkit.interfaces import Model

BLOCK_VALUES = 1 << 17
CHUNK_LIMITS = (0.5, 3600.0)


def load(
    model: "str | Path | Model" = "denoise",
    overrides: Iterable[str] = (),
    *,
    device: str = "cpu",
    chunk_seconds: float = CHUNK_SECONDS,
    threads: int = 1,
) -> "LoadedModel":
    """A bundled model's name, a model folder, an `.onnx` file, `hf://owner/repo`, or a module that you built.

    A folder that holds `model.onnx` runs on onnxruntime, unless `overrides` (`["separator.gain=wf"]`) or a `device`
    other than the CPU need torch. A module is used where and as it is, so put it in evaluation mode first.
    A non-causal model runs on chunks of `chunk_seconds`. `threads` are onnxruntime's; a light graph such as the bundled
    denoiser's is best left with one.
    """
    if not CHUNK_LIMITS[0] <= chunk_seconds <= CHUNK_LIMITS[1]:
        raise ConfigError(f"a chunk lasts {CHUNK_LIMITS[0]:g} to {CHUNK_LIMITS[1]:g} seconds, not {chunk_seconds:g}")
    if threads < 1:
        raise ConfigError(f"threads must be at least 1, not {threads}")
    if isinstance(overrides, Mapping | str):
        raise ConfigError(f"overrides are a list of KEY=VALUE texts, such as ['separator.gain=wf'], not {overrides!r}")
    overrides, device = list(overrides), str(device)
    needs_torch = bool(overrides) or device != "cpu"
    if not isinstance(model, str | Path):
        if needs_torch:
            raise ConfigError("a module is used as it is: build it with the overrides, and move it with .to(device)")
        return LoadedModel(type(model).__name__, lambda: model, None, chunk_seconds)
    place = locate_model(model)
    graph = place if place.is_file() else place / ONNX

    def load_module() -> "Model":
        from enhkit.inference.torch_engine import check_device
        from enhkit.models.folder import load_model

        return load_model(place, overrides).to(check_device(device))

    if needs_torch or not graph.is_file():
        return LoadedModel(str(model), load_module, None, chunk_seconds)
    from enhkit.inference.onnx_engine import OnnxEngine

    return LoadedModel(str(model), load_module, OnnxEngine(graph, threads), chunk_seconds)


class LoadedModel:
    """Runs on audio of any rate, length and number of channels, from several threads if you like.

    Audio is a NumPy array or a tensor, `(samples,)` or `(samples, channels)`; results have its type, rate and length.
    A multichannel model gives one channel, without an axis for it. `max_attenuation` is in dB.
    """

    def __init__(
        self, name: str, load_module: Callable[[], "Model"], graph: Engine | None, chunk_seconds: float
    ) -> None:
        self.name, self._load_module, self._graph, self._chunk_seconds = name, load_module, graph, chunk_seconds
        if graph is None:
            self.module = load_module()

    def __repr__(self) -> str:
        return f"<enhkit model {self.name} on {self.backend}>"

    @cached_property
    def module(self) -> "Model":
        """The plain, differentiable `nn.Module`. To run one that you have changed, pass it to `enhkit.load`."""
        return self._load_module()

    @cached_property
    def _engine(self) -> Engine:
        if self._graph is not None:
            return self._graph
        from enhkit.inference.torch_engine import TorchEngine

        return TorchEngine(self.module)

    @property
    def backend(self) -> str:
        return "torch" if self._graph is None else "onnxruntime"

    @property
    def traits(self) -> Traits:
        """Whether the model is `causal` and `multichannel`, its `num_sources`, `hop` and so on."""
        return self._engine.traits

    @property
    def rate(self) -> int:
        """The rate at which the network itself works."""
        return self.module.rate if self._graph is None else self.traits.rate

    def enhance(self, audio: Samples, rate: int, max_attenuation: float | None = None) -> Samples:
        """The speech in `audio`, with the same shape."""
        self.check_enhances()
        return self._run(audio, rate, max_attenuation)[0]

    def separate(self, audio: Samples, rate: int) -> Samples:
        """`(sources, samples)`, or `(sources, samples, channels)`, each source at its level in the mixture."""
        return self._run(audio, rate, None)

    def stream(self, rate: int, max_attenuation: float | None = None) -> Stream:
        """A new stream of a causal model. Its first block sets the number of channels."""
        traits, floor = self.traits, attenuation_floor(max_attenuation)
        if not traits.causal:
            raise ConfigError(f"{self.name} is not causal, so it cannot stream; use enhance or separate on recordings")
        check_limits(rate, 1, "the stream")

        def build(channels: int) -> Stage:
            if not runs_live(traits, channels):
                raise ConfigError(
                    f"live, {self.name} could order the sources differently in each channel; mix the channels down"
                )
            return self._pipeline(rate, channels, floor)

        return Stream(build, traits, int(rate), latency(traits, int(rate)))

    def run_blocks(
        self, blocks: Iterable[np.ndarray], rate: int, max_attenuation: float | None = None
    ) -> Iterator[np.ndarray]:
        """Blocks `(n, channels)` to float32 blocks `(sources, m, channels)`, for any model, in bounded memory."""
        floor = attenuation_floor(max_attenuation)
        for estimates in self._estimates(map(to_array, blocks), rate, floor):
            yield from_estimates(estimates, False, estimates.dtype)

    def check_enhances(self) -> None:
        """Refuse a model that gives more than one source."""
        if self.traits.num_sources > 1:
            raise ConfigError(f"{self.name} gives {self.traits.num_sources} sources: use separate, not enhance")

    def _pipeline(self, rate: int, channels: int, floor: float) -> Stage:
        check_limits(rate, channels, "the audio")
        return build_pipeline(self._engine, int(rate), channels, floor, self._chunk_seconds)

    def _estimates(self, arrays: Iterator[np.ndarray], rate: int, floor: float) -> Iterator[np.ndarray]:
        if (first := next(arrays, None)) is None:
            return
        channels, position = 1 if first.ndim == 1 else first.shape[1], 0
        stage = self._pipeline(rate, channels, floor)
        size = BLOCK_VALUES // channels
        for array in chain([first], arrays):
            for start in range(0, len(array), size):
                yield stage.push(to_block(array[start : start + size], rate, position + start))
            position += len(array)
        yield stage.push(np.zeros((channels, 0), np.float32), last=True)

    def _run(self, audio: Samples, rate: int, max_attenuation: float | None) -> Samples:
        array = to_array(audio)
        estimates = np.concatenate(list(self._estimates(iter([array]), rate, attenuation_floor(max_attenuation))), -1)
        return like(from_estimates(estimates, array.ndim == 1 or self.traits.multichannel, array.dtype), audio)
