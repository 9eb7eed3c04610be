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


def build_model(config: Mapping[str, Any] | str, path: str = "model") -> Model:
    """An untrained model from the `model` section of a config. Without a `name` it is the enhancement model.

    >>> build_model({"encoder": "stft", "separator": {"name": "rnn", "hidden": 64}}).causal
    True
    """
    model = _build(config, path)
    model.check_trainable()
    return model


def _build(config: Mapping[str, Any] | str, path: str = "model") -> Model:
    part = Part({"name": "enhancement", **config} if isinstance(config, Mapping) else config, path)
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
    matrices = {name for name, value in model.named_parameters() if half and value.ndim > 1}
    weights = {
        name: value.detach().to("cpu", torch.float16 if name in matrices else None, copy=True).contiguous()
        for name, value in model.state_dict().items()
    }
    return {"format": FORMAT, "plugins": plugins, "model": config}, safetensors.torch.save(weights)


def save_model(model: Model, folder: str | Path, half: bool = False) -> None:
    """Write a model folder. `half` stores weight matrices in 16 bits, which halves it; they load as 32 bits."""
    folder = Path(folder)
    config, weights = stored_form(model, half)
    with atomic_path(folder / WEIGHTS) as partial:
        partial.write_bytes(weights)
        for graph in (ONNX, STREAMS_ONNX):
            (folder / graph).unlink(missing_ok=True)  # It holds the weights that are being replaced.
    write_config(config, folder / CONFIG)


def load_model(model: str | Path, overrides: Iterable[str] = ()) -> Model:
    """The torch module of any model, in evaluation mode on the CPU. Overrides look like `separator.gain=wf`."""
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
        cause = " ".join(str(error).split())[:400]
        raise ConfigError(f"{folder / WEIGHTS} is damaged or does not fit the config: {cause}") from error
    return module.eval()
