"""A waveform as a spectrogram and as playable audio, in `data:` addresses for a web page."""

import base64
import io

import numpy as np
import soundfile

RANGE_DB = 80
_MAX_COLUMNS = 700


def _address(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def spectrogram_db(audio: np.ndarray, rate: int) -> np.ndarray:
    """`(frequency, time)`, with a window of 32 ms."""
    size = round(0.032 * rate)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(audio, size // 2 + 1), size)
    hop = max(size // 8, len(audio) // _MAX_COLUMNS)
    return 20 * np.log10(np.abs(np.fft.rfft(windows[::hop] * np.hanning(size))).T + 1e-9)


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
