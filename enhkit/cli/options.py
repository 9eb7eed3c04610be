"""Arguments that mean the same in every command. Use them as annotations; the parameter gives the default."""

from pathlib import Path
from typing import Annotated

import typer

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="IN...", readable=False, help="Audio or video files, folders, a wav.scp, or - for stdin."),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="OUT", help="An audio or video file for one input, a folder, or - for stdout."
    ),
]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
MODEL_HELP = "A bundled model, a model folder, an .onnx file or hf://owner/repo."
ModelName = Annotated[str, typer.Option("--model", "-m", metavar="M", help=MODEL_HELP)]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the model's config.")
]
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help="cpu, cuda, cuda:1 or mps.")]
Shard = Annotated[
    str | None, typer.Option("--shard", metavar="K/N", help="Do only part K of N, counted from 1, for job arrays.")
]
Workers = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", min=1, help="Files at a time. Default: one for each core.")
]
AllowPipes = Annotated[bool, typer.Option("--allow-pipes", help="Run the shell commands in a wav.scp.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
SkipExisting = Annotated[
    bool, typer.Option("--skip-existing", help="Leave outputs that exist as they are, to resume a run.")
]
Track = Annotated[
    str | None,
    typer.Option(
        "--track", metavar="TRACK", help="The audio track: its number from 1, or its language. Default: a player's."
    ),
]
BitRate = Annotated[
    str | None,
    typer.Option("--bit-rate", metavar="RATE", help="Of a lossy output, such as 192k. Default: at least the input's."),
]
MaxAttenuation = Annotated[
    float | None, typer.Option("--max-attenuation", metavar="DB", help="Lower the noise by at most this many dB.")
]
Chunk = Annotated[
    float, typer.Option("--chunk", metavar="SECONDS", help="How much a non-causal model is given at a time.")
]
FurtherInputs = Annotated[
    list[str] | None,
    typer.Option(
        "--with",
        metavar="NAME=PATH",
        help="A further input that the model needs, such as far_end or enrolment: a file, or a folder paired by name.",
    ),
]
Removed = Annotated[
    Path | None,
    typer.Option("--removed", metavar="OUT", readable=False, help="Also write what was taken out: a file or a folder."),
]
Loudness = Annotated[
    float | None,
    typer.Option(
        "--loudness", metavar="LUFS", help="Bring the result to this loudness, such as -16, without clipping."
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        "--keep", metavar="START-END", help="Leave a stretch as it is, such as 0-12.5 or 1:30-1:45. May be repeated."
    ),
]
