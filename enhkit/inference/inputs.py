"""A model's further inputs: `once` inputs become embeddings, and aligned ones further rows of each block."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from enhkit.audio.resampling import resample
from enhkit.errors import EnhkitError, InputError
from enhkit.inference.arrays import Samples, is_tensor, to_array, to_block
from enhkit.inference.channels import downmix_blocks
from enhkit.inference.engine import Engine
from enhkit.inference.lanes import Networks
from enhkit.inference.stage import Queue
from enhkit.spatial.mixdown import downmix

#: An aligned input may be this much shorter or longer than its recording, as it may after resampling.
TOLERANCE_SECONDS = 0.001


def embed_inputs(engine: Engine, rate: int, inputs: Mapping[str, Samples]) -> Networks:
    """Embed each `once` input, which is at `rate`."""
    return Networks(engine, {name: _embed(engine, name, inputs[name], rate) for name in engine.traits.named("once")})


def _embed(engine: Engine, name: str, audio: Samples, rate: int) -> np.ndarray:
    label = f"the input {name}"
    samples = to_block(to_array(audio, label), rate, 0, label).T
    if not samples.any():
        raise InputError(f"{label} is {'silent' if len(samples) else 'empty'}")
    waveform = resample(downmix(samples, rate), rate, engine.traits.rate)
    cannot = f"{label}, of {len(samples) / rate:.3g} s, cannot be embedded"
    try:
        embedding = engine.embed(name, waveform)
    except EnhkitError:
        raise
    except Exception as error:  # Each runtime has errors of its own for a signal that is too short.
        raise InputError(f"{cannot}: {str(error).strip()[:300]}") from error
    if not np.isfinite(embedding).all():
        raise InputError(f"{cannot}: the result is not finite")
    return embedding


def _is_blocks(source: Samples | Iterable[Samples]) -> bool:
    if isinstance(source, list | tuple):
        return not any(np.isscalar(part) for part in source)
    return isinstance(source, Iterable) and not isinstance(source, np.ndarray | str) and not is_tensor(source)


class AlignedInput:
    """An aligned input of a recording, as one array or as blocks of any size, read in step with the mixture."""

    def __init__(self, name: str, source: Samples | Iterable[Samples], rate: int) -> None:
        self._label = f"the input {name}"
        self._rate = rate
        self._tolerance = round(TOLERANCE_SECONDS * rate)
        self._blocks = downmix_blocks(self._checked(source if _is_blocks(source) else [source]), rate)
        self._waiting = Queue()
        self._waiting.put(np.zeros((1, 0), np.float32))
        self._wanted = 0
        self._supplied = 0

    def read(self, count: int) -> np.ndarray:
        """The next `count` samples, `(1, count)`."""
        self._wanted += count
        self._fill(self._wanted)
        if self._wanted - self._supplied > self._tolerance:
            raise InputError(f"{self._label} ends at {self._supplied / self._rate:.3f} s, before the recording does")
        samples = self._waiting.take(count)
        return np.pad(samples, ((0, 0), (0, count - samples.shape[1])))

    def check_ended(self) -> None:
        self._fill(self._wanted + self._tolerance + 1)
        if self._supplied - self._wanted > self._tolerance:
            raise InputError(f"{self._label} goes on after the recording ends, at {self._wanted / self._rate:.3f} s")

    def _fill(self, total: int) -> None:
        while self._supplied < total and (block := next(self._blocks, None)) is not None:
            self._waiting.put(block[None])
            self._supplied += len(block)

    def _checked(self, blocks: Iterable[Samples]) -> Iterator[np.ndarray]:
        position = 0
        for block in blocks:
            array = to_array(block, self._label)
            yield to_block(array, self._rate, position, self._label).T
            position += len(array)
