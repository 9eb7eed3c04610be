"""Finding a model's folder from its name, path or address. No torch here."""

from collections.abc import Mapping
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from enhkit.config import read_config
from enhkit.errors import ConfigError, MissingPackageError
from enhkit.installation import FRAMEWORK
from enhkit.registry.catalog import get_registry, hint

CONFIG = "config.yaml"
WEIGHTS = "model.safetensors"
ONNX = "model.onnx"
#: A further graph that a folder may hold, which runs many streams in one call.
STREAMS_ONNX = "streams.onnx"
#: The format of a model folder's config.
FORMAT = 1


def locate_model(model: str | Path) -> Path:
    """The folder, or the lone `.onnx` file, of a bundled name, a path, an experiment or `hf://owner/repo[@revision]`.

    A bundled name wins over a folder of that name; write `./denoise` for the folder.
    """
    registry = get_registry()
    if isinstance(model, str) and model.lower() in registry.names("bundled"):
        path = registry.load("bundled", model)
        if not _is_model_folder(path):
            raise ConfigError(f"the bundled model {model} is missing from {path}: install its package again")
        return path
    if isinstance(model, str) and model.startswith("hf://"):
        path = _download(model.removeprefix("hf://"))
    else:
        path = Path(model).expanduser()
    if path.is_file() and path.suffix.lower() == ".onnx":
        return path
    for folder in (path, path / "model"):
        if _is_model_folder(folder):
            return folder
    if path.exists():
        raise ConfigError(f"{model} is not a model: a model is a folder with {CONFIG} and {WEIGHTS}, or an .onnx file")
    raise ConfigError(f"{model} is neither a path nor a bundled model. {hint(model, registry.names('bundled'))}")


def read_folder_config(folder: Path) -> dict[str, Any]:
    """A model folder's config, if this enhkit reads its format."""
    stored = read_config(folder / CONFIG)
    version = stored.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise ConfigError(f"{folder} has format {version}, and this enhkit reads up to {FORMAT}: upgrade enhkit")
    return stored


def absent_plugins(stored: Mapping[str, Any]) -> str:
    """A sentence for each plugin that a model folder's config lists and that is not installed."""
    return "".join(
        f" The model was saved with {name} {version}, which is not installed: pip install it."
        for name, version in (stored.get("plugins") or {}).items()
        if name != FRAMEWORK and not any(distributions(name=name))
    )


def _is_model_folder(folder: Path) -> bool:
    """A config with weights, or one that names an engine, which has files of its own."""
    return (folder / CONFIG).is_file() and ((folder / WEIGHTS).is_file() or _names_engine(folder))


def _names_engine(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and "engine" in read_config(folder / CONFIG)


def _download(address: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ModuleNotFoundError as error:  # The runtime leaves it out.
        raise MissingPackageError(f"hf://{address} needs the hub's client: pip install huggingface_hub") from error

    repository, _, revision = address.partition("@")
    download = partial(snapshot_download, repository, revision=revision or None)
    try:
        folder = Path(download(allow_patterns=[CONFIG, WEIGHTS, ONNX, STREAMS_ONNX]))
        return Path(download()) if _names_engine(folder) else folder
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it uses.
        raise ConfigError(f"cannot get hf://{address}: {error}") from error
