"""Live use: blocks of any size in, the same audio as `enhance` out."""

from collections.abc import Mapping

import numpy as np

from enhkit.errors import ConfigError, InputError
from enhkit.inference.arrays import Samples, count_channels, from_estimates, is_flat, like, to_array, to_block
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
    """A stream from its first block to its last, in the steps that let many streams share their calls."""

    def __init__(self, networks: Networks, settings: Settings, first: Samples | None = None) -> None:
        """`first` is the first block, which sets the channels; `None` for a stream that ends before it has one."""
        self.networks = networks
        self._traits = traits = networks.engine.traits
        if first is None:
            first = np.zeros((0, traits.channels or traits.ref_channel + 1) if traits.multichannel else 0, np.float32)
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
        self._position += rows.shape[1]
        self._pipeline.put(rows)

    def end(self) -> None:
        self._pipeline.put(np.zeros((self._channels + len(self._aligned), 0), np.float32), last=True)

    def take(self) -> np.ndarray:
        """The estimates that are ready, `(sources, channels, n)`."""
        return self._pipeline.take()

    def result(self, estimates: np.ndarray) -> Samples:
        """`estimates` with the type and layout of the latest block."""
        array = self._latest_array
        result = from_estimates(estimates, is_flat(array, self._traits), array.dtype)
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


def speech_probability(traits: Traits, recording: LiveRecording | None) -> float | None:
    if not traits.speech_probability:
        return None
    if recording is None:
        return 0.0
    return max(lane.network.speech_probability for lane in recording.lanes)  # type: ignore[attr-defined]


class Stream:
    """Made by `model.stream(rate)`. Streams share their model and nothing else; give each to one thread at a time.

    Results have the type and layout of the blocks; a model with several sources puts them on a first axis.
    """

    def __init__(self, networks: Networks, settings: Settings, pcm_channels: int = 1) -> None:
        self.rate = settings.rate
        #: The most samples, at `rate`, that are held back at any time; resampling is included.
        self.latency = latency(networks.engine.traits, settings.rate)
        self._networks = networks
        self._settings = settings
        self._pcm_channels = pcm_channels
        self._recording: LiveRecording | None = None
        self._late: Queue | None = None  # What `process` holds back.
        self._gives_bytes = False

    @property
    def speech_probability(self) -> float | None:
        """Of the latest hop, in any channel and source; 0 before the first. `None` if the model gives none."""
        return speech_probability(self._networks.engine.traits, self._recording)

    def push(self, block: Samples, **inputs: Samples) -> Samples:
        """Take `(samples,)` or `(samples, channels)`, and return the samples that are ready, which may be none.

        The keywords are the model's aligned inputs, each one channel of the block's length.
        """
        if self._late is not None:
            raise ConfigError("this stream began with process; flush it before you use push")
        return self._advance(block, inputs, exact=False)

    def process(self, frame: Samples | Bytes, **inputs: Samples | Bytes) -> Samples:
        """As `push`, but return as many samples as `frame` has. They are `latency` late, and begin with zeros.

        Bytes are 16-bit little-endian PCM, and give bytes; channels, and then sources, are interleaved.
        """
        if self._late is None and self._recording is not None:
            raise ConfigError("this stream began with push; flush it before you use process")
        block = _from_pcm(frame, self._pcm_channels, "the frame")
        aligned = {name: _from_pcm(samples, 1, f"the input {name}") for name, samples in inputs.items()}
        result = self._advance(block, aligned, exact=True)
        self._gives_bytes = block is not frame
        return self._to_pcm(result) if self._gives_bytes else result

    def flush(self) -> Samples:
        """Return what is held back, in the form of the latest block. The next block begins a new recording."""
        recording = self._recording or LiveRecording(self._networks, self._settings)
        late = self._late
        self._recording = self._late = None
        recording.end()
        estimates = recording.take()
        if late is None:
            return recording.result(estimates)
        late.put(estimates)
        result = recording.result(late.take(late.size))
        return self._to_pcm(result) if self._gives_bytes else result

    def _advance(self, block: Samples, inputs: Mapping[str, Samples], exact: bool) -> Samples:
        recording = self._recording or LiveRecording(self._networks, self._settings, block)
        rows = recording.check(block, inputs)
        self._recording = recording
        try:
            recording.put(rows)
            estimates = recording.take()
            return recording.result(self._delayed(estimates, rows.shape[1]) if exact else estimates)
        except InputError:  # The model's state is lost, so the next block begins anew.
            self._recording = self._late = None
            raise

    def _delayed(self, estimates: np.ndarray, count: int) -> np.ndarray:
        if self._late is None:
            self._late = Queue()
            self._late.put(np.zeros((*estimates.shape[:2], self.latency), np.float32))
        self._late.put(estimates)
        return self._late.take(count)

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
