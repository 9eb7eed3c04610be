"""`enhkit enhance`."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
import typer

from enhkit.cli import options
from enhkit.cli.planning import plan_jobs
from enhkit.cli.rendering import render
from enhkit.inference import load
from enhkit.inference.chunks import CHUNK_SECONDS
from enhkit.inference.pipeline import attenuation_floor


def enhance(
    inputs: options.Inputs,
    output: options.Output = None,
    model: options.ModelName = "denoise",
    max_attenuation: options.MaxAttenuation = None,
    beamform: Annotated[
        bool, typer.Option("--beamform", help="Combine the channels of a microphone array into one.")
    ] = False,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
    chunk: options.Chunk = CHUNK_SECONDS,
    overwrite: options.Overwrite = False,
    skip_existing: options.SkipExisting = False,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Clean recordings. Each keeps its rate, channels, length and, where it can be written, its format.

    Without -o, the result goes beside the input, with _enhanced added to the name.
    """
    attenuation_floor(max_attenuation)
    jobs = plan_jobs(
        inputs, output, shard=shard, allow_pipes=allow_pipes, overwrite=overwrite, skip_existing=skip_existing
    )
    loaded = load(model, overrides or (), device=device, chunk_seconds=chunk)
    loaded.check_enhances()

    def process(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
        if not beamform:
            return loaded.run_blocks(blocks, rate, max_attenuation)
        from enhkit.spatial import beamform_blocks

        return (block[None] for block in beamform_blocks(blocks, rate, loaded, max_attenuation))

    render(jobs, loaded, process, beamform or loaded.traits.multichannel, workers)
