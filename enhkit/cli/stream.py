"""`enhkit stream`."""

import sys
from collections.abc import Callable
from typing import Annotated

import numpy as np
import typer

from enhkit.audio import MAX_CHANNELS, MAX_RATE, MIN_RATE, STDIO, quantize, to_float
from enhkit.cli import options
from enhkit.cli.further import parse_further
from enhkit.cli.guards import check_outputs
from enhkit.cli.live import RAW, check_raw, open_live_inputs
from enhkit.cli.recordings import is_collection
from enhkit.cli.running import reported_warnings
from enhkit.console import say
from enhkit.errors import ConfigError
from enhkit.inference import load
from enhkit.inference.threads import live_threads

READ_BYTES = 1 << 16


def stream(
    rate: Annotated[
        int, typer.Option(metavar="HZ", min=MIN_RATE, max=MAX_RATE, help="The sample rate of the input and the output.")
    ],
    channels: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_CHANNELS, help="The number of interleaved channels in the input.")
    ] = 1,
    model: options.ModelName = "denoise",
    max_attenuation: options.MaxAttenuation = None,
    further: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="NAME=PATH",
            help="An extra signal for a model that needs one. PATH is an audio file; for a live signal such as "
            "far_end, it may be a named pipe of raw mono samples at --rate.",
        ),
    ] = None,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
) -> None:
    """Clean live audio from stdin to stdout. Both are raw signed 16-bit little-endian samples (s16le).

    A model that separates several sources writes them as interleaved channels.
    """
    loaded = load(model, overrides or (), device=device)
    paths = parse_further(further, loaded)
    for name, path in paths.items():
        if path == STDIO or is_collection(path):
            raise ConfigError(f"--with {name}={path}: a stream takes one file or a named pipe")

    with reported_warnings(), live_threads(loaded), open_live_inputs(paths, loaded, rate) as (once, aligned):
        live = loaded.stream(rate, max_attenuation, channels, **once)

        def push(block: np.ndarray) -> np.ndarray:
            return live.push(block, **{name: source.read(len(block)) for name, source in aligned.items()})

        push(np.zeros((0, channels), np.float32))  # Refuses a wrong number of channels before any audio is read.
        if sys.stdin.isatty() or sys.stdout.isatty():
            raise ConfigError("stream reads and writes raw audio, so stdin and stdout must both be pipes or files")
        check_outputs([STDIO, *paths.values()], [(STDIO, "stdin")])
        say(f"latency: {live.latency} samples ({1000 * live.latency / rate:.1f} ms)")
        _relay(push, live.flush, channels, several_sources=loaded.traits.num_sources > 1)


def _relay(
    push: Callable[[np.ndarray], np.ndarray], flush: Callable[[], np.ndarray], channels: int, several_sources: bool
) -> None:
    """Send stdin through a stream to stdout, each piece as soon as it arrives."""

    def write(estimates: np.ndarray) -> int:
        """Write a block, and return the number of clipped samples."""
        interleaved = estimates.swapaxes(0, 1) if several_sources else estimates
        samples, clipped = quantize(interleaved, bits=16)
        sys.stdout.buffer.write(samples.astype(RAW).tobytes())
        sys.stdout.buffer.flush()
        return clipped

    pending = b""
    clipped = 0
    first = True
    while arrived := sys.stdin.buffer.read1(READ_BYTES):  # type: ignore[union-attr]
        if first:
            check_raw(arrived, "stdin", "use `enhkit enhance - -o -`, or ffmpeg -f s16le")
        first = False
        pending += arrived
        whole = len(pending) - len(pending) % (RAW.itemsize * channels)
        block = np.frombuffer(pending[:whole], RAW).reshape(-1, channels)
        clipped += write(push(to_float(block)))
        pending = pending[whole:]
    clipped += write(flush())
    if clipped:
        say(f"warning: {clipped:,} samples were beyond full scale and are clipped")
    if pending:
        say(f"warning: the input ended inside a sample; its last {len(pending)} byte(s) were dropped")
