"""`enhkit separate`."""

from enhkit.cli import options
from enhkit.cli.planning import plan_jobs
from enhkit.cli.rendering import render
from enhkit.inference import load
from enhkit.inference.chunks import CHUNK_SECONDS


def separate(
    inputs: options.Inputs,
    output: options.OutputFolder,
    model: options.ModelName = "two-talker",
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
    chunk: options.Chunk = CHUNK_SECONDS,
    overwrite: options.Overwrite = False,
    skip_existing: options.SkipExisting = False,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Split recordings into one file for each talker: NAME_s1.wav, NAME_s2.wav and so on."""
    loaded = load(model, overrides or (), device=device, chunk_seconds=chunk)
    endings = [f"_s{source + 1}.wav" for source in range(loaded.traits.num_sources)]
    jobs = plan_jobs(
        inputs, output, endings, shard=shard, allow_pipes=allow_pipes, overwrite=overwrite, skip_existing=skip_existing
    )
    render(jobs, loaded, loaded.run_blocks, loaded.traits.multichannel, workers)
