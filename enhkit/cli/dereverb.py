"""`enhkit dereverb`."""

from typing import Annotated

import typer

from enhkit.audio import AudioReader, AudioWriter
from enhkit.cli import options
from enhkit.cli.planning import Job, plan_jobs
from enhkit.cli.running import run_jobs
from enhkit.spatial import dereverb_blocks


def dereverb(
    inputs: options.Inputs,
    output: options.Output = None,
    taps: Annotated[int, typer.Option(min=1, help="Frames, 8 ms apart, to predict from. More for longer echoes.")] = 10,
    delay: Annotated[int, typer.Option(min=1, help="Frames of early reflections to keep. Fewer sound drier.")] = 6,
    iterations: Annotated[int, typer.Option(min=1, max=100, help="Passes over the recording.")] = 3,
    overwrite: options.Overwrite = False,
    skip_existing: options.SkipExisting = False,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Remove late reverberation with WPE, which needs no model. More microphones remove more.

    Each recording keeps its rate, channels and length. Without -o, _dereverb is added to its name.
    """

    def work(job: Job, reader: AudioReader) -> None:
        blocks = dereverb_blocks(reader.blocks(), reader.rate, taps, delay, iterations)
        with AudioWriter(job.output, reader.rate, reader.channels, like=reader.info) as writer:
            for block in blocks:
                writer.write(block)

    run_jobs(
        plan_jobs(
            inputs,
            output,
            shard=shard,
            allow_pipes=allow_pipes,
            overwrite=overwrite,
            skip_existing=skip_existing,
            tag="dereverb",
        ),
        work,
        workers,
    )
