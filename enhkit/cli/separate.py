"""`enhkit separate`."""

from contextlib import ExitStack
from typing import Annotated

import typer

from enhkit.audio import AudioReader, AudioWriter, write_rttm
from enhkit.cli import options
from enhkit.cli.further import open_further, parse_further
from enhkit.cli.planning import Job, plan_jobs
from enhkit.cli.rendering import open_estimates, run_model_jobs
from enhkit.errors import ConfigError
from enhkit.inference import load
from enhkit.inference.chunks import CHUNK_SECONDS


def separate(
    inputs: options.Inputs,
    output: options.OutputFolder,
    model: options.ModelName = "two-talker",
    rttm: Annotated[bool, typer.Option("--rttm", help="Also write who spoke when, to NAME.rttm.")] = False,
    further: options.FurtherInputs = None,
    track: options.Track = None,
    overwrite: options.Overwrite = False,
    skip_existing: options.SkipExisting = False,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
    chunk: options.Chunk = CHUNK_SECONDS,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Split recordings into one file for each talker: NAME_s1.wav, NAME_s2.wav and so on.

    If you know how many people speak, give it, as in --set engine.people=2.
    From a video, too, it writes WAV files, in sync with the picture.
    """
    loaded = load(model, overrides or (), device=device, chunk_seconds=chunk)
    if rttm and not loaded.surveys:
        raise ConfigError(
            f"--rttm: {loaded.name} runs on {loaded.backend}, which does not tell who spoke when; "
            "`enhkit list engine` shows the others, and --set engine=NAME picks one"
        )
    endings = [f"_s{source + 1}.wav" for source in range(loaded.traits.num_sources)]
    jobs = plan_jobs(
        inputs,
        output,
        [*endings, ".rttm"] if rttm else endings,
        shard=shard,
        allow_pipes=allow_pipes,
        overwrite=overwrite,
        skip_existing=skip_existing,
        further=parse_further(further, loaded),
    )

    def work(job: Job, reader: AudioReader) -> None:
        channels = loaded.out_channels(reader.channels)
        with ExitStack() as stack:
            further_inputs = stack.enter_context(open_further(job.further, loaded, reader.rate))
            writers = [
                stack.enter_context(AudioWriter(path, reader.rate, channels, like=reader.info))
                for path in job.outputs[: len(endings)]
            ]
            separated = stack.enter_context(open_estimates(loaded, reader, reader.blocks(), **further_inputs))
            for estimates in separated.blocks:
                for writer, estimate in zip(writers, estimates, strict=True):
                    writer.write(estimate)
            if rttm:
                write_rttm(job.outputs[-1], job.outputs[-1].stem, separated.turns)

    run_model_jobs(jobs, work, loaded, workers, track)
