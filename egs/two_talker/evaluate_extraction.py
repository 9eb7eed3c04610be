"""Measure a model as `enhkit extract` runs it: `python evaluate_extraction.py MODEL SPEECH [COUNT]`."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from evaluate import EMPTY_DB, decibels, improvement, summary
from scenes import RATE, Scene, scenes

import enhkit
from enhkit.audio import AudioWarning
from enhkit.inference import LoadedModel


def present(model: LoadedModel, items: Iterable[Scene]) -> str:
    """A silent result counts as no improvement. The wrong voice is one that is more like the rest of the mixture."""
    improvements = []
    wrong = silent = 0
    for scene in items:
        estimate = model.enhance(scene.mixture, RATE, enrolment=scene.enrolment)
        if not estimate.any():
            silent += 1
            improvements.append(0.0)
            continue
        improvements.append(improvement(estimate[None], scene.references, scene.mixture)[0])
        wanted = scene.references[0]
        wrong += np.corrcoef(estimate, scene.mixture - wanted)[0, 1] > np.corrcoef(estimate, wanted)[0, 1]
    return f"{summary(improvements)}; of {len(improvements)}, the wrong voice in {wrong} and silence in {silent}"


def absent(model: LoadedModel, items: Iterable[Scene]) -> str:
    drops = [
        decibels(scene.mixture) - decibels(model.enhance(scene.mixture, RATE, enrolment=scene.enrolment))
        for scene in items
    ]
    return f"the result is {EMPTY_DB} dB down in {np.sum(np.array(drops) >= EMPTY_DB)} of {len(drops)}"


def main(name: str, speech: str, count: str = "160") -> None:
    warnings.simplefilter("ignore", AudioWarning)
    model = enhkit.load(name)
    rows = ("extraction", present, 1), ("meeting", present, 8), ("meeting of three", present, 8), ("absent", absent, 4)
    for kind, measure, divisor in rows:
        print(f"{kind}: {measure(model, scenes(kind, Path(speech), max(int(count) // divisor, 1)))}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
