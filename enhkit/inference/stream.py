"""Live use: blocks of any size in, the same audio as `enhance` out."""

from collections.abc import Mapping

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.arrays import (
    Samples,
    count_channels,
    drops_channel_axis,
    from_estimates,
    like,
    to_array,
    to_block,
)
from enhkit.inference.lanes import Lane, Networks
from enhkit.inference.pipeline import Pipeline, Settings, latency, runs_live
from enhkit.inference.stage import Queue
from enhkit.traits import Traits

#: Raw samples are signed, 16-bit and little-endian.
PCM = np.dtype("<i2")
Bytes = bytes | bytearray | memoryview


def check_once_inputs(traits: Traits, inputs: Mapping[str, Samples]) -> None:
    """Refuse `inputs` unless they are exactly those that a stream takes when it is made."""
    aligned = traits.named("aligned")
    for name in aligned:
        if name in inputs:
            raise ConfigError(f"the input {name} is aligned: give it with each block, as in push(block, {name}=...)")
    traits.check_inputs([*aligned, *inputs])


class LiveRecording:
    """One stream from its first block to its last.

    A block goes through `check`, `put`, `take` and `result`. These are separate so that a group can check all its
    blocks before it accepts any, and can run all its networks in one call between `put` and `take`.

    Args:
        networks: Makes the stream's networks.
        settings: Its rate and attenuation limit.
        first: The first block, which sets the number of channels; `None` for a stream that ends before it has one.
    """

    def __init__(self, networks: Networks, settings: Settings, first: Samples | None = None) -> None:
        traits = networks.engine.traits
        if first is None:
            first = _empty_block(traits)
        self.networks = networks
        self._traits = traits
        self._rate = settings.rate
        self._aligned = traits.named("aligned")
        self._channels = count_channels(to_array(first))
        if not runs_live(traits, self._channels):
            raise ConfigError(
                "live, this model could order the sources differently in each channel; mix the channels down"
            )
        self._pipeline = Pipeline(networks, self._channels, settings)
        self._position = 0
        self._latest = first  # Results take its type and layout.
        self._latest_array = to_array(first)
        self.lanes: list[Lane] = self._pipeline.lanes

    def check(self, block: Samples, inputs: Mapping[str, Samples]) -> np.ndarray:
        """The pipeline's rows for a block and its aligned inputs. If they are refused, the stream is as it was."""
        array = to_array(block)
        if count_channels(array) != self._channels:
            raise InputError(
                f"this stream began with {self._channels} channel(s), and this block has {count_channels(array)}"
            )
        rows = to_block(array, self._rate, self._position)
        if inputs or self._aligned:
            rows = np.concatenate([rows, *self._aligned_rows(inputs, len(array))])
        self._latest = block
        self._latest_array = array
        return rows

    def put(self, rows: np.ndarray) -> None:
        """Accept what `check` returned."""
        self._position += rows.shape[1]
        self._pipeline.put(rows)

    def end(self) -> None:
        """Mark the end, so that the next `take` gives all that is held back."""
        self._pipeline.put(np.zeros((self._channels + len(self._aligned), 0), np.float32), last=True)

    def take(self) -> np.ndarray:
        """The estimates that are ready, `(sources, channels, n)`."""
        return self._pipeline.take()

    def result(self, estimates: np.ndarray) -> Samples:
        """`estimates` with the type and layout of the latest block."""
        array = self._latest_array
        result = from_estimates(estimates, drops_channel_axis(array, self._traits), array.dtype)
        return like(result[0] if len(result) == 1 else result, self._latest)

    def _aligned_rows(self, inputs: Mapping[str, Samples], size: int) -> list[np.ndarray]:
        once = self._traits.named("once")
        for name in once:
            if name in inputs:
                raise ConfigError(f"the input {name} is given once, when the stream is made, and not with each block")
        self._traits.check_inputs([*once, *inputs])
        rows = []
        for name in self._aligned:
            label = f"the input {name}"
            array = to_array(inputs[name], label)
            if len(array) != size or count_channels(array) != 1:
                raise InputError(f"{label} must be one channel of {size} samples, as its block is; not {array.shape}")
            rows.append(to_block(array, self._rate, self._position, label))
        return rows


def _empty_block(traits: Traits) -> np.ndarray:
    """No samples, in the fewest channels that the model takes."""
    if not traits.multichannel:
        return np.zeros(0, np.float32)
    return np.zeros((0, traits.channels or traits.ref_channel + 1), np.float32)


def speech_probability(traits: Traits, recording: LiveRecording | None) -> float | None:
    """`Stream.speech_probability`, for a stream whose `recording` is `None` until its first block."""
    if not traits.speech_probability:
        return None
    if recording is None:
        return 0.0
    return max(lane.network.speech_probability for lane in recording.lanes)  # type: ignore[attr-defined]


