"""The filter inside Pipecat's own transport and pipeline. `.ci/runtime` runs this."""

import asyncio
from pathlib import Path

import numpy as np
import pytest

import enhkit
from enhkit.audio import read_audio, resample

pytest.importorskip("pipecat")

from pipecat.frames.frames import FilterEnableFrame, FilterUpdateSettingsFrame, InputAudioRawFrame
from pipecat.tests.utils import run_test
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_transport import TransportParams

from enhkit_pipecat import EnhkitFilter

NOISE = Path(__file__).parents[3] / "egs/quickstart/audio/noise/dev/loop_3d_printer.opus"
MODEL = enhkit.load("denoise")


def noise(rate, channels=1):
    """One second of 16-bit samples, `(rate, channels)`."""
    samples, own_rate = read_audio(NOISE)
    samples = np.resize(resample(samples, own_rate, rate)[:, 0], (channels, rate)).T
    return np.ascontiguousarray(2000 * samples / samples.std(), np.int16)


class Microphone(BaseInputTransport):
    """Gives its samples in frames of 20 ms, as a real transport does."""

    def __init__(self, params, samples):
        super().__init__(params)
        self.samples = samples

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        for block in np.split(self.samples, 50):
            await self.push_audio_frame(InputAudioRawFrame(block.tobytes(), self.sample_rate, block.shape[1]))
        await self._audio_in_queue.join()


@pytest.mark.parametrize("rate, channels", [(8000, 1), (16000, 1), (48000, 2)])
def test_a_transport_gives_what_enhance_does(rate, channels):
    noisy = noise(rate, channels)
    params = TransportParams(
        audio_in_enabled=True,
        audio_in_sample_rate=rate,
        audio_in_channels=channels,
        audio_in_filter=EnhkitFilter(MODEL, channels=channels),
    )
    down, errors = asyncio.run(run_test(Microphone(params, noisy), frames_to_send=[], start_timeout=60))
    frames = [frame.audio for frame in down if isinstance(frame, InputAudioRawFrame)]
    assert not errors and [len(frame) for frame in frames] == [noisy.nbytes // 50] * 50
    latency = MODEL.stream(rate).latency
    heard = np.frombuffer(b"".join(frames), np.int16).reshape(-1, channels)[latency:]
    np.testing.assert_allclose(heard, MODEL.enhance(noisy, rate)[:-latency], atol=1)
    assert heard.std() < 0.5 * noisy.std()


def test_control_frames_switch_it_and_set_its_attenuation():
    audio = noise(16000).tobytes()

    async def session():
        cleaner = EnhkitFilter()
        assert await cleaner.filter(audio) == audio
        await cleaner.start(16000)
        first = await cleaner.filter(audio)
        assert first != audio and cleaner.latency == 512
        await cleaner.process_frame(FilterEnableFrame(False))
        assert await cleaner.filter(audio) == audio and cleaner.latency == 0 and cleaner.speech_probability is None
        await cleaner.process_frame(FilterEnableFrame(True))
        assert await cleaner.filter(audio) == first  # Nothing from before the pause is played.
        with pytest.raises(enhkit.ConfigError, match="attenuation"):
            await cleaner.process_frame(FilterUpdateSettingsFrame({"max_attenuation": -3}))
        await cleaner.process_frame(FilterUpdateSettingsFrame({"max_attenuation": 6}))
        stream = MODEL.stream(16000, 6)
        assert await cleaner.filter(audio) == stream.process(audio)
        assert cleaner.speech_probability == stream.speech_probability
        await cleaner.stop()
        assert await cleaner.filter(audio) == audio

    asyncio.run(session())


@pytest.mark.parametrize(
    "arguments, message",
    [({"model": "studio"}, "cannot stream"), ({"max_attenuation": -1}, "attenuation"), ({"channels": 0}, "channel")],
)
def test_what_cannot_work_is_refused_before_the_call_begins(arguments, message):
    with pytest.raises(enhkit.EnhkitError, match=message):
        EnhkitFilter(**arguments)
