"""`enhkit mix`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from enhkit.cli.guards import check_existing, check_outputs
from enhkit.cli.options import Overwrite, SkipExisting
from enhkit.console import reported_warnings
from enhkit.errors import ConfigError

_FOLDERS = "Subfolders are searched too. May be repeated."


def mix(
    speech: Annotated[
        list[Path],
        typer.Option(
            metavar="DIR", help="A folder of clean speech, with a subfolder for each speaker. May be repeated."
        ),
    ],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many mixtures to write.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to, new or empty.")
    ],
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed and files give the same mixtures.")] = 0,
    noise: Annotated[list[Path] | None, typer.Option(metavar="DIR", help=f"A folder of noise. {_FOLDERS}")] = None,
    rir: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help=f"A folder of room impulse responses; each talker gets a random one. {_FOLDERS}"
        ),
    ] = None,
    rooms: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Impulse responses with a subfolder for each room; the talkers share one room. May be repeated.",
        ),
    ] = None,
    target: Annotated[
        str,
        typer.Option(
            metavar="KIND",
            help="The reverberation left in the clean references: reverberant (all), early (50 ms) or direct (none).",
        ),
    ] = "reverberant",
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="NAME",
            help="Also write an extra signal to NAME/: enrolment (a sample of the wanted voice), "
            "far_end (the source of an echo), or a plugin's.",
        ),
    ] = None,
    talkers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Speakers in each mixture. Default: 1, or 2 with --input enrolment."),
    ] = None,
    seconds: Annotated[float, typer.Option(metavar="SECONDS", help="Length of each mixture.")] = 4.0,
    snr: Annotated[tuple[float, float], typer.Option(metavar="LOW HIGH", help="Lowest and highest SNR in dB.")] = (
        0.0,
        20.0,
    ),
    rate: Annotated[int, typer.Option(min=4000, max=192000, metavar="HZ", help="Sample rate in Hz.")] = 16000,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Set any key of the mixing dataset, such as augment.clipping=0.5."
        ),
    ] = None,
    overwrite: Overwrite = False,
    skip_existing: SkipExisting = False,
) -> None:
    """Mix speech, noise and rooms into a fixed set of files, for testing or training.

    One talker gives noisy/ and clean/; several give mix/, s1/, s2/ and so on.
    The noise goes to noise1/, and mixtures.csv lists what each mixture is made of.
    Run the same command again to finish a set that was interrupted.
    """
    from enhkit.config import Part, apply_overrides
    from enhkit.data.fixed import FixedSet

    check_existing([], overwrite, skip_existing)  # Refuses both flags at once.
    options: dict[str, Any] = {"speech": speech, "noise": noise or None, "rir": rir or None, "rooms": rooms or None}
    options |= {"reverb": 1.0, "target": target, "talkers": talkers, "seconds": seconds, "snr_db": snr}
    kinds = dict.fromkeys(inputs or [], "aligned")  # Mixing treats both kinds alike.
    needed = dict.fromkeys(["mixture", "references", *kinds], "")
    with reported_warnings():
        part = Part({"name": "mixing", **apply_overrides(options, settings or [])})
        mixing = part.build("dataset", rate=rate, needed=needed, input_kinds=kinds)
        mixtures = FixedSet(mixing, output, count, seed)
        check_outputs(mixtures.sources(), [(path, path.stem) for path in mixtures.paths()])
        if not (overwrite or skip_existing) and (found := mixtures.obstacle()):
            raise ConfigError(
                f"{output} already holds {found}; name a new or empty folder, or give --overwrite or --skip-existing"
            )
        mixtures.write(overwrite)
