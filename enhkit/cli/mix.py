"""`enhkit mix`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from enhkit.cli.guards import check_existing, check_outputs
from enhkit.cli.options import Overwrite, SkipExisting
from enhkit.console import reported_warnings
from enhkit.errors import ConfigError

_FOLDERS = "A folder, searched recursively; may be repeated."


def mix(
    speech: Annotated[list[Path], typer.Option(help=f"Clean speech, a subfolder for each speaker. {_FOLDERS}")],
    count: Annotated[int, typer.Option(min=1, help="How many mixtures to write.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed and files give the same mixtures.")] = 0,
    noise: Annotated[list[Path] | None, typer.Option(help=f"Noise. {_FOLDERS}")] = None,
    rir: Annotated[list[Path] | None, typer.Option(help=f"Room responses, used for every mixture. {_FOLDERS}")] = None,
    rooms: Annotated[
        list[Path] | None, typer.Option(help=f"Rooms that the talkers share, a subfolder for each. {_FOLDERS}")
    ] = None,
    target: Annotated[
        str, typer.Option(help="What the references keep of a room: reverberant, early or direct.")
    ] = "reverberant",
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME", help="Also write NAME/: enrolment, far_end, or a plugin's input."),
    ] = None,
    talkers: Annotated[
        int | None, typer.Option(min=1, help="Speakers in each mixture: 1, or 2 with an enrolment.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="Length of each mixture.")] = 4.0,
    snr: Annotated[tuple[float, float], typer.Option(help="Lowest and highest SNR in dB.")] = (0.0, 20.0),
    rate: Annotated[int, typer.Option(min=4000, max=192000, help="Sample rate in Hz.")] = 16000,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any key of the mixing dataset.")
    ] = None,
    overwrite: Overwrite = False,
    skip_existing: SkipExisting = False,
) -> None:
    """Write a fixed set of mixtures: noisy/ and clean/, or mix/, s1/, s2/, ..., with noise1/ and mixtures.csv.

    The same command finishes a set that was interrupted.
    """
    from enhkit.config import Part, apply_overrides
    from enhkit.data.fixed import FixedSet

    check_existing([], overwrite, skip_existing)
    options: dict[str, Any] = {"speech": speech, "noise": noise or None, "rir": rir or None, "rooms": rooms or None}
    options |= {"reverb": 1.0, "target": target, "talkers": talkers, "seconds": seconds, "snr_db": snr}
    kinds = dict.fromkeys(inputs or [], "aligned")  # Mixing treats both kinds alike.
    needed = dict.fromkeys(["mixture", "references", *kinds], "")
    with reported_warnings():
        part = Part({"name": "mixing", **apply_overrides(options, settings or [])})
        mixtures = FixedSet(part.build("dataset", rate=rate, needed=needed, input_kinds=kinds), output, count, seed)
        check_outputs(mixtures.sources(), [(path, path.stem) for path in mixtures.paths()])
        if not (overwrite or skip_existing) and (found := mixtures.obstacle()):
            raise ConfigError(
                f"{output} already holds {found}; name a new or empty folder, or give --overwrite or --skip-existing"
            )
        mixtures.write(overwrite)
