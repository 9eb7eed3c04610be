"""Reading what Asteroid's `serialize` writes: a model's name, its arguments, its weights and notes on its training."""

import re
from pathlib import Path
from typing import Any

from enhkit import ConfigError
from enhkit.config import convert
from enhkit_pretrained.checkpoints.asteroid_models import COMMON_RENAMES, MODELS
from enhkit_pretrained.checkpoints.reading import read_checkpoint
from enhkit_pretrained.checkpoints.weights import Conversion, named_tensors

#: On the hub, in a recipe's experiment, and on Zenodo.
FILE_NAMES = ("pytorch_model.bin", "best_model.pth", "model.pth")
#: Until this release DPTNet attended across the batch, and not along time.
_DPTNET_FIX_RELEASE = (0, 4, 1)


def find_file(path: Path) -> Path:
    """`path` itself, or the model's file in it if it is a folder."""
    if not path.is_dir():
        return path
    for name in FILE_NAMES:
        if (path / name).is_file():
            return path / name
    raise ConfigError(f"{path} holds none of {', '.join(FILE_NAMES)}: name the model's file")


def read_asteroid(path: Path, rate: int | None) -> Conversion:
    """Read a model's file. A `rate` from the user wins over the file's."""
    content = read_checkpoint(path)
    if not isinstance(content.get("model_args"), dict) or not {"model_name", "state_dict"} <= content.keys():
        raise ConfigError(
            f"{path} lacks model_name, model_args or state_dict. Give best_model.pth, not a trainer's checkpoint, "
            "or write such a file with torch.save(model.serialize(), 'model.pth')"
        )
    name = str(content["model_name"])
    if name not in MODELS:
        raise ConfigError(f"{path} holds Asteroid's {name}; these can be imported: {', '.join(MODELS)}")
    notes = _check_release(content) if name == "DPTNet" else []
    rate = rate or _find_rate(content, notes)
    arguments = {key: value for key, value in content["model_args"].items() if key != "sample_rate"}
    try:
        model = convert(arguments, MODELS[name])
        config = {"rate": rate, "num_sources": model.n_src, "encoder": model.encoder(), "separator": model.separator()}
    except ValueError as error:
        raise ConfigError(f"this {name} has an option that is not reproduced here. {error}") from error
    weights = model.rearrange(named_tensors(content["state_dict"]))
    return Conversion(f"Asteroid's {name}", config, weights, [*COMMON_RENAMES, *model.renames], notes)


def _look_up(content: Any, *keys: str) -> Any:
    """The value under nested `keys`, or `None`."""
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content


def _find_rate(content: dict[str, Any], notes: list[str]) -> int:
    """The training data's rate comes first: some recipes did not tell the model, which then states its default."""
    stated = content["model_args"].get("sample_rate")
    trained = _look_up(content, "infos", "training_config", "data", "sample_rate")
    rate = trained or stated
    if not isinstance(rate, int | float):
        raise ConfigError("this file does not state its sample rate: add --rate HZ. Asteroid's default is 8000")
    if stated and stated != rate:
        notes.append(f"the model states {stated:g} Hz, and its training data {rate:g} Hz; --rate sets another")
    return round(rate)


def _check_release(content: dict[str, Any]) -> list[str]:
    """Refuse a DPTNet that is surely older than Asteroid's fix of its attention. One that may be gets a note."""
    version = str(_look_up(content, "infos", "software_versions", "asteroid_version"))
    release = tuple(int(number) for number in re.findall(r"\d+", version)[:3])
    if not release or release >= _DPTNET_FIX_RELEASE:
        return []
    cause = f"Asteroid {version} saved this DPTNet, and before 0.4.1 its attention ran across the batch"
    if release[:2] < _DPTNET_FIX_RELEASE[:2]:
        raise ConfigError(f"{cause}. That is not reproduced here")
    return [f"{cause}. It runs as in today's Asteroid, which is right only if it was trained after that fix"]
