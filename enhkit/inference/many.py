"""Many recordings at once: in threads where the engine gains by that, and otherwise in shared calls."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from enhkit.errors import InputError
from enhkit.inference.arrays import Samples, is_tensor
from enhkit.inference.engine import Engine
from enhkit.inference.lanes import run_together
from enhkit.inference.pipeline import Pipeline, Settings
from enhkit.inference.recording import feed

#: Clips that share their calls.
BATCH_SIZE = 16

#: A clip's pipeline, each time that it has been given a further piece.
Feeding = Iterator[Pipeline]


def run_clips(
    engine: Engine, clips: Sequence[Samples], settings: Settings, inputs: Mapping[str, Sequence[Samples]]
) -> list[np.ndarray]:
    """The estimates of each clip, `(sources, channels, n)`. Each of `inputs` has one signal for each clip."""
    engine.traits.check_inputs(inputs)
    for name, signals in inputs.items():
        is_one_signal = (isinstance(signals, np.ndarray) or is_tensor(signals)) and np.ndim(signals) == 1
        if is_one_signal or not isinstance(signals, Sized) or len(signals) != len(clips):
            raise InputError(f"the input {name} must be a list with one signal for each of the {len(clips)} clips")
    in_threads = engine.parallel and settings.workers > 1 and len(clips) > 1
    own_settings = replace(settings, workers=1) if in_threads else settings

    def feed_clip(index: int) -> Feeding:
        own_inputs = {name: signals[index] for name, signals in inputs.items()}
        try:
            yield from feed(engine, [clips[index]], own_settings, own_inputs)
        except InputError as error:
            raise InputError(f"clip {index}: {error}") from error

    feedings = [feed_clip(index) for index in range(len(clips))]
    if in_threads:
        with ThreadPoolExecutor(settings.workers) as pool:
            return list(pool.map(_run_alone, feedings))
    results: dict[int, np.ndarray] = {}
    by_length = sorted(range(len(clips)), key=lambda index: np.shape(clips[index])[:1])
    for start in range(0, len(clips), BATCH_SIZE):
        results |= _run_batch(engine, {index: feedings[index] for index in by_length[start : start + BATCH_SIZE]})
    return [results[index] for index in range(len(clips))]


def _run_alone(feeding: Feeding) -> np.ndarray:
    return np.concatenate([pipeline.take() for pipeline in feeding], -1)


def _run_batch(engine: Engine, feedings: Mapping[int, Feeding]) -> dict[int, np.ndarray]:
    pieces: dict[int, list[np.ndarray]] = {index: [] for index in feedings}
    while fed := _feed_each(feedings):
        run_together(engine, [lane for pipeline in fed.values() for lane in pipeline.lanes])
        for index, pipeline in fed.items():
            pieces[index].append(pipeline.take())
    return {index: np.concatenate(own, -1) for index, own in pieces.items()}


def _feed_each(feedings: Mapping[int, Feeding]) -> dict[int, Pipeline]:
    """Give each clip's pipeline its next piece. Clips that have ended are left out."""
    pipelines = {index: next(feeding, None) for index, feeding in feedings.items()}
    return {index: pipeline for index, pipeline in pipelines.items() if pipeline is not None}
