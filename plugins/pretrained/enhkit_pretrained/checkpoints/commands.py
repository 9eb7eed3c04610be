"""`enhkit import-asteroid` and `enhkit import-speechbrain`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import enhkit
from enhkit.audio import MAX_RATE, MIN_RATE
from enhkit.cli import OutputFolder
from enhkit_pretrained.places import CONFIG, WEIGHTS, Force, check_folder, locate

if TYPE_CHECKING:
    from enhkit_pretrained.checkpoints.weights import Conversion

Rate = Annotated[
    int | None, typer.Option(metavar="HZ", min=MIN_RATE, max=MAX_RATE, help="The training data's sample rate.")
]
Calibrate = Annotated[
    Path | None, typer.Option(metavar="IN", help="Mixtures to measure the level on: a file, folder or wav.scp.")
]


def import_asteroid(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="Such as best_model.pth, or hf://owner/repo.")],
    output: OutputFolder,
    rate: Rate = None,
    calibrate: Calibrate = None,
    force: Force = False,
) -> None:
    """Turn Asteroid's Conv-TasNet, DPRNN, DPTNet, DCCRN or SuDoRM-RF into a model folder. Asteroid is not needed."""
    from enhkit_pretrained.checkpoints.asteroid import FILE_NAMES, find_file, read_asteroid

    file = find_file(locate(model, FILE_NAMES))
    check_folder(output, [CONFIG, WEIGHTS], [file], force)
    _write(read_asteroid(file, rate), calibrate, output)


def import_speechbrain(
    folder: Annotated[
        str, typer.Argument(metavar="FOLDER", help="With hyperparams.yaml and three .ckpt files, or hf://owner/repo.")
    ],
    output: OutputFolder,
    rate: Rate = None,
    calibrate: Calibrate = None,
    force: Force = False,
) -> None:
    """Turn SpeechBrain's SepFormer into a model folder. SpeechBrain is not needed."""
    from enhkit_pretrained.checkpoints.speechbrain import HYPERPARAMS, MODULES, find_files, read_speechbrain

    hyperparams, weights = find_files(locate(folder, [HYPERPARAMS, *(f"{module}.ckpt" for module in MODULES)]))
    check_folder(output, [CONFIG, WEIGHTS], [hyperparams, *weights], force)
    _write(read_speechbrain(hyperparams, weights, rate), calibrate, output)


def _write(conversion: "Conversion", mixtures: Path | None, folder: Path) -> None:
    model = conversion.build()
    level = enhkit.restore_level(model, mixtures)
    enhkit.save_model(model, folder)
    print(f"Wrote the model {folder}: {conversion.title}, {model.rate} Hz, {model.num_sources} source(s). {level}")
    for note in conversion.notes:
        print(f"warning: {note}", file=sys.stderr)
