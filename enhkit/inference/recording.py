"""One recording on its way through a model: from the caller's arrays to the pipeline's blocks, and back."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from enhkit.audio.samples import check_limits
from enhkit.errors import InputError
from enhkit.inference.arrays import Samples, count_channels, to_array, to_block
from enhkit.inference.engine import Engine
from enhkit.inference.inputs import AlignedInput, embed_inputs
from enhkit.inference.pipeline import Pipeline, Settings

BLOCK_VALUES = 1 << 17


def feed(
    engine: Engine, blocks: Iterable[Samples], settings: Settings, inputs: Mapping[str, Samples]
) -> Iterator[Pipeline]:
    """Put each piece of a recording into its pipeline, and yield that for the caller to `take` the estimates."""
    engine.traits.check_inputs(inputs)
    check_limits(settings.rate, 1, "the audio")
    rate = int(settings.rate)
    arrays = map(to_array, blocks)
    if (first := next(arrays, None)) is None:
        return
    channels = count_channels(first)
    pipeline = Pipeline(embed_inputs(engine, rate, inputs), channels, settings)
    aligned = [AlignedInput(name, inputs[name], rate) for name in engine.traits.named("aligned")]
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
