"""Many live streams of one model, whose networks share their calls."""

import warnings
from collections.abc import Hashable, Mapping

import numpy as np

from enhkit.audio.samples import AudioWarning
from enhkit.errors import ConfigError, InputError
from enhkit.inference.arrays import Samples
from enhkit.inference.engine import Engine
from enhkit.inference.inputs import embed_inputs
from enhkit.inference.lanes import Networks, run_together
from enhkit.inference.pipeline import Settings, latency
from enhkit.inference.stream import LiveRecording, check_once_inputs, speech_probability


class Streams:
    """A group of live streams that share each call of the network. `LoadedModel.streams` makes one.

    Each stream has a key of your choice, and its result is that of a `Stream` of its own, whenever it joined.
    `key in group` and `len(group)` tell who is in it. Use a group from one thread at a time.

    Args:
        engine: Runs the network.
        settings: The rate and the limit on attenuation.
        once: The `once` inputs of every stream that is not given its own.

    Attributes:
        rate: The sample rate in Hz.
        latency: The most samples, at `rate`, that are held back of any stream.

    Examples:
        >>> import enhkit
        >>> group = enhkit.load("denoise").streams(16000)
        >>> block = np.zeros(512, np.float32)
        >>> sorted(group.push({"alice": block, "bob": block}))
        ['alice', 'bob']
        >>> rest = group.flush("alice")
        >>> "alice" in group, len(group)
        (False, 1)
    """

    def __init__(self, engine: Engine, settings: Settings, once: Mapping[str, Samples]) -> None:
        self.rate = settings.rate
        self.latency = latency(engine.traits, settings.rate)
        self._engine = engine
        self._settings = settings
        self._shared = self._embed(once) if once else None
        self._joining: dict[Hashable, Networks] = {}
        self._recordings: dict[Hashable, LiveRecording] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._recordings or key in self._joining

    def __len__(self) -> int:
        return len(self._recordings) + len(self._joining)

    def add(self, key: Hashable, **inputs: Samples) -> None:
        """Give a new stream `once` inputs of its own, before its first block.

        Args:
            key: The stream's key.
            **inputs: The model's `once` inputs, such as the talker's `enrolment`, as audio at `rate`.

        Raises:
            ConfigError: The key is already in the group.
        """
        if key in self:
            raise ConfigError(f"the stream {key!r} is already in this group; flush it first")
        self._joining[key] = self._embed(inputs)

    def push(self, blocks: Mapping[Hashable, Samples], **inputs: Mapping[Hashable, Samples]) -> dict[Hashable, Samples]:
        """Take a block for any of the streams, and return each one's samples that are ready.

        Args:
            blocks: For each key, `(samples,)` or `(samples, channels)` of any size. A new key joins the group.
            **inputs: The model's aligned inputs, each with a block for each key.

        Returns:
            For each key of `blocks`, what `Stream.push` would return.

        Raises:
            InputError: A block is refused. The message names its key, and no stream has moved.
        """
        for name, given in {"blocks": blocks, **inputs}.items():
            if not isinstance(given, Mapping):
                raise InputError(f"a group takes {name} by stream, as {{key: samples}}, not as {type(given).__name__}")
        recordings = {}
        checked = []
        for key, block in blocks.items():
            try:
                recording = self._recordings.get(key) or self._begin(key, block)
                own_inputs = {name: given[key] for name, given in inputs.items() if key in given} if inputs else {}
                checked.append(recording.check(block, own_inputs))
                recordings[key] = recording
            except (ConfigError, InputError) as error:
                raise type(error)(f"the stream {key!r}: {error}") from error
        self._recordings |= recordings
        for key in self._joining.keys() & recordings.keys():
            del self._joining[key]

        for recording, rows in zip(recordings.values(), checked, strict=True):
            recording.put(rows)
        run_together(self._engine, [lane for recording in recordings.values() for lane in recording.lanes])
        return self._results(recordings)

    def flush(self, key: Hashable) -> Samples:
        """End one stream, which leaves the group.

        Args:
            key: The stream's key.

        Returns:
            The samples that were held back, in the form of its latest block.

        Raises:
            ConfigError: The key is not in the group.
        """
        self._check_member(key)
        recording = self._recordings.pop(key, None) or LiveRecording(self._joining.pop(key), self._settings)
        recording.end()
        return recording.result(recording.take())

    def speech_probability(self, key: Hashable) -> float | None:
        """Give the probability of speech in one stream's latest hop.

        Args:
            key: The stream's key.

        Returns:
            From 0 to 1, or `None` if the model gives none.

        Raises:
            ConfigError: The key is not in the group.
        """
        self._check_member(key)
        return speech_probability(self._engine.traits, self._recordings.get(key))

    def _check_member(self, key: Hashable) -> None:
        if key not in self:
            raise ConfigError(f"there is no stream {key!r} in this group")

    def _embed(self, inputs: Mapping[str, Samples]) -> Networks:
        check_once_inputs(self._engine.traits, inputs)
        return embed_inputs(self._engine, self.rate, inputs)

    def _begin(self, key: Hashable, block: Samples) -> LiveRecording:
        networks = self._joining.get(key) or self._shared or self._embed({})
        return LiveRecording(networks, self._settings, block)

    def _results(self, recordings: Mapping[Hashable, LiveRecording]) -> dict[Hashable, Samples]:
        """Each stream's output. One that is not finite gets silence and is restarted; the others are unaffected."""
        results = {}
        for key, recording in recordings.items():
            estimates = recording.take()
            try:
                results[key] = recording.result(estimates)
            except InputError as error:
                warnings.warn(f"the stream {key!r} begins anew: {error}", AudioWarning, stacklevel=3)
                results[key] = recording.result(np.zeros_like(estimates))
                self._joining[key] = self._recordings.pop(key).networks
        return results
