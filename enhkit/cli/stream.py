"""`enhkit stream`."""

import sys
from typing import Annotated

import numpy as np
import typer

from enhkit.audio import MAX_CHANNELS, MAX_RATE, MIN_RATE, quantize, to_float
from enhkit.cli import options
from enhkit.console import say
from enhkit.errors import ConfigError, InputError
from enhkit.inference import load

READ_BYTES = 1 << 16
_HEADERS = {b"RIFF": "WAV", b"RF64": "WAV", b"fLaC": "FLAC", b"OggS": "Ogg"}


def stream(
    rate: Annotated[int, typer.Option(metavar="HZ", min=MIN_RATE, max=MAX_RATE, help="Samples a second.")],
    channels: Annotated[int, typer.Option(metavar="N", min=1, max=MAX_CHANNELS, help="Interleaved channels.")] = 1,
    model: options.ModelName = "denoise",
    max_attenuation: options.MaxAttenuation = None,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
) -> None:
    """Clean raw signed 16-bit little-endian audio live, from stdin to stdout.

    A model with several sources writes them as interleaved channels.
    """
    loaded = load(model, overrides or (), device=device)
    live = loaded.stream(rate, max_attenuation)
    live.push(np.zeros((0, channels), np.float32))  # Refuses a wrong number of channels before any audio is read.
    if sys.stdin.isatty() or sys.stdout.isatty():
        raise ConfigError("stream reads and writes raw audio, so stdin and stdout must both be pipes or files")
    say(f"latency: {live.latency} samples ({1000 * live.latency / rate:.1f} ms)")

    def write(estimates: np.ndarray) -> int:
        samples, clipped = quantize(estimates.swapaxes(0, 1) if loaded.traits.num_sources > 1 else estimates, 16)
        sys.stdout.buffer.write(samples.astype("<i2").tobytes())
        sys.stdout.buffer.flush()
        return clipped

    pending, clipped, first = b"", 0, True
    while arrived := sys.stdin.buffer.read1(READ_BYTES):  # type: ignore[union-attr]
        if first and (kind := _HEADERS.get(arrived[:4])):
            raise InputError(
                f"stdin is a {kind} file, not raw samples; use `enhkit enhance - -o -`, or ffmpeg -f s16le"
            )
        pending, first = pending + arrived, False
        whole = len(pending) - len(pending) % (2 * channels)
        clipped += write(live.push(to_float(np.frombuffer(pending[:whole], "<i2").reshape(-1, channels))))
        pending = pending[whole:]
    clipped += write(live.flush())
    if clipped:
        say(f"warning: {clipped:,} samples were beyond full scale and are clipped")
    if pending:
        say(f"warning: the input ended inside a sample; its last {len(pending)} byte(s) were dropped")
