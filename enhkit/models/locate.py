"""From what a user calls a model to where it is. No torch here."""

from pathlib import Path

from enhkit.errors import ConfigError
from enhkit.registry.catalog import get_registry, hint

CONFIG, WEIGHTS, ONNX = "config.yaml", "model.safetensors", "model.onnx"


def locate_model(model: str | Path) -> Path:
    """The folder, or the lone `.onnx` file, of a bundled name, a path, an experiment or `hf://owner/repo[@revision]`.

    A bundled name wins over a folder of that name; write `./denoise` for the folder.
    """
    registry = get_registry()
    if isinstance(model, str) and model.lower() in registry.names("bundled"):
        path = registry.load("bundled", model)
        if not (path / WEIGHTS).is_file():
            raise ConfigError(f"the bundled model {model} is missing from {path}: install its package again")
        return path
    path = _download(model[5:]) if isinstance(model, str) and model.startswith("hf://") else Path(model).expanduser()
    if path.is_file() and path.suffix.lower() == ".onnx":
        return path
    for folder in (path, path / "model"):
        if (folder / CONFIG).is_file() and (folder / WEIGHTS).is_file():
            return folder
    if path.exists():
        raise ConfigError(f"{model} is not a model: a model is a folder with {CONFIG} and {WEIGHTS}, or an .onnx file")
    raise ConfigError(f"{model} is neither a path nor a bundled model. {hint(model, registry.names('bundled'))}")


def _download(address: str) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = address.partition("@")
    try:
        return Path(snapshot_download(repository, revision=revision or None, allow_patterns=[CONFIG, WEIGHTS, ONNX]))
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it uses.
        raise ConfigError(f"cannot get hf://{address}: {error}") from error
