"""`enhkit dereverb`."""

from functools import partial
from typing import Annotated

import typer

from enhkit.audio import AudioReader
from enhkit.cli import options
from enhkit.cli.editing import Edits, write_cleaned
from enhkit.cli.planning import Job, plan_jobs
from enhkit.cli.running import run_jobs


def dereverb(
    inputs: options.Inputs,
    output: options.Output = None,
    taps: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="FRAMES",
            help="The filter's length, in frames of 8 ms. Raise it for a more reverberant room.",
        ),
    ] = 10,
    delay: Annotated[
        int,
        typer.Option(
            min=1,
            metavar="FRAMES",
            help="The early reflections to keep, in frames of 8 ms. Lower it for a drier sound.",
        ),
    ] = 6,
    iterations: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="How many times the filter is re-estimated.")
    ] = 3,
    keep: options.Keep = None,
    loudness: options.Loudness = None,
    removed: options.Removed = None,
    track: options.Track = None,
    bit_rate: options.BitRate = None,
    overwrite: options.Overwrite = False,
    skip_existing: options.SkipExisting = False,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Remove late reverberation by weighted prediction error (WPE). It needs no model.

    It works best with several microphones. Each recording keeps its rate, channels and length, and a video its picture.
    Without -o, the result goes beside the input, with _dereverb added to the name.
    """
    from enhkit.inference import dereverb_blocks

    edits = Edits.parse(keep, loudness, bit_rate)
    jobs = plan_jobs(
        inputs,
        output,
        shard=shard,
        allow_pipes=allow_pipes,
        overwrite=overwrite,
        skip_existing=skip_existing,
        tag="dereverb",
        removed=removed,
    )

    def work(job: Job, reader: AudioReader) -> None:
        clean = partial(dereverb_blocks, rate=reader.rate, taps=taps, delay=delay, iterations=iterations)
        write_cleaned(job, reader, clean, edits, reader.channels)

    run_jobs(jobs, work, workers, track)
