"""From a cleaned recording to its files: `--keep`, then `--removed`, then `--loudness`."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from enhkit.audio import STDIO, AudioReader, AudioWarning, AudioWriter, parse_bit_rate
from enhkit.audio.levelling import CEILING_DBTP, level_blocks
from enhkit.audio.loudness import channel_weights
from enhkit.cli.planning import Job
from enhkit.cli.stretches import Stretch, parse_stretch, restore
from enhkit.errors import ConfigError, InputError

#: Blocks `(n, channels)` of a recording, to blocks of the result, which are cut in any way.
Clean = Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]
#: A block of a recording, to the one channel `(n, 1)` that a one-channel result stands for.
Reference = Callable[[np.ndarray], np.ndarray]

#: The quietest target lies clear of the loudness meter's gate at -70 LUFS.
LOUDNESS_LIMITS = (-60.0, -5.0)
#: A lossy codec raises peaks, so it gets more room than the usual -1 dBTP.
LOSSY_CEILING_DBTP = -2.0


@dataclass(frozen=True)
class Edits:
    """The options that change a cleaned recording before it is written, for `write_cleaned`.

    Args:
        keep: The time ranges that stay unprocessed.
        loudness: The loudness to bring the result to, in LUFS.
        bit_rate: The bit rate of a lossy output, in bit/s.
    """

    keep: Sequence[Stretch] = ()
    loudness: float | None = None
    bit_rate: int | None = None

    @classmethod
    def parse(cls, keep: Sequence[str] | None, loudness: float | None, bit_rate: str | None) -> Self:
        """Check and convert the options as the user typed them.

        Args:
            keep: Each `--keep START-END`.
            loudness: `--loudness`, in LUFS.
            bit_rate: `--bit-rate`, such as `192k`.

        Returns:
            The edits.

        Raises:
            ConfigError: An option is malformed or out of range.

        Examples:
            >>> Edits.parse(["1:30-1:45"], -16, "192k").bit_rate
            192000
        """
        lowest, highest = LOUDNESS_LIMITS
        if loudness is not None and not lowest <= loudness <= highest:
            raise ConfigError(
                f"--loudness takes {lowest:g} to {highest:g} LUFS, such as -16 for a podcast or -23 for broadcast, "
                f"not {loudness:g}"
            )
        stretches = [parse_stretch(text) for text in keep or ()]
        return cls(stretches, loudness, None if bit_rate is None else parse_bit_rate(bit_rate))


class BlockQueue:
    """Samples `(n, channels)` that are put in as they come, and taken out in pieces of any size."""

    def __init__(self) -> None:
        self._blocks: deque[np.ndarray] = deque()
        self.size = 0

    def put(self, block: np.ndarray) -> None:
        self._blocks.append(block)
        self.size += len(block)

    def take(self, count: int) -> np.ndarray:
        """The oldest `count` samples, of which there must be at least one, and no more than `size`."""
        self.size -= count
        pieces = []
        while count:
            block = self._blocks.popleft()
            if len(block) > count:
                self._blocks.appendleft(block[count:])
            pieces.append(block[:count])
            count -= len(pieces[-1])
        return np.concatenate(pieces)


def write_cleaned(
    job: Job, reader: AudioReader, clean: Clean, edits: Edits, channels: int, reference: Reference | None = None
) -> None:
    """Clean the recording into `job.output`, and write what was removed to the job's second output if it has one.

    Args:
        job: The job whose outputs are written.
        reader: The open recording.
        clean: Turns the recording's blocks, `(samples, channels)`, into the result's, of the same total length.
        edits: The time ranges to keep, the loudness and the bit rate.
        channels: The number of channels that `clean` gives.
        reference: If `clean` combines several channels into one, picks the channel `(samples, 1)` of a block that
            `--keep` and `--removed` compare it with.
    """
    with ExitStack() as stack:
        writers = [
            stack.enter_context(AudioWriter(output, reader.rate, channels, like=reader.info, bit_rate=edits.bit_rate))
            for output in job.outputs
        ]
        removed = writers[1] if len(writers) > 1 else None
        blocks: Iterable[np.ndarray]
        if not edits.keep and removed is None:
            blocks = clean(reader.blocks())
        elif channels == reader.channels:
            blocks = _keep_and_subtract(reader, clean, lambda block: block, edits.keep, removed)
        elif channels == 1 and reference is not None:
            blocks = _keep_and_subtract(reader, clean, reference, edits.keep, removed)
        else:
            raise InputError(
                f"--keep and --removed compare the result with the recording, "
                f"but the model makes {channels} channels of its {reader.channels}"
            )
        if edits.loudness is not None:
            blocks = _levelled(blocks, reader, writers[0], channels, edits.loudness)
        for block in blocks:
            writers[0].write(block)


def _keep_and_subtract(
    reader: AudioReader, clean: Clean, reference: Reference, keep: Sequence[Stretch], removed: AudioWriter | None
) -> Iterator[np.ndarray]:
    """The cleaned blocks with the ranges of `keep` put back. Their difference from the input goes to `removed`."""
    waiting = BlockQueue()

    def remembered() -> Iterator[np.ndarray]:
        for block in reader.blocks():
            waiting.put(reference(block).copy())
            yield block

    position = 0
    for cleaned in filter(len, clean(remembered())):
        original = waiting.take(len(cleaned))
        if keep:
            cleaned = restore(keep, cleaned, original, position, reader.rate)
        if removed is not None:
            removed.write(original - cleaned)
        position += len(cleaned)
        yield cleaned
    for stretch in keep:
        if stretch.start * reader.rate >= position:
            message = f"{reader.name}: --keep {stretch.text} lies after its end, at {position / reader.rate:.1f} s"
            warnings.warn(message, AudioWarning, stacklevel=1)


def _levelled(
    blocks: Iterable[np.ndarray], reader: AudioReader, writer: AudioWriter, channels: int, target: float
) -> Iterator[np.ndarray]:
    def allow_stopping() -> None:
        if reader.on_block is not None:
            reader.on_block(reader.info.num_samples)

    return level_blocks(
        blocks,
        reader.rate,
        channel_weights(channels, writer.layout),
        target,
        ceiling=LOSSY_CEILING_DBTP if writer.info.lossy else CEILING_DBTP,
        name=reader.name,
        scratch=None if writer.path == STDIO else writer.path.parent,  # The system's folder may be held in memory.
        on_block=allow_stopping,
    )