class Stream:
    """A causal model running live. `LoadedModel.stream` makes one.

    Feed it with either `push` or `process`, and end a recording with `flush`. Results have the type and layout of
    the blocks; a model with several sources puts them on a first axis. Streams share their model and nothing else.
    Use each from one thread at a time.

    Args:
        networks: The engine, and the embeddings of the stream's `once` inputs.
        settings: The rate and the limit on attenuation.
        pcm_channels: How many channels raw bytes interleave.

    Attributes:
        rate: The sample rate in Hz.
        latency: The most samples, at `rate`, that are held back at any time. Resampling is included.

    Examples:
        Joined, the results of `push` and `flush` are those of `enhance`:

        >>> import enhkit
        >>> model = enhkit.load("denoise")
        >>> audio = np.random.default_rng(0).normal(scale=0.1, size=4000)
        >>> stream = model.stream(16000)
        >>> pieces = [stream.push(block) for block in np.split(audio, 4)]
        >>> pieces.append(stream.flush())
        >>> [len(piece) for piece in pieces]
        [512, 1024, 1024, 1024, 416]
        >>> np.allclose(np.concatenate(pieces), model.enhance(audio, 16000), atol=1e-5)
        True
    """

    def __init__(self, networks: Networks, settings: Settings, pcm_channels: int = 1) -> None:
        self.rate = settings.rate
        self.latency = latency(networks.engine.traits, settings.rate)
        self._networks = networks
        self._settings = settings
        self._pcm_channels = pcm_channels
        self._recording: LiveRecording | None = None
        self._delay_line: Queue | None = None  # What `process` holds back.
        self._gives_bytes = False

    @property
    def speech_probability(self) -> float | None:
        """The probability of speech in the latest hop, or `None` if the model gives none.

        It is the largest over channels and sources, and 0 before the first hop.
        """
        return speech_probability(self._networks.engine.traits, self._recording)

    def push(self, block: Samples, **inputs: Samples) -> Samples:
        """Take a block of any size, and return the samples that are ready.

        Args:
            block: `(samples,)` or `(samples, channels)`.
            **inputs: The model's aligned inputs, such as `far_end`, each one channel of the block's length.

        Returns:
            The next samples, which may be none. Sample 0 of the output belongs to sample 0 of the input.

        Raises:
            InputError: The block is refused, such as for a NaN, and the stream is as it was. Or the model's output is
                not finite, and the next block begins a new recording.
            ConfigError: This recording began with `process`.
        """
        if self._delay_line is not None:
            raise ConfigError("this stream began with process; flush it before you use push")
        return self._advance(block, inputs, same_size=False)

    def process(self, frame: Samples | Bytes, **inputs: Samples | Bytes) -> Samples:
        """Take a frame of any size, and return one of the same size, as a sound card or telephony stack needs.

        Args:
            frame: `(samples,)` or `(samples, channels)`, or bytes of interleaved 16-bit little-endian PCM.
            **inputs: The model's aligned inputs, each one channel of the frame's length.

        Returns:
            The output, `latency` samples late, with zeros at the start. Bytes give bytes, in which any sources are
                interleaved as well.

        Raises:
            InputError: As for `push`.
            ConfigError: This recording began with `push`.

        Examples:
            >>> import enhkit
            >>> stream = enhkit.load("denoise").stream(16000)
            >>> len(stream.process(bytes(320)))  # 10 ms.
            320
            >>> len(stream.flush()) // 2 == stream.latency
            True
        """
        if self._delay_line is None and self._recording is not None:
            raise ConfigError("this stream began with push; flush it before you use process")
        block = _from_pcm(frame, self._pcm_channels, "the frame")
        aligned = {name: _from_pcm(samples, 1, f"the input {name}") for name, samples in inputs.items()}
        result = self._advance(block, aligned, same_size=True)
        self._gives_bytes = block is not frame
        return self._to_pcm(result) if self._gives_bytes else result

    def flush(self) -> Samples:
        """End the recording. The next block begins a new one.

        Returns:
            The samples that were held back, in the form of the latest block.
        """
        recording = self._recording or LiveRecording(self._networks, self._settings)
        delay_line = self._delay_line
        self._reset()
        recording.end()
        estimates = recording.take()
        if delay_line is None:
            return recording.result(estimates)
        delay_line.put(estimates)
        result = recording.result(delay_line.take(delay_line.size))
        return self._to_pcm(result) if self._gives_bytes else result

    def _reset(self) -> None:
        self._recording = None
        self._delay_line = None

    def _advance(self, block: Samples, inputs: Mapping[str, Samples], same_size: bool) -> Samples:
        recording = self._recording or LiveRecording(self._networks, self._settings, block)
        rows = recording.check(block, inputs)
        self._recording = recording
        try:
            recording.put(rows)
            estimates = recording.take()
            if same_size:
                estimates = self._delayed(estimates, rows.shape[1])
            return recording.result(estimates)
        except InputError:  # The model's state is lost, so the next block begins anew.
            self._reset()
            raise

    def _delayed(self, estimates: np.ndarray, count: int) -> np.ndarray:
        if self._delay_line is None:
            self._delay_line = Queue()
            self._delay_line.put(np.zeros((*estimates.shape[:2], self.latency), np.float32))
        self._delay_line.put(estimates)
        return self._delay_line.take(count)

    def _to_pcm(self, result: np.ndarray) -> bytes:
        several_sources = self._networks.engine.traits.num_sources > 1
        return (result.swapaxes(0, 1) if several_sources else result).tobytes()


def _from_pcm(frame: Samples | Bytes, channels: int, name: str) -> Samples:
    """Bytes as `(samples, channels)`; anything else as it is."""
    if not isinstance(frame, Bytes):
        return frame
    size = memoryview(frame).nbytes
    if size % (PCM.itemsize * channels):
        raise InputError(f"{name} has {size} bytes: no whole number of 16-bit samples in {channels} channel(s)")
    return np.frombuffer(frame, PCM).reshape(-1, channels)
