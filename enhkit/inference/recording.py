"""One recording on its way through a model: from the caller's arrays to the pipeline's blocks, and back."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np

from enhkit.audio.samples import AudioWarning, check_limits
from enhkit.errors import InputError
from enhkit.inference.arrays import Samples, count_channels, from_estimates, to_array, to_block
from enhkit.inference.engine import Engine
from enhkit.inference.inputs import AlignedInput, embed_inputs
from enhkit.inference.lanes import Networks
from enhkit.inference.pipeline import Pipeline, Settings
from enhkit.inference.spool import Spool
from enhkit.inference.survey import Findings, SurveyingEngine

#: The most samples, over all channels, that go through the pipeline at a time.
BLOCK_VALUES = 1 << 17


def feed(
    engine: Engine, blocks: Iterable[Samples], settings: Settings, inputs: Mapping[str, Samples]
) -> Iterator[Pipeline]:
    """Put each piece of a recording into its pipeline, and yield that for the caller to `take` the estimates."""
    if isinstance(engine, SurveyingEngine):
        with survey_recording(engine, blocks, settings, inputs) as surveyed:
            for note in surveyed.notes:
                warnings.warn(note, AudioWarning, stacklevel=1)
            yield from surveyed.pipelines
    else:
        yield from _feed(_networks(engine, settings, inputs), blocks, settings, inputs)


class Surveyed:
    """A recording after its first pass, with the `turns` and `notes` of its `Findings`."""

    def __init__(self, findings: Findings, pipelines: Iterator[Pipeline]) -> None:
        self.turns = list(findings.turns)
        self.notes = list(findings.notes)
        #: The second pass, as `feed` gives it.
        self.pipelines = pipelines

    def blocks(self) -> Iterator[np.ndarray]:
        """The estimates, once, as float32 blocks `(sources, m, channels)`."""
        return estimate_blocks(self.pipelines)


@contextmanager
def survey_recording(
    engine: SurveyingEngine, blocks: Iterable[Samples], settings: Settings, inputs: Mapping[str, Samples]
) -> Iterator[Surveyed]:
    """Run the first pass. The recording is kept for the second until the `with` block ends."""
    networks = _networks(engine, settings, inputs)
    with closing(Spool()) as spool, closing(engine.survey(**networks.embeddings)) as survey:

        def spooled() -> Iterator[np.ndarray]:
            for array in map(to_array, blocks):
                yield array
                spool.put(array)

        in_memory = isinstance(blocks, list | tuple)
        first_pass = replace(settings, floor=0.0, survey=survey, first_pass=True)
        for pipeline in _feed(networks, blocks if in_memory else spooled(), first_pass, inputs):
            pipeline.take()
        second_pass = _feed(networks, blocks if in_memory else spool, replace(settings, survey=survey), inputs)
        yield Surveyed(survey.conclude(), second_pass)


def estimate_blocks(pipelines: Iterable[Pipeline]) -> Iterator[np.ndarray]:
    """What `feed` gives, to float32 blocks `(sources, m, channels)`."""
    for pipeline in pipelines:
        estimates = pipeline.take()
        yield from_estimates(estimates, drop_channel_axis=False, dtype=estimates.dtype)


def _networks(engine: Engine, settings: Settings, inputs: Mapping[str, Samples]) -> Networks:
    engine.traits.check_inputs(inputs)
    check_limits(settings.rate, 1, "the audio")
    return embed_inputs(engine, int(settings.rate), inputs)


def _feed(
    networks: Networks, blocks: Iterable[Samples], settings: Settings, inputs: Mapping[str, Samples]
) -> Iterator[Pipeline]:
    rate = int(settings.rate)
    arrays = map(to_array, blocks)
    if (first := next(arrays, None)) is None:
        return
    channels = count_channels(first)
    pipeline = Pipeline(networks, channels, settings)
    aligned = [AlignedInput(name, inputs[name], rate) for name in networks.engine.traits.named("aligned")]
    size = BLOCK_VALUES // channels
    position = 0
    for array in chain([first], arrays):
        if count_channels(array) != channels:
            raise InputError(f"the audio began with {channels} channel(s), and a block has {count_channels(array)}")
        for start in range(0, len(array), size):
            block = to_block(array[start : start + size], rate, position + start)
            if aligned:
                block = np.concatenate([block, *(source.read(block.shape[1]) for source in aligned)])
            pipeline.put(block)
            yield pipeline
        position += len(array)
    for source in aligned:
        source.check_ended()
    pipeline.put(np.zeros((channels + len(aligned), 0), np.float32), last=True)
    yield pipeline
