"""Measure a model on real meetings: `python evaluate_meetings.py MODEL MEETINGS [KEY=VALUE]...`.

MEETINGS holds the recordings, and `turns.rttm`, which says who spoke when in them. MODEL separates two talkers, or
extracts one.
"""

import sys
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path

import numpy as np
from evaluate import FRAME, solo_share
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from scenes import RATE

import enhkit
from enhkit.audio import AudioWarning, find_audio, read_audio
from enhkit.data.effects import frame_energies
from enhkit.inference import LoadedModel

#: The seconds around each true boundary that are not scored: none, and a quarter to each side.
COLLARS = (0.0, 0.5)
PARTS = ("missed detection", "false alarm", "confusion")
#: The least and the most solo speech in a sample of a voice.
SAMPLE_SECONDS = (3, 8)
#: Extraction keeps a frame if it leaves this share of its energy.
KEPT_SHARE = 0.25


@dataclass
class Meeting:
    name: str
    audio: np.ndarray
    truth: Annotation

    @cached_property
    def solo(self) -> dict[str, np.ndarray]:
        """Which frames each person has to themselves, `(count,)`. Those who speak most come first."""
        times = (np.arange(len(self.audio) // FRAME) + 0.5) * FRAME / RATE
        active = {person: np.zeros(len(times), bool) for person, _ in self.truth.chart()}
        for segment, _, person in self.truth.itertracks(yield_label=True):
            active[person] |= (segment.start <= times) & (times < segment.end)
        return {person: frames & (sum(active.values()) == 1) for person, frames in active.items()}

    def sample(self, person: str) -> np.ndarray:
        """The start of that person's solo speech, without its gaps."""
        return self.audio[np.flatnonzero(np.repeat(self.solo[person], FRAME))][: SAMPLE_SECONDS[1] * RATE]


def seconds(frames: np.ndarray) -> float:
    return float(frames.sum() * FRAME / RATE)


def separation(model: LoadedModel, meetings: list[Meeting]) -> None:
    metrics = [DiarizationErrorRate(collar=collar) for collar in COLLARS]
    for meeting in meetings:
        audio, truth = meeting.audio, meeting.truth
        solo = np.stack(list(meeting.solo.values())[:2])
        amounts = " and ".join(f"{seconds(frames):.1f}" for frames in solo)
        share = f"{solo_share(model.separate(audio, RATE), solo):.2f}" if solo.any(1).all() else "no share"
        line = f"{meeting.name}: {share} of {amounts} s of solo speech on its own output"
        if model.surveys:
            found = Annotation()
            for track, (start, end, label) in enumerate(model.turns(audio, RATE)):
                found[Segment(start, end), track] = label
            errors = [metric(truth, found, uem=Timeline([Segment(0, len(audio) / RATE)])) for metric in metrics]
            line += f"; {len(found.labels())} of {len(truth.labels())} people; diarization error {errors[0]:.0%}"
        print(line)
    for metric in metrics if model.surveys else ():
        parts = ", ".join(f"{part} {metric[part] / metric['total']:.1%}" for part in PARTS)
        print(f"diarization error with a collar of {metric.collar:g} s: {abs(metric):.1%} ({parts})")


def extraction(model: LoadedModel, meetings: list[Meeting]) -> None:
    """How much solo speech is kept of the person and of the others, given a sample from another recording."""
    totals = np.zeros((2, 2))
    for source, meeting in permutations(meetings, 2):
        for person in sorted(source.solo.keys() & meeting.solo.keys()):
            if seconds(source.solo[person]) < SAMPLE_SECONDS[0]:
                continue
            estimate = model.enhance(meeting.audio, RATE, enrolment=source.sample(person))
            kept = frame_energies(estimate, FRAME) > KEPT_SHARE * frame_energies(meeting.audio, FRAME)
            own = meeting.solo[person]
            others = np.any(list(meeting.solo.values()), 0) & ~own
            amounts = np.array([[seconds(frames & kept), seconds(frames)] for frames in (own, others)])
            totals += amounts
            print(f"{person} in {meeting.name}, by a sample from {source.name}: {kept_seconds(amounts)}")
    print(f"in all: {kept_seconds(totals)}")


def kept_seconds(amounts: np.ndarray) -> str:
    return "{:.1f} of their {:.1f} s are kept, and {:.1f} of the others' {:.1f} s".format(*amounts.ravel())


def main(name: str, folder: str, *overrides: str) -> None:
    warnings.simplefilter("ignore", AudioWarning)
    model = enhkit.load(name, overrides)
    truths = load_rttm(Path(folder, "turns.rttm"))
    paths = find_audio(Path(folder))
    meetings = [Meeting(path.stem, read_audio(path, RATE)[0][:, 0], truths[path.stem]) for path in paths]
    measure = extraction if "enrolment" in model.traits.inputs else separation
    measure(model, meetings)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
