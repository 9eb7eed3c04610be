"""`enhkit enhance`."""

from functools import partial

from enhkit.cli import options
from enhkit.cli.planning import plan_jobs
from enhkit.cli.rendering import render, spare_threads
from enhkit.inference import load
from enhkit.inference.chunks import CHUNK_SECONDS
from enhkit.inference.pipeline import attenuation_floor


def enhance(
    inputs: options.Inputs,
    output: options.Output = None,
    model: options.ModelName = "denoise",
    max_attenuation: options.MaxAttenuation = None,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
    chunk: options.Chunk = CHUNK_SECONDS,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Clean recordings. Each keeps its rate, channels, length and, where it can be written, its format.

    Without -o, the result goes beside the input, with _enhanced added to the name.
    """
    attenuation_floor(max_attenuation)
    jobs = plan_jobs(inputs, output, shard=shard, allow_pipes=allow_pipes)
    loaded = load(model, overrides or (), device=device, chunk_seconds=chunk, threads=spare_threads(len(jobs), workers))
    loaded.check_enhances()
    process = partial(loaded.run_blocks, max_attenuation=max_attenuation)
    render(jobs, loaded, process, loaded.traits.multichannel, workers)
