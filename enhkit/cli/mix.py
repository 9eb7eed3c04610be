"""`enhkit mix`."""

import csv
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from enhkit.errors import ConfigError
from enhkit.files import atomic_path

_FOLDERS = "A folder, searched recursively; may be repeated."


def mix(
    speech: Annotated[list[Path], typer.Option(help=f"Clean speech, a subfolder for each speaker. {_FOLDERS}")],
    count: Annotated[int, typer.Option(min=1, help="How many mixtures to write.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed and files give the same mixtures.")] = 0,
    noise: Annotated[list[Path] | None, typer.Option(help=f"Noise. {_FOLDERS}")] = None,
    rir: Annotated[list[Path] | None, typer.Option(help=f"Room responses, used for every mixture. {_FOLDERS}")] = None,
    talkers: Annotated[int, typer.Option(min=1, help="Speakers in each mixture.")] = 1,
    seconds: Annotated[float, typer.Option(help="Length of each mixture.")] = 4.0,
    snr: Annotated[tuple[float, float], typer.Option(help="Lowest and highest SNR in dB.")] = (0.0, 20.0),
    rate: Annotated[int, typer.Option(min=4000, max=192000, help="Sample rate in Hz.")] = 16000,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any key of the mixing dataset.")
    ] = None,
) -> None:
    """Write a fixed set of mixtures: noisy/ and clean/, or mix/, s1/, s2/, ..., with noise1/ and mixtures.csv."""
    import numpy as np

    from enhkit.audio import write_audio
    from enhkit.cli import progress, reported_warnings
    from enhkit.config import Part, apply_overrides
    from enhkit.interfaces import Batch

    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise ConfigError(f"{output} already holds something; name a new or empty folder")
    options: dict[str, Any] = {"speech": speech, "noise": noise or None, "rir": rir or None, "reverb": 1.0}
    options |= {"talkers": talkers, "seconds": seconds, "snr_db": snr}
    with reported_warnings():
        dataset = Part({"name": "mixing", **apply_overrides(options, settings or [])}).build("dataset", rate=rate)
    names = ["noisy", "clean"] if dataset.talkers == 1 else ["mix", *(f"s{n + 1}" for n in range(dataset.talkers))]
    rows = [["id", "snr_db", "files"]]
    with progress(count) as advance:
        for index in range(count):
            item, files = dataset.draw(np.random.default_rng([seed, index]))
            batch = dataset.finish(Batch.collate([item]))
            signals = dict(zip(names, [batch["mixture"][0], *batch["references"][0]], strict=True))
            if "noises" in batch:
                signals["noise1"] = batch["noises"][0, 0]
            headroom = max(1.0, max(float(signal.abs().max()) for signal in signals.values()) / 0.99)
            name = f"mix{index:06d}"
            for folder, signal in signals.items():
                write_audio(output / folder / f"{name}.wav", (signal / headroom).numpy(), rate)
            has_snr = "noises" in batch and batch["noises"].any() and batch["references"].any()
            # Absolute paths: a spreadsheet never reads one as a formula.
            rows.append([name, f"{item['snr_db']:.2f}" if has_snr else "", ";".join(map(os.path.abspath, files))])
            advance(1)
    with atomic_path(output / "mixtures.csv") as partial, partial.open("w", newline="", encoding="utf-8") as sink:
        csv.writer(sink).writerows(rows)
