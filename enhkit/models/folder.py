"""Building models from configs, and storing them as `config.yaml` and `model.safetensors`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from enhkit.config import Part, apply_overrides, to_plain, write_config
from enhkit.errors import ConfigError
from enhkit.files import atomic_path
from enhkit.interfaces import Model
from enhkit.models.locate import (
    CONFIG,
    FORMAT,
    ONNX,
    STREAMS_ONNX,
    WEIGHTS,
    absent_plugins,
    locate_model,
    read_folder_config,
)
from enhkit.registry.catalog import Entry

#: How much of torch's list of mismatched weights a message quotes.
_MAX_CAUSE_CHARACTERS = 400


def build_model(config: Mapping[str, Any] | str, path: str = "model") -> Model:
    """Build an untrained model.

    Args:
        config: The `model` section of a config. Without a `name`, it describes an `EnhancementModel`.
        path: What error messages call that section.

    Returns:
        The torch module, in training mode on the CPU.

    Raises:
        ConfigError: A name or key is unknown, a value is refused, or the parts do not fit each other.

    Examples:
        >>> build_model({"encoder": "stft", "separator": {"name": "rnn", "hidden": 64}}).causal
        True
    """
    model = _build(config, path)
    model.check_trainable()
    return model


def _build(config: Mapping[str, Any] | str, path: str = "model") -> Model:
    if isinstance(config, Mapping):
        config = {"name": "enhancement", **config}
    part = Part(config, path)
    model = part.build("model")
    model.config = part
    return model


def stored_form(model: Model, half: bool = False) -> tuple[dict[str, Any], bytes]:
    """What `save_model` writes: the contents of the config, and the bytes of the weights."""
    if not hasattr(model, "config"):
        raise ConfigError(
            f"this {type(model).__name__} has no config to store, because it was constructed directly. Build it with "
            "enhkit.build_model({...}), and copy trained weights into it with load_state_dict(model.state_dict())"
        )
    used: list[Entry] = []
    config = to_plain(model.config, used)
    plugins = {entry.distribution: entry.version for entry in used if entry.distribution}
    halved = {name for name, value in model.named_parameters() if half and value.ndim > 1}
    weights = {}
    for name, value in model.state_dict().items():
        dtype = torch.float16 if name in halved else value.dtype
        weights[name] = value.detach().to("cpu", dtype, copy=True).contiguous()
    return {"format": FORMAT, "plugins": plugins, "model": config}, safetensors.torch.save(weights)


def save_model(model: Model, folder: str | Path, half: bool = False) -> None:
    """Write a model folder: `config.yaml` and `model.safetensors`.

    A model that is already there is replaced, and the ONNX graphs that were exported from it are removed.

    Args:
        model: A model from `build_model` or `load_model`.
        folder: Where to write it.
        half: Store the weight matrices in 16 bits, which halves the file. They load as 32 bits.

    Raises:
        ConfigError: The model was constructed directly, and so has no config.

    Examples:
        >>> import tempfile
        >>> model = build_model({"rate": 8000, "separator": {"name": "rnn", "hidden": 8}})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save_model(model, folder)
        ...     load_model(folder).rate
        8000
    """
    folder = Path(folder)
    config, weights = stored_form(model, half)
    with atomic_path(folder / WEIGHTS) as partial:
        partial.write_bytes(weights)
        for graph in (ONNX, STREAMS_ONNX):
            (folder / graph).unlink(missing_ok=True)  # It holds the weights that are being replaced.
    write_config(config, folder / CONFIG)


def load_model(model: str | Path, overrides: Iterable[str] = ()) -> Model:
    """Load a model as a torch module, to train it further or to use it on tensors. For audio, use `enhkit.load`.

    Args:
        model: A bundled model's name, a model folder, an experiment, or `hf://owner/repo[@revision]`.
        overrides: Changes to its config, such as `separator.gain=wf`.

    Returns:
        The module, in evaluation mode on the CPU.

    Raises:
        ConfigError: There is no such model, it has no torch weights, they do not fit, or a plugin is missing.
    """
    folder = locate_model(model)
    if folder.is_file():
        raise ConfigError(f"{model} is an exported graph; this needs the model folder that it was exported from")
    stored = read_folder_config(folder)
    if "engine" in stored and not ("model" in stored and (folder / WEIGHTS).is_file()):
        engine = Part(stored["engine"], "engine").name
        raise ConfigError(f"{model} runs on the engine {engine} alone; this needs a model with torch weights")
    if stored.get("format") != FORMAT or not isinstance(stored.get("model"), dict):
        raise ConfigError(f"{folder / CONFIG} is not an enhkit model's config: it needs 'format: {FORMAT}' and 'model'")
    config = apply_overrides(stored["model"], [override.removeprefix("model.") for override in overrides])
    try:
        with torch.random.fork_rng([]):  # Initial weights are about to be replaced; leave the caller's seed alone.
            module = _build(config)
    except ConfigError as error:
        raise ConfigError(f"{model}: {error}{absent_plugins(stored)}") from error
    try:
        module.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (RuntimeError, safetensors.SafetensorError) as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE_CHARACTERS]
        raise ConfigError(f"{folder / WEIGHTS} is damaged or does not fit the config: {cause}") from error
    return module.eval()
