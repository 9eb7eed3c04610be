"""Arguments that mean the same in every command. Use them as annotations; the parameter gives the default."""

from pathlib import Path
from typing import Annotated

import typer

#: `IN...`: the recordings, for `plan_jobs`.
Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="IN...", readable=False, help="Audio or video files, folders, a Kaldi wav.scp, or - for stdin."
    ),
]
#: `-o OUT`: a file, a folder, stdout, or nothing.
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="OUT", help="Where to write: a file (for one input), a folder, or - for stdout."
    ),
]
#: `-o DIR`: a folder.
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
MODEL_HELP = "The model: a name from `enhkit list bundled`, a model folder, an .onnx file or hf://owner/repo."
#: `--model`: anything that `enhkit.load` opens.
ModelName = Annotated[str, typer.Option("--model", "-m", metavar="M", help=MODEL_HELP)]
#: `--set`: the overrides of `enhkit.load`.
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the model's config. May be repeated."),
]
#: `--device`, for `enhkit.load`.
Device = Annotated[
    str, typer.Option("--device", metavar="DEVICE", help="Where the model runs: cpu, cuda, cuda:1 or mps.")
]
#: `--shard K/N`, for `plan_jobs` or `take_shard`.
Shard = Annotated[
    str | None,
    typer.Option("--shard", metavar="K/N", help="Split the files into N parts and do only part K, such as 1/4."),
]
#: `--jobs`: the `workers` of `run_jobs`.
Workers = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", min=1, help="How many files to process at once. Default: one for each core."
    ),
]
#: `--allow-pipes`, for `plan_jobs`.
AllowPipes = Annotated[
    bool,
    typer.Option("--allow-pipes", help="Allow the shell commands in a wav.scp to run. Only for a file that you trust."),
]
#: `--overwrite`, for `plan_jobs`.
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that already exist.")]
#: `--skip-existing`, for `plan_jobs`.
SkipExisting = Annotated[
    bool, typer.Option("--skip-existing", help="Skip output files that already exist, to resume a run.")
]
#: `--track`, for `run_jobs`.
Track = Annotated[
    str | None,
    typer.Option(
        "--track",
        metavar="TRACK",
        help="Which audio track to read: its number from 1, or a language such as eng. Default: the file's default.",
    ),
]
#: `--bit-rate`, for `Edits.parse`.
BitRate = Annotated[
    str | None,
    typer.Option(
        "--bit-rate",
        metavar="RATE",
        help="The bit rate of a lossy output such as MP3, as in 192k. Default: at least the input's.",
    ),
]
#: `--max-attenuation`, in dB.
MaxAttenuation = Annotated[
    float | None,
    typer.Option(
        "--max-attenuation",
        metavar="DB",
        help="Lower the noise by at most this many dB, for a gentler result. Default: no limit.",
    ),
]
#: `--chunk`: the `chunk_seconds` of `enhkit.load`.
Chunk = Annotated[
    float,
    typer.Option(
        "--chunk",
        metavar="SECONDS",
        help="Seconds processed at a time by a model that cannot stream. Fewer take less memory.",
    ),
]
#: `--with`, for `parse_further`.
FurtherInputs = Annotated[
    list[str] | None,
    typer.Option(
        "--with",
        metavar="NAME=PATH",
        help="An extra signal for a model that needs one, such as far_end or enrolment. "
        "PATH is a file, or a folder of files named like the inputs.",
    ),
]
#: `--removed`, for `plan_jobs`.
Removed = Annotated[
    Path | None,
    typer.Option(
        "--removed",
        metavar="OUT",
        readable=False,
        help="Also write the sound that was removed, to this file or folder.",
    ),
]
#: `--loudness`, for `Edits.parse`.
Loudness = Annotated[
    float | None,
    typer.Option(
        "--loudness",
        metavar="LUFS",
        help="Bring the result to this loudness without clipping: -16 suits podcasts, and -23 broadcast.",
    ),
]
#: `--keep`, for `Edits.parse`.
Keep = Annotated[
    list[str] | None,
    typer.Option(
        "--keep",
        metavar="START-END",
        help="Leave this time range unprocessed, such as 0-12.5 or 1:30-1:45. May be repeated.",
    ),
]
