"""`enhkit import-espnet`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from enhkit import ConfigError, EnhkitError
from enhkit.audio import MAX_RATE, MIN_RATE
from enhkit.cli import OutputFolder
from enhkit.config import read_config, write_config
from enhkit_espnet.rate import find_rate, mixture_table
from enhkit_espnet.settings import Settings


def import_espnet(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.yaml", help="An experiment's or a recipe's config.")],
    output: OutputFolder,
    weights: Annotated[
        Path | None, typer.Argument(metavar="[WEIGHTS.pth]", help="Such as valid.loss.best.pth.", readable=False)
    ] = None,
    rate: Annotated[
        int | None, typer.Option(metavar="HZ", min=MIN_RATE, max=MAX_RATE, help="The training data's sample rate.")
    ] = None,
    calibrate: Annotated[
        Path | None, typer.Option(metavar="IN", help="Mixtures to measure the level on: a file, folder or wav.scp.")
    ] = None,
    keep_separator: Annotated[
        bool, typer.Option("--keep-separator", help="Without weights: train ESPnet's separator, not enhkit's own.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the result of an earlier run in DIR.")] = False,
) -> None:
    """With weights, turn an ESPnet experiment into a model folder. Without, translate its training config."""
    target = output / "config.yaml"
    settings = Settings(read_config(config, allow_repeats=True))
    if output.exists() and not output.is_dir():
        raise ConfigError(f"-o {output} is a file; this command writes into a folder")
    if target.exists() and target.samefile(config):
        raise ConfigError(f"the result would replace {config}: choose another folder")
    if target.exists() and not force:
        raise ConfigError(f"{target} already exists: choose another folder, or add --force")
    if calibrate and not weights:
        raise ConfigError("--calibrate measures a trained model: give its weights too")

    sample_rate, origin = find_rate(settings, rate)
    if origin:
        print(f"The rate is {sample_rate} Hz, from {origin}.")
    try:
        if weights:
            _import_model(settings, weights, sample_rate, calibrate, target.parent)
        else:
            _translate(settings, sample_rate, keep_separator, target)
    except EnhkitError:
        raise
    except ValueError as error:
        raise ConfigError(f"{config}: {error}") from error
    if not origin:
        print(
            f"warning: the config gives no sample rate, so {sample_rate} Hz is assumed; --rate sets another",
            file=sys.stderr,
        )


def _report(title: str, lines: list[str]) -> None:
    """Print a titled list, unless it is empty. Control characters from the config are escaped."""
    if lines:
        print(f"{title}:")
        for line in lines:
            print("  " + (line if line.isprintable() else repr(line)))


def _translate(settings: Settings, rate: int, keep_separator: bool, target: Path) -> None:
    """Write the training config that corresponds to ESPnet's, and report what differs."""
    from enhkit.training import TrainingConfig
    from enhkit_espnet.catalog import RUN_ONLY
    from enhkit_espnet.model_section import kept_model, separator_name, translated_model
    from enhkit_espnet.training_sections import training_sections

    name = separator_name(settings)
    if name in RUN_ONLY:
        raise ConfigError(
            f"ESPnet's {name} cannot be trained in enhkit: {RUN_ONLY[name]}. "
            "Train it in ESPnet, then give this command its weights to run it here"
        )
    model = kept_model(settings, rate) if keep_separator else translated_model(settings, rate)
    config = {"model": model, **training_sections(settings, rate)}
    TrainingConfig.parse(config)  # So that an invalid config is never written.
    write_config(config, target)
    print(f"Wrote the training config {target}.")
    _report("Changed", settings.notes)
    _report("Dropped", [f"{key}: {value}" for key, value in settings.dropped()])


def _import_model(settings: Settings, path: Path, rate: int, calibrate: Path | None, folder: Path) -> None:
    """Write a model folder with the weights in `path`."""
    from enhkit import restore_level, save_model
    from enhkit_espnet.model_section import build, kept_model
    from enhkit_espnet.weights import load_weights, predates_tcn_prelu, read_weights

    section = kept_model(settings, rate)
    weights = read_weights(path)
    if section["separator"]["type"] == "tcn" and predates_tcn_prelu(weights):
        section["separator"]["conf"]["pre_mask_nonlinear"] = "linear"
    model = build(section).eval()
    load_weights(model, weights, path)
    microphones = getattr(model.separator, "microphones", None)
    level = restore_level(model, calibrate, mixture_table(settings, "valid"), microphones)
    save_model(model, folder)
    print(f"Wrote the model {folder}: ESPnet's {section['separator']['type']}, {model.num_sources} source(s). {level}")
    _report("Changed, which matters only to further training", settings.notes)
