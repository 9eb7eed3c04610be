"""A recording's signals as spectrograms and as playable audio, in `data:` addresses for a web page."""

import base64
import io
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import soundfile

from enhkit.audio import resample
from enhkit.errors import InputError
from enhkit.inference import Stft
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.signals import Waveform, read_pairs, read_references

PREVIEW_SECONDS = 10
RANGE_DB = 80
WINDOW_SECONDS = 0.032
_MAX_RATE = 48000
_MAX_COLUMNS = 700


@dataclass(frozen=True)
class Preview:
    caption: str
    seconds: float
    rate: int
    picture_address: str
    audio_address: str


def make_previews(recording: Recording, channel: int, align: bool) -> list[Preview]:
    """The references, the mixture and each system's estimates, as they were scored. They share gain and colours."""
    waveforms = _openings(recording, channel, align)
    if not waveforms:
        return []
    rate = min(next(iter(waveforms.values())).rate, _MAX_RATE)
    clips = {caption: resample(each.samples, each.rate, rate) for caption, each in waveforms.items()}
    peak = max(1.0, *(float(np.abs(clip).max(initial=0)) for clip in clips.values()))
    pictures = {caption: spectrogram_db(clip, rate) for caption, clip in clips.items()}
    top = max(float(picture.max()) for picture in pictures.values())
    return [
        Preview(
            caption, len(clip) / rate, rate, picture_address(pictures[caption], top), audio_address(clip / peak, rate)
        )
        for caption, clip in clips.items()
    ]


def _openings(recording: Recording, channel: int, align: bool) -> dict[str, Waveform]:
    """The first seconds of each signal, by caption. One that cannot be read is among the report's problems."""
    openings: dict[str, Waveform] = {}

    def add(name: str, sources: list[Waveform]) -> None:
        for number, source in enumerate(sources, 1):
            caption = f"{name}, source {number}" if len(sources) > 1 else name
            openings[caption] = Waveform(source.samples[: PREVIEW_SECONDS * source.rate].copy(), source.rate)

    with suppress(InputError):
        references = read_references(recording, channel)
        add("(reference)", references)
        for system in recording.systems:
            with suppress(InputError):
                pairs = read_pairs(recording, system, references, channel, align)
                shown = pairs[:1] if system == UNPROCESSED else pairs
                add(system, [Waveform(pair.estimate, pair.rate) for pair in shown])
    return openings


def _address(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def spectrogram_db(audio: np.ndarray, rate: int) -> np.ndarray:
    """The magnitudes of `(samples,)` in dB, as `(frequency, time)`."""
    size = round(WINDOW_SECONDS * rate)
    hop = max(size // 8, len(audio) // _MAX_COLUMNS)
    frames = Stft(np.hanning(size), hop).analyse(audio)
    return 20 * np.log10(np.abs(frames).T + 1e-9)


def picture_address(decibels: np.ndarray, top: float) -> str:
    """The `RANGE_DB` below `top`, as a JPEG."""
    from matplotlib.image import imsave

    data = io.BytesIO()
    imsave(data, decibels, top - RANGE_DB, top, "magma", "jpeg", "lower", pil_kwargs={"quality": 85})
    return _address("image/jpeg", data)


def audio_address(audio: np.ndarray, rate: int) -> str:
    """16-bit FLAC, so that a listener hears the system and not a codec."""
    data = io.BytesIO()
    soundfile.write(data, audio, rate, "PCM_16", format="FLAC")
    return _address("audio/flac", data)
