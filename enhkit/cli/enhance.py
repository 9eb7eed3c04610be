"""`enhkit enhance`."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
import typer

from enhkit.audio import AudioReader
from enhkit.cli import options
from enhkit.cli.editing import Edits, write_cleaned
from enhkit.cli.further import open_further, parse_further
from enhkit.cli.planning import Job, plan_jobs
from enhkit.cli.rendering import run_model_jobs
from enhkit.inference import load
from enhkit.inference.chunks import CHUNK_SECONDS
from enhkit.inference.pipeline import attenuation_floor

DEFAULT_MODEL = "studio"
#: The beamformer runs its model on every microphone, and needs one that leaves the reverberation in the speech.
BEAMFORMING_MODEL = "denoise"


def enhance(
    inputs: options.Inputs,
    output: options.Output = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="M",
            help=options.MODEL_HELP,
            show_default=f"{DEFAULT_MODEL}; with --beamform, {BEAMFORMING_MODEL}",
        ),
    ] = None,
    max_attenuation: options.MaxAttenuation = None,
    keep: options.Keep = None,
    loudness: options.Loudness = None,
    removed: options.Removed = None,
    beamform: Annotated[
        bool, typer.Option("--beamform", help="Combine the channels of a microphone array into one.")
    ] = False,
    further: options.FurtherInputs = None,
    track: options.Track = None,
    bit_rate: options.BitRate = None,
    overwrite: options.Overwrite = False,
    skip_existing: options.SkipExisting = False,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
    chunk: options.Chunk = CHUNK_SECONDS,
    workers: options.Workers = None,
    shard: options.Shard = None,
    allow_pipes: options.AllowPipes = False,
) -> None:
    """Remove noise and reverberation from speech in audio or video files.

    Each recording keeps its rate, channels, length and format, and a video its picture.
    Without -o, the result goes beside the input, with _enhanced added to the name.
    """
    attenuation_floor(max_attenuation)  # Refuses a bad value before the model is loaded.
    edits = Edits.parse(keep, loudness, bit_rate)
    if model is None:
        model = BEAMFORMING_MODEL if beamform else DEFAULT_MODEL
    loaded = load(model, overrides or (), device=device, chunk_seconds=chunk)
    loaded.check_enhances()
    jobs = plan_jobs(
        inputs,
        output,
        shard=shard,
        allow_pipes=allow_pipes,
        overwrite=overwrite,
        skip_existing=skip_existing,
        removed=removed,
        further=parse_further(further, loaded),
    )

    def run_model(job: Job, reader: AudioReader) -> None:
        def clean(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            for estimates in loaded.run_blocks(blocks, reader.rate, max_attenuation, **further_inputs):
                yield estimates[0]

        def reference(block: np.ndarray) -> np.ndarray:
            channel = loaded.traits.ref_channel
            return block[:, channel : channel + 1]

        with open_further(job.further, loaded, reader.rate) as further_inputs:
            write_cleaned(job, reader, clean, edits, loaded.out_channels(reader.channels), reference)

    def run_beamformer(job: Job, reader: AudioReader) -> None:
        from enhkit.inference import beamform_blocks

        def clean(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
            return beamform_blocks(blocks, reader.rate, loaded, max_attenuation)

        write_cleaned(job, reader, clean, edits, channels=1, reference=lambda block: block[:, :1])

    run_model_jobs(jobs, run_beamformer if beamform else run_model, loaded, workers, track)
