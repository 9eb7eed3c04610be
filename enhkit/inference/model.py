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
from enhkit.inference.arrays import Samples, drops_channel_axis, from_estimates, like, to_array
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
    """A model that runs on audio of any rate, length and number of channels. `enhkit.load` makes one.

    Audio is a NumPy array or a torch tensor, `(samples,)` or `(samples, channels)`, of floats with a full scale of 1,
    or of int16, int32 or uint8. Results have the type, rate and length of the audio, and are aligned with it.
    A multichannel model gives one channel, without an axis for it, unless its traits state `out_channels`.
    Several threads may use one model at once.

    Args:
        name: What messages call the model.
        engine: Runs the network.
        backend: The engine's name.
        load_module: Loads the torch module on demand, if the engine does not hold it.
        chunk_seconds: How much audio a non-causal model is given at a time.
        workers: How many clips or chunks run at once.

    Examples:
        >>> import enhkit
        >>> model = enhkit.load("denoise")
        >>> model.rate, model.traits.causal
        (16000, True)
        >>> noise = np.random.default_rng(0).normal(scale=0.1, size=48000)
        >>> cleaned = model.enhance(noise, rate=48000)
        >>> bool(cleaned.std() < 0.3 * noise.std())
        True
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
        """The plain, differentiable `nn.Module`. To run one that you have changed, pass it to `enhkit.load`.

        Raises:
            ConfigError: The model has no torch weights; see `has_module`.
        """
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
        """The sample rate, in Hz, at which the network itself works."""
        return getattr(self._engine.module, "rate", None) or self.traits.rate

    def out_channels(self, channels: int) -> int:
        """Count the channels of each estimate.

        Args:
            channels: The number of channels of the input.

        Returns:
            As many for a one-channel model and 1 for a multichannel one, unless the traits state `out_channels`.
        """
        return count_out_channels(self.traits, channels)

    def enhance(self, audio: Samples, rate: int, max_attenuation: float | None = None, **inputs: Samples) -> Samples:
        """Clean one recording.

        Args:
            audio: `(samples,)` or `(samples, channels)`.
            rate: Its sample rate in Hz.
            max_attenuation: The most, in dB, by which noise is lowered. By default there is no limit.
            **inputs: The model's further inputs, such as `far_end` or `enrolment`, as audio at `rate`.

        Returns:
            The speech, with the shape and type of `audio`.

        Raises:
            InputError: The audio has an unusable shape, type or rate, or a sample that is not finite.
            ConfigError: The model gives several sources, or `inputs` are not those that it takes.

        Examples:
            >>> import enhkit
            >>> stereo = np.zeros((4410, 2), np.int16)
            >>> cleaned = enhkit.load("denoise").enhance(stereo, 44100, max_attenuation=12)
            >>> cleaned.shape, cleaned.dtype
            ((4410, 2), dtype('int16'))
        """
        self.check_enhances()
        return self._run(audio, self._settings(rate, max_attenuation), inputs)[0]

    def enhance_many(
        self, clips: Iterable[Samples], rate: int, max_attenuation: float | None = None, **inputs: Sequence[Samples]
    ) -> list[Samples]:
        """Clean many recordings side by side: in threads on onnxruntime, and in batches on torch.

        Args:
            clips: Each is `(samples,)` or `(samples, channels)`. They may differ in length and channels.
            rate: Their sample rate in Hz.
            max_attenuation: The most, in dB, by which noise is lowered.
            **inputs: For each of the model's further inputs, a list with one signal for each clip.

        Returns:
            What `enhance` gives for each clip, in their order.

        Raises:
            InputError: A clip is refused. The message gives its index.

        Examples:
            >>> import enhkit
            >>> clips = [np.zeros(1600), np.zeros(4000)]
            >>> [len(clip) for clip in enhkit.load("denoise").enhance_many(clips, 16000)]
            [1600, 4000]
        """
        self.check_enhances()
        clips = list(clips)
        estimates = run_clips(self._engine, clips, self._settings(rate, max_attenuation), inputs)
        return [self._result(sources, clip)[0] for sources, clip in zip(estimates, clips, strict=True)]

    def separate(self, audio: Samples, rate: int, **inputs: Samples) -> Samples:
        """Split one recording into the model's sources.

        Args:
            audio: `(samples,)` or `(samples, channels)`.
            rate: Its sample rate in Hz.
            **inputs: The model's further inputs, as audio at `rate`.

        Returns:
            `(sources, samples)` or `(sources, samples, channels)`, each source at its level in the mixture.

        Raises:
            InputError: The audio has an unusable shape, type or rate, or a sample that is not finite.

        Examples:
            >>> import enhkit
            >>> enhkit.load("denoise").separate(np.zeros(1600), 16000).shape  # A denoiser has one source.
            (1, 1600)
        """
        return self._run(audio, self._settings(rate, None), inputs)

    def stream(self, rate: int, max_attenuation: float | None = None, channels: int = 1, **inputs: Samples) -> Stream:
        """Open a live stream, which takes audio block by block.

        Args:
            rate: The sample rate of the blocks in Hz.
            max_attenuation: The most, in dB, by which noise is lowered.
            channels: How many channels raw bytes interleave. With arrays, the first block sets the number.
            **inputs: The model's `once` inputs, such as `enrolment`, as audio at `rate`.

        Returns:
            A stream with a state of its own.

        Raises:
            ConfigError: The model is not causal.

        Examples:
            >>> import enhkit
            >>> stream = enhkit.load("denoise").stream(48000)
            >>> frame = np.zeros(480, np.float32)  # 10 ms.
            >>> stream.process(frame).shape
            (480,)
        """
        settings = self._live_settings(rate, max_attenuation)
        check_limits(rate, channels, "the stream")
        check_once_inputs(self.traits, inputs)
        networks = embed_inputs(self._engine.for_streams(), settings.rate, inputs)
        return Stream(networks, settings, channels)

    def streams(self, rate: int, max_attenuation: float | None = None, **inputs: Samples) -> Streams:
        """Open a group of live streams. They share each call of the network, which makes each of them cheaper.

        Args:
            rate: The sample rate of all streams in Hz.
            max_attenuation: The most, in dB, by which noise is lowered.
            **inputs: `once` inputs for every stream that is not given its own by `Streams.add`.

        Returns:
            An empty group. A stream joins it with its first block.

        Raises:
            ConfigError: The model is not causal.

        Examples:
            >>> import enhkit
            >>> group = enhkit.load("denoise").streams(16000)
            >>> ready = group.push({"alice": np.zeros(512), "bob": np.zeros(1024)})
            >>> len(ready["alice"]), len(ready["bob"])
            (256, 768)
        """
        settings = self._live_settings(rate, max_attenuation)
        return Streams(self._engine.for_streams(), settings, inputs)

    def run_blocks(
        self,
        blocks: Iterable[np.ndarray],
        rate: int,
        max_attenuation: float | None = None,
        **inputs: Samples | Iterable[Samples],
    ) -> Iterator[np.ndarray]:
        """Run any model on a recording that is too long to hold in memory.

        Args:
            blocks: The recording in pieces of any size, `(samples, channels)`.
            rate: Its sample rate in Hz.
            max_attenuation: The most, in dB, by which noise is lowered.
            **inputs: The model's further inputs. An aligned one is an array, or blocks that are cut in any way.

        Yields:
            Float32 estimates `(sources, samples, channels)`. They are cut differently from `blocks`, and may be empty.

        Examples:
            >>> import enhkit
            >>> blocks = (np.zeros((1000, 1)) for _ in range(3))
            >>> estimates = enhkit.load("denoise").run_blocks(blocks, 16000)
            >>> np.concatenate(list(estimates), axis=1).shape
            (1, 3000, 1)
        """
        yield from estimate_blocks(feed(self._engine, blocks, self._settings(rate, max_attenuation), inputs))

    @property
    def surveys(self) -> bool:
        """Whether it analyses the whole recording first, so that `turns` and `survey` can tell who spoke when."""
        return isinstance(self._engine, SurveyingEngine)

    def turns(self, audio: Samples, rate: int, **inputs: Samples) -> list[Interval]:
        """Find who spoke when.

        Args:
            audio: `(samples,)` or `(samples, channels)`.
            rate: Its sample rate in Hz.
            **inputs: The model's `once` inputs, as audio at `rate`.

        Returns:
            `(start, end, label)` for each turn, in seconds. The talker on the first output is `s1`, and so on.

        Raises:
            ConfigError: The model cannot tell; see `surveys`.
        """
        with self.survey([audio], rate, **inputs) as surveyed:
            return surveyed.turns

    def survey(
        self, blocks: Iterable[Samples], rate: int, max_attenuation: float | None = None, **inputs: Samples
    ) -> AbstractContextManager[Surveyed]:
        """Get both `turns` and the estimates of `run_blocks` from one run.

        Args:
            blocks: The recording in pieces of any size, `(samples, channels)`.
            rate: Its sample rate in Hz.
            max_attenuation: The most, in dB, by which the rest of the recording is lowered.
            **inputs: The model's `once` inputs, as audio at `rate`.

        Returns:
            A context manager. Its value has `turns`, `notes` for the user, and `blocks()`, which yields the estimates.

        Raises:
            ConfigError: The model cannot tell who spoke when; see `surveys`.
        """
        if not isinstance(self._engine, SurveyingEngine):
            raise ConfigError(f"{self.name} runs on {self.backend}, which does not tell who spoke when")
        return survey_recording(self._engine, blocks, self._settings(rate, max_attenuation), inputs)

    def check_enhances(self) -> None:
        """Check that `enhance` can be used.

        Raises:
            ConfigError: The model gives more than one source.
        """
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
        result = from_estimates(estimates, drops_channel_axis(array, self.traits), array.dtype)
        return like(result, audio)
