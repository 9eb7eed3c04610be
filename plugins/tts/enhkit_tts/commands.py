"""`enhkit tts` and `enhkit resynth`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from enhkit import ConfigError, InputError
from enhkit.audio import STDIO, AudioReader, AudioWriter
from enhkit.cli import (
    AllowPipes,
    Device,
    Inputs,
    Job,
    ModelName,
    Output,
    Overrides,
    Overwrite,
    Shard,
    SkipExisting,
    Workers,
    plan_jobs,
    reported_warnings,
    run_jobs,
    say,
)


def tts(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to say, or - to read UTF-8 text from stdin.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="An audio file, or - for stdout.")],
    model: ModelName = "tts",
    overrides: Overrides = None,
    device: Device = "cpu",
) -> None:
    """Speak a text. An empty line ends a paragraph; `--set speed=1.2` speaks faster."""
    from enhkit_tts.synthesis import Synthesizer

    if output == STDIO and sys.stdout.isatty():
        raise ConfigError("the audio would go to the terminal; pipe or redirect it, or name a file with -o")
    if text == "-":
        try:
            text = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("the text on stdin is not UTF-8: save it as UTF-8") from None
    voice = Synthesizer(model, overrides or (), device)
    with reported_warnings(), AudioWriter(output, voice.rate, 1) as writer:
        for block in voice.blocks(text):
            writer.write(block)
    if output != STDIO:
        say(f"wrote {output}")


def resynth(
    inputs: Inputs,
    output: Output = None,
    model: ModelName = "resynth",
    overwrite: Overwrite = False,
    skip_existing: SkipExisting = False,
    overrides: Overrides = None,
    device: Device = "cpu",
    shard: Shard = None,
    workers: Workers = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Say recordings again in the model's voice: denoiser, phone posteriors, then speech with the same timing."""
    from enhkit_tts.resynthesis import Resynthesizer

    jobs = plan_jobs(
        inputs,
        output,
        shard=shard,
        allow_pipes=allow_pipes,
        overwrite=overwrite,
        skip_existing=skip_existing,
        tag="resynth",
    )
    voice = Resynthesizer(model, overrides or (), device)

    def work(job: Job, reader: AudioReader) -> None:
        with AudioWriter(job.output, reader.rate, 1, like=reader.info) as writer:
            for block in voice.blocks(reader.blocks(), reader.rate):
                writer.write(block)

    run_jobs(jobs, work, workers)
