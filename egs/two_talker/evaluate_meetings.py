"""Measure a two-talker model on real meetings: `python evaluate_meetings.py MODEL MEETINGS [KEY=VALUE]...`.

MEETINGS holds the recordings, and `turns.rttm`, which says who spoke when in them.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from evaluate import FRAME, solo_share
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from scenes import RATE

import enhkit
from enhkit.audio import AudioWarning, find_audio, read_audio

#: The seconds around each true boundary that are not scored: none, and a quarter to each side.
COLLARS = (0.0, 0.5)
PARTS = ("missed detection", "false alarm", "confusion")


def solo_frames(truth: Annotation, count: int) -> np.ndarray:
    """Which of `count` frames each of the two people who speak most has to themselves, `(2, count)`."""
    times = (np.arange(count) + 0.5) * FRAME / RATE
    talkers = [label for label, _ in truth.chart()]
    active = np.zeros((len(talkers), count), bool)
    for segment, _, label in truth.itertracks(yield_label=True):
        active[talkers.index(label)] |= (segment.start <= times) & (times < segment.end)
    return active[:2] & (active.sum(0) == 1)


def main(name: str, meetings: str, *overrides: str) -> None:
    warnings.simplefilter("ignore", AudioWarning)
    model = enhkit.load(name, overrides)
    truths = load_rttm(Path(meetings, "turns.rttm"))
    metrics = [DiarizationErrorRate(collar=collar) for collar in COLLARS]
    for path in find_audio(Path(meetings)):
        audio = read_audio(path, RATE)[0][:, 0]
        truth = truths[path.stem]
        solo = solo_frames(truth, len(audio) // FRAME)
        seconds = " and ".join(f"{frames.sum() * FRAME / RATE:.1f}" for frames in solo)
        share = f"{solo_share(model.separate(audio, RATE), solo):.2f}" if solo.any(1).all() else "no share"
        line = f"{path.stem}: {share} of {seconds} s of solo speech on its own output"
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


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
