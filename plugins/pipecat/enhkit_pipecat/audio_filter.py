"""A Pipecat audio filter that runs an enhkit stream."""

from pathlib import Path

from pipecat.audio.filters.base_audio_filter import BaseAudioFilter
from pipecat.frames.frames import FilterControlFrame, FilterEnableFrame, FilterUpdateSettingsFrame

import enhkit
from enhkit.inference import LoadedModel, Stream, attenuation_floor


class EnhkitFilter(BaseAudioFilter):
    """Cleans a transport's 16-bit audio at any rate. Each frame keeps its size, and comes out `latency` samples late.

    Args:
        model: A causal model of one source, as `enhkit.load` takes or returns it. One loaded model serves many filters.
        max_attenuation: The most dB by which anything is lowered.
        channels: The transport's `audio_in_channels`, which Pipecat does not tell its filters.
    """

    def __init__(
        self, model: str | Path | LoadedModel = "denoise", max_attenuation: float | None = None, channels: int = 1
    ) -> None:
        self._model = model if isinstance(model, LoadedModel) else enhkit.load(model)
        self._max_attenuation = max_attenuation
        self._channels = channels
        self._enabled = True
        self._stream: Stream | None = None
        # Pipecat carries on unfiltered after a filter fails, so whatever can be refused is refused here.
        self._model.check_enhances()
        self._model.traits.check_inputs([])
        if self._model.out_channels(channels) != channels:
            raise enhkit.ConfigError(f"{self._model.name} changes the number of channels, which a filter must keep")
        self._new_stream(self._model.rate).process(b"")

    @property
    def latency(self) -> int:
        """Samples by which the audio is late; 0 while the filter is stopped or switched off."""
        return self._stream.latency if self._stream and self._enabled else 0

    @property
    def speech_probability(self) -> float | None:
        """Of the latest hop. `None` while the filter is stopped or switched off, or if the model gives none."""
        return self._stream.speech_probability if self._stream and self._enabled else None

    async def start(self, sample_rate: int) -> None:
        """Begin a stream. Pipecat's transport calls this.

        Args:
            sample_rate: The transport's rate, in Hz.
        """
        self._stream = self._new_stream(sample_rate)

    async def stop(self) -> None:
        """End the stream. The samples that it held back are dropped."""
        self._stream = None

    async def process_frame(self, frame: FilterControlFrame) -> None:
        """Obey a control frame. After a change, the stream begins anew.

        Args:
            frame: A `FilterEnableFrame`, or a `FilterUpdateSettingsFrame` with `max_attenuation`. Others are ignored.
        """
        before = (self._enabled, self._max_attenuation)
        if isinstance(frame, FilterEnableFrame):
            self._enabled = frame.enable
        elif isinstance(frame, FilterUpdateSettingsFrame) and "max_attenuation" in frame.settings:
            attenuation_floor(frame.settings["max_attenuation"])  # Raises for a bad value, before it is kept.
            self._max_attenuation = frame.settings["max_attenuation"]
        if self._stream and before != (self._enabled, self._max_attenuation):
            self._stream = self._new_stream(self._stream.rate)

    async def filter(self, audio: bytes) -> bytes:
        """Clean one frame.

        Args:
            audio: 16-bit PCM, with its channels interleaved.

        Returns:
            As many bytes, `latency` samples late; or `audio` itself while the filter is stopped or switched off.
        """
        return self._stream.process(audio) if self._stream and self._enabled else audio

    def _new_stream(self, rate: int) -> Stream:
        return self._model.stream(rate, self._max_attenuation, self._channels)
