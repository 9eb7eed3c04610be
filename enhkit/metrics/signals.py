"""From a recording's files to waveforms that can be compared: one rate, one length, no delay, the best order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from enhkit.audio import AudioReader, Source, resample_blocks
from enhkit.errors import InputError
from enhkit.metrics.alignment import MAX_DELAY_SECONDS, find_delay
from enhkit.metrics.pairing import UNPROCESSED, Recording
from enhkit.metrics.ratios import LIMIT_DB, si_snr
from enhkit.metrics.waveforms import blocks_of, is_silent, join

MAX_MINUTES = 30
LENGTH_TOLERANCE_SECONDS = 0.1
#: A delay is removed only if SI-SNR rises by this much, and to this much.
LEAST_GAIN_DB = 0.1
LEAST_ALIGNED_DB = -20.0


class OutOfScope(InputError):
    """A file that cannot be scored through no fault of the system that made it."""


@dataclass(frozen=True)
class Waveform:
    samples: np.ndarray
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def at_rate(self, rate: int) -> np.ndarray:
        return self.samples if rate == self.rate else join(resample_blocks(blocks_of(self.samples), self.rate, rate))


@dataclass(frozen=True)
class Pair:
    """An estimate and its reference, `(samples,)` of one length. `delay` is the seconds by which it came late."""

    estimate: np.ndarray
    reference: np.ndarray | None
    rate: int
    delay: float = 0.0

    def match_db(self) -> float:
        """SI-SNR, and less than any SI-SNR if either is silent."""
        if self.reference is None or is_silent(self.estimate) or is_silent(self.reference):
            return -2 * LIMIT_DB
        return si_snr(self.estimate, self.reference)


def read_references(recording: Recording, channel: int) -> list[Waveform]:
    """The references at the first one's rate and length. Silent ones are left out, unless all are silent."""
    if recording.references is None:
        return []
    first, *others = _read_sources(recording.references, "reference", channel)
    references = [first]
    for other in others:
        _check_length(other, first, "another reference")
        references.append(Waveform(_fit(other.at_rate(first.rate), len(first.samples)), first.rate))
    return audible(references)


def audible(references: list[Waveform]) -> list[Waveform]:
    """The references that are not silent; or the first, if all are."""
    return [reference for reference in references if not is_silent(reference.samples)] or references[:1]


def read_pairs(recording: Recording, system: str, references: list[Waveform], channel: int, align: bool) -> list[Pair]:
    """A system's estimates, each beside its reference. The mixture stands beside every reference."""
    what = "mixture" if system == UNPROCESSED else "estimate"
    spare_seconds = MAX_DELAY_SECONDS + LENGTH_TOLERANCE_SECONDS if references else 0
    estimates = _read_sources(recording.systems[system], what, channel, spare_seconds)
    if references and system == UNPROCESSED:
        pairs = [_pair(estimates[0], reference, align) for reference in references]
    else:
        pairs = match_sources(estimates, references, align)
    if references:
        for estimate in estimates:
            _check_length(estimate, references[0], f"the {what}", [pair.delay for pair in pairs])
    return pairs


def match_sources(estimates: Sequence[Waveform], references: Sequence[Waveform], align: bool) -> list[Pair]:
    """A pair for each reference, in the order with the best SI-SNR; without references, one for each estimate."""
    if not references:
        return [Pair(estimate.samples, None, estimate.rate) for estimate in estimates]
    if len(estimates) < len(references):
        raise InputError(f"{len(references)} references have only {len(estimates)} estimate(s); mixtures go in --mix")
    pairs = [[_pair(estimate, reference, align) for estimate in estimates] for reference in references]
    if len(estimates) == 1:
        return pairs[0]
    from scipy.optimize import linear_sum_assignment

    _, order = linear_sum_assignment([[pair.match_db() for pair in row] for row in pairs], maximize=True)
    return [row[index] for row, index in zip(pairs, order, strict=True)]


def _read_sources(files: Sequence[Source | None], what: str, channel: int, spare_seconds: float = 0) -> list[Waveform]:
    if not files:
        raise InputError(f"there is no {what} of this name")
    waveforms = []
    for number, file in enumerate(files, 1):
        if file is None:
            raise InputError(f"the {what} of source {number} is missing")
        waveforms.append(_read_channel(file, channel, spare_seconds))
    return waveforms


def _read_channel(file: Source, channel: int, spare_seconds: float) -> Waveform:
    """A mono file serves for any `channel`. `spare_seconds` are allowed beyond `MAX_MINUTES`."""
    with AudioReader(file) as reader:
        if 1 < reader.channels <= channel:
            raise OutOfScope(f"{reader.name} has {reader.channels} channels, and --channel counts from 0")
        limit = round((MAX_MINUTES * 60 + spare_seconds) * reader.rate)
        error = InputError if spare_seconds else OutOfScope  # With a reference that fits, the length is at fault.
        too_long = error(f"{reader.name} is longer than the {MAX_MINUTES} minutes that can be scored")
        if reader.exact and reader.info.num_samples > limit:
            raise too_long
        samples = join(block[:, min(channel, reader.channels - 1)] for block in reader.blocks(stop=limit + 1))
    if not len(samples):
        raise InputError(f"{reader.name} has no samples")
    if len(samples) > limit:
        raise too_long
    return Waveform(samples, reader.rate)


def _check_length(waveform: Waveform, reference: Waveform, what: str, delays: Sequence[float] = ()) -> None:
    """A late estimate may be longer by its delay."""
    excess = waveform.seconds - reference.seconds
    if all(round(abs(excess - delay), 9) > LENGTH_TOLERANCE_SECONDS for delay in (0, *delays)):
        raise InputError(f"{what} lasts {waveform.seconds:.2f} s and the reference {reference.seconds:.2f} s")


def _fit(samples: np.ndarray, size: int) -> np.ndarray:
    """Cut, or padded with zeros, at the end."""
    if len(samples) >= size:
        return samples[:size]
    return join(chain(blocks_of(samples), blocks_of(np.zeros(size - len(samples), np.float32))))


def _pair(estimate: Waveform, reference: Waveform, align: bool) -> Pair:
    rate = reference.rate
    samples = estimate.at_rate(rate)
    as_given = Pair(_fit(samples, len(reference.samples)), reference.samples, rate)
    fine_rate = max(rate, estimate.rate)
    delay = find_delay(samples, reference.samples, rate, fine_rate) if align else 0
    if not delay:
        return as_given
    aligned = _without_delay(estimate if fine_rate > rate else Waveform(samples, rate), reference, delay)
    is_better = aligned.match_db() > max(as_given.match_db() + LEAST_GAIN_DB, LEAST_ALIGNED_DB)
    return aligned if is_better else as_given


def _without_delay(estimate: Waveform, reference: Waveform, delay: int) -> Pair:
    """`delay` counts the estimate's samples. What it pushed out of the file is left out of the reference too."""
    rate = reference.rate
    seconds = delay / estimate.rate
    lost = round(abs(seconds) * rate)
    size = len(reference.samples)
    if delay > 0:
        samples = Waveform(estimate.samples[delay:], estimate.rate).at_rate(rate)
        size = min(size, max(len(samples), size - lost))
        return Pair(_fit(samples, size), reference.samples[:size], rate, seconds)
    padded = join(chain([np.zeros(-delay)], blocks_of(estimate.samples)))
    samples = _fit(Waveform(padded, estimate.rate).at_rate(rate), size)
    return Pair(samples[lost:], reference.samples[lost:], rate, seconds)
