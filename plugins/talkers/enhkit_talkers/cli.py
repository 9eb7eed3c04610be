"""`enhkit extract`."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import enhkit
from enhkit import cli
from enhkit.audio import AudioReader, AudioWarning, read_audio, resample
from enhkit.inference import CHUNK_SECONDS

Voice = Annotated[
    Path,
    typer.Option(
        "--voice", metavar="SAMPLE", exists=True, dir_okay=False, help="About 8 s of that person speaking alone."
    ),
]


def extract(
    inputs: cli.Inputs,
    voice: Voice,
    output: cli.Output = None,
    model: cli.ModelName = "one-talker",
    keep: cli.Keep = None,
    loudness: cli.Loudness = None,
    removed: cli.Removed = None,
    track: cli.Track = None,
    bit_rate: cli.BitRate = None,
    overwrite: cli.Overwrite = False,
    skip_existing: cli.SkipExisting = False,
    overrides: cli.Overrides = None,
    device: cli.Device = "cpu",
    chunk: cli.Chunk = CHUNK_SECONDS,
    workers: cli.Workers = None,
    shard: cli.Shard = None,
    allow_pipes: cli.AllowPipes = False,
) -> None:
    """Keep one person, and silence the others. A recording keeps its rate and format, and a video its picture.

    Without -o, the result goes beside the input, with _extracted added to the name.
    """
    edits = cli.Edits.parse(keep, loudness, bit_rate)
    loaded = enhkit.load(model, overrides or (), device=device, chunk_seconds=chunk)
    if loaded.traits.inputs != {"enrolment": "once"}:
        raise enhkit.ConfigError(f"{loaded.name} cannot extract a voice: that needs a model with the input enrolment")
    loaded.check_enhances()
    try:
        with cli.reported_warnings():
            sample, sample_rate = read_audio(voice)
        # A trial on no audio names a bad sample once, before any job. That it finds nobody there is no news.
        with warnings.catch_warnings(action="ignore", category=AudioWarning):
            loaded.enhance(sample[:0], sample_rate, enrolment=sample)
    except enhkit.InputError as error:
        raise enhkit.ConfigError(f"--voice {voice}: {error}") from None
    jobs = cli.plan_jobs(
        inputs,
        output,
        shard=shard,
        allow_pipes=allow_pipes,
        overwrite=overwrite,
        skip_existing=skip_existing,
        tag="extracted",
        removed=removed,
        further={"enrolment": voice},
    )

    def work(job: cli.Job, reader: AudioReader) -> None:
        enrolment = resample(sample, sample_rate, reader.rate)

        def clean(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            with cli.open_estimates(loaded, reader, blocks, enrolment=enrolment) as extracted:
                for estimates in extracted.blocks:
                    yield estimates[0]

        cli.write_cleaned(job, reader, clean, edits, loaded.out_channels(reader.channels))

    cli.run_model_jobs(jobs, work, loaded, workers, track)
