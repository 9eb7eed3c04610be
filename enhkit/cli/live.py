"""Raw samples, and the further inputs of `enhkit stream`, which are read in step with stdin."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path

import numpy as np

from enhkit.audio import to_float
from enhkit.cli.editing import BlockQueue
from enhkit.cli.further import open_further
from enhkit.errors import InputError
from enhkit.inference import LoadedModel

#: The samples of `enhkit stream`: signed, 16 bits, little-endian.
RAW = np.dtype("<i2")
#: An aligned input may end this much before stdin, as it may after resampling.
SHORTFALL_SECONDS = 0.001
_HEADERS = {b"RIFF": "WAV", b"RF64": "WAV", b"fLaC": "FLAC", b"OggS": "Ogg"}

#: Gives the next samples `(n, channels)` when some number is wanted: fewer or more, but none only at the end.
Supply = Callable[[int], np.ndarray]


def check_raw(first_bytes: bytes, name: str, advice: str) -> None:
    """Refuse a pipe that begins as an audio file does."""
    if kind := _HEADERS.get(first_bytes[:4]):
        raise InputError(f"{name} is a {kind} file, not raw samples; {advice}")


class AlignedInput:
    """An aligned input, from which as many samples are read as have arrived on stdin."""

    def __init__(self, name: str, supply: Supply, rate: int) -> None:
        self._name = name
        self._supply = supply
        self._rate = rate
        self._waiting = BlockQueue()
        self._supplied = 0
        self._wanted = 0
        self._channels = 1

    def read(self, count: int) -> np.ndarray:
        """The next `count` samples. This waits for a pipe, and raises an `InputError` if the input has ended."""
        self._wanted += count
        while self._waiting.size < count:
            block = self._supply(count - self._waiting.size)
            self._supplied += len(block)
            if len(block):
                self._channels = block.shape[1]
            elif self._wanted - self._supplied <= SHORTFALL_SECONDS * self._rate:
                block = np.zeros((count - self._waiting.size, self._channels), np.float32)
            else:
                raise InputError(f"--with {self._name}: it ended at {self._supplied / self._rate:.3f} s, before stdin")
            self._waiting.put(block)
        return self._waiting.take(count) if count else np.zeros((0, self._channels), np.float32)


@contextmanager
def open_live_inputs(
    paths: Mapping[str, Path], model: LoadedModel, rate: int
) -> Iterator[tuple[dict[str, np.ndarray], dict[str, AlignedInput]]]:
    """The `once` inputs as arrays, and the `aligned` ones as readers. A named pipe carries raw samples."""
    pipes = {name: path for name, path in paths.items() if model.traits.inputs[name] == "aligned" and path.is_fifo()}
    files = {name: path for name, path in paths.items() if name not in pipes}
    with ExitStack() as stack:
        once = {}
        aligned = {}
        for name, samples in stack.enter_context(open_further(files, model, rate)).items():
            if isinstance(samples, np.ndarray):
                once[name] = samples
            else:
                aligned[name] = AlignedInput(name, _from_blocks(samples), rate)
        for name, path in pipes.items():
            aligned[name] = AlignedInput(name, _from_pipe(stack.enter_context(path.open("rb")), name), rate)
        yield once, aligned


def _from_blocks(blocks: Iterable[np.ndarray]) -> Supply:
    remaining = iter(blocks)
    return lambda _: next(remaining, np.zeros((0, 1), np.float32))


def _from_pipe(pipe: BufferedReader, name: str) -> Supply:
    first = True

    def supply(count: int) -> np.ndarray:
        nonlocal first
        arrived = pipe.read(count * RAW.itemsize)
        if first:
            check_raw(arrived, f"--with {name}: the pipe", "give the file itself, or use ffmpeg -f s16le -ac 1")
        first = False
        return to_float(np.frombuffer(arrived, RAW, len(arrived) // RAW.itemsize))[:, None]

    return supply
