"""The model that `enhkit.load` returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from enhkit.audio import Interval
from enhkit.audio.samples import check_limits
from enhkit.errors import ConfigError
from enhkit.inference.arrays import Samples, from_estimates, is_flat, like, to_array
from enhkit.inference.chunks import CHUNK_SECONDS
from enhkit.inference.engine import Engine
from enhkit.inference.inputs import embed_inputs
from enhkit.inference.lanes import count_out_channels
from enhkit.inference.many import run_clips
from enhkit.inference.pipeline import Settings, attenuation_floor
from enhkit.inference.recording import Surveyed, estimate_blocks, feed, survey_recording
from enhkit.inference.stream import Stream, check_once_inputs
from enhkit.inference.streams import Streams
from enhkit.inference.survey import SurveyingEngine
from enhkit.traits import Traits

if TYPE_CHECKING:
    from enhkit.interfaces import Model


class LoadedModel:
    """Runs on audio of any rate, length and number of channels, from several threads if you like.

    Audio is a NumPy array or a tensor, `(samples,)` or `(samples, channels)`; results have its type, rate and length.
    A multichannel model gives one channel, without an axis for it, unless its traits state `out_channels`.
    `max_attenuation` is in dB. Further keywords are the model's inputs, as audio at the same rate.
    """

    def __init__(
        self,
        name: str,
        engine: Engine,
        backend: str,
        load_module: "Callable[[], Model] | None" = None,
        chunk_seconds: float = CHUNK_SECONDS,
        workers: int = 1,
    ) -> None:
        self.name = name
        #: The name of the engine, such as `onnxruntime` or `torch`.
        self.backend = backend
        self._engine = engine
        self._load_module = load_module
        self._chunk_seconds = chunk_seconds
        self._workers = workers

    def __repr__(self) -> str:
        return f"<enhkit model {self.name} on {self.backend}>"

    @property
    def has_module(self) -> bool:
        """Whether there is a `module`. A lone graph has none, nor has a model that only its engine can run."""
        return self._engine.module is not None or self._load_module is not None

    @cached_property
    def module(self) -> "Model":
        """The plain, differentiable `nn.Module`. To run one that you have changed, pass it to `enhkit.load`."""
        if self._engine.module is not None:
            return self._engine.module
        if self._load_module is None:
            raise ConfigError(
                f"{self.name} is an exported graph, or runs on its engine alone; "
                "this needs a model folder with torch weights"
            )
        return self._load_module()

    @property
    def traits(self) -> Traits:
        """Whether the model is `causal` and `multichannel`, its `num_sources`, `inputs`, `hop` and so on."""
        return self._engine.traits

    @property
    def rate(self) -> int:
        """The rate at which the network itself works."""
        return getattr(self._engine.module, "rate", None) or self.traits.rate

    def out_channels(self, channels: int) -> int:
        """How many channels each estimate has, for audio of `channels`."""
        return count_out_channels(self.traits, channels)

    def enhance(self, audio: Samples, rate: int, max_attenuation: float | None = None, **inputs: Samples) -> Samples:
        """The speech in `audio`, with the same shape."""
        self.check_enhances()
        return self._run(audio, self._settings(rate, max_attenuation), inputs)[0]

    def enhance_many(
        self, clips: Iterable[Samples], rate: int, max_attenuation: float | None = None, **inputs: Sequence[Samples]
    ) -> list[Samples]:
        """`enhance` of each clip, side by side: in threads on onnxruntime, and in batches on torch.

        Each further input is a list, with one for each clip.
        """
        self.check_enhances()
        clips = list(clips)
        estimates = run_clips(self._engine, clips, self._settings(rate, max_attenuation), inputs)
        return [self._result(own, clip)[0] for own, clip in zip(estimates, clips, strict=True)]

    def separate(self, audio: Samples, rate: int, **inputs: Samples) -> Samples:
        """`(sources, samples)`, or `(sources, samples, channels)`, each source at its level in the mixture."""
        return self._run(audio, self._settings(rate, None), inputs)

    def stream(self, rate: int, max_attenuation: float | None = None, channels: int = 1, **inputs: Samples) -> Stream:
        """A new stream of a causal model. The keywords are its `once` inputs.

        `channels` is the number that raw bytes interleave. With arrays, the first block sets the number of channels.
        """
        settings = self._live_settings(rate, max_attenuation)
        check_limits(rate, channels, "the stream")
        check_once_inputs(self.traits, inputs)
        return Stream(embed_inputs(self._engine, settings.rate, inputs), settings, channels)

    def streams(self, rate: int, max_attenuation: float | None = None, **inputs: Samples) -> Streams:
        """A group of streams that share their calls. The keywords are `once` inputs for all that bring none."""
        return Streams(self._engine, self._live_settings(rate, max_attenuation), inputs)

    def run_blocks(
        self,
        blocks: Iterable[np.ndarray],
        rate: int,
        max_attenuation: float | None = None,
        **inputs: Samples | Iterable[Samples],
    ) -> Iterator[np.ndarray]:
        """Blocks `(n, channels)` to float32 blocks `(sources, m, channels)`, for any model, in bounded memory.

        An aligned input is one array, or blocks of its own, which may be cut in any way.
        """
        yield from estimate_blocks(feed(self._engine, blocks, self._settings(rate, max_attenuation), inputs))

    @property
    def surveys(self) -> bool:
        """Whether it hears the whole recording first, so that `turns` and `survey` can tell who spoke when."""
        return isinstance(self._engine, SurveyingEngine)

    def turns(self, audio: Samples, rate: int, **inputs: Samples) -> list[Interval]:
        """Who spoke when, as `(start, end, label)` in seconds. The talker on the first output is `s1`, and so on."""
        with self.survey([audio], rate, **inputs) as surveyed:
            return surveyed.turns

    def survey(
        self, blocks: Iterable[Samples], rate: int, max_attenuation: float | None = None, **inputs: Samples
    ) -> AbstractContextManager[Surveyed]:
        """`turns` and `run_blocks` in one run. The `with` block gets an object with `turns`, `notes` and `blocks()`."""
        if not isinstance(self._engine, SurveyingEngine):
            raise ConfigError(f"{self.name} runs on {self.backend}, which does not tell who spoke when")
        return survey_recording(self._engine, blocks, self._settings(rate, max_attenuation), inputs)

    def check_enhances(self) -> None:
        """Refuse a model that gives more than one source."""
        if self.traits.num_sources > 1:
            raise ConfigError(f"{self.name} gives {self.traits.num_sources} sources: use separate, not enhance")

    def _settings(self, rate: int, max_attenuation: float | None) -> Settings:
        return Settings(rate, attenuation_floor(max_attenuation), self._chunk_seconds, self._workers)

    def _live_settings(self, rate: int, max_attenuation: float | None) -> Settings:
        if not self.traits.causal:
            raise ConfigError(
                f"{self.name} {self._engine.why_not_live}, so it cannot stream; use enhance or separate on recordings"
            )
        check_limits(rate, 1, "the stream")
        return replace(self._settings(rate, max_attenuation), rate=int(rate))

    def _run(self, audio: Samples, settings: Settings, inputs: dict[str, Samples]) -> Samples:
        pieces = [pipeline.take() for pipeline in feed(self._engine, [audio], settings, inputs)]
        return self._result(np.concatenate(pieces, -1), audio)

    def _result(self, estimates: np.ndarray, audio: Samples) -> Samples:
        array = to_array(audio)
        return like(from_estimates(estimates, is_flat(array, self.traits), array.dtype), audio)
