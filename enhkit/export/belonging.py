"""Which model folder a graph belongs to. A folder's `model.onnx` is run only if its digest is that folder's."""

from pathlib import Path

import torch

from enhkit.config import to_plain
from enhkit.errors import ConfigError
from enhkit.interfaces import Model
from enhkit.models.digest import folder_digest, model_digest
from enhkit.models.folder import load_model, stored_form
from enhkit.models.locate import ONNX, STREAMS_ONNX, WEIGHTS

NO_DIGEST = "none"


def runs_for_folder(path: Path) -> bool:
    """Whether a graph at `path` is one that a model folder runs in place of its weights."""
    return path.name in (ONNX, STREAMS_ONNX) and (path.parent / WEIGHTS).exists()


def graph_digest(model: Model, path: Path, source: Path | None) -> str:
    """The digest for the graph of `model`, on the CPU, that is to be written to `path`.

    It is that of the folder which `path` lies in, or else of the `source` that the model was loaded from, if that
    holds this very model. Otherwise it is that of the folder which `save_model` would write.
    """
    if runs_for_folder(path):
        if not _holds(path.parent, model):
            raise ConfigError(
                f"{path} would be run in place of that folder's model, and differs from it; use another name"
            )
        return folder_digest(path.parent)
    if source is not None and _holds(source, model):
        return folder_digest(source)
    return model_digest(*stored_form(model)) if hasattr(model, "config") else NO_DIGEST


def _holds(folder: Path, model: Model) -> bool:
    """Whether the folder has this model's config and weights; the weights may have been stored in 16 bits."""
    stored = load_model(folder.absolute())
    if not hasattr(model, "config") or to_plain(stored.config) != to_plain(model.config):
        return False
    stored_weights = stored.state_dict()
    weights = model.state_dict()
    if stored_weights.keys() != weights.keys():
        return False
    return all(_is_stored_as(value, stored_weights[name]) for name, value in weights.items())


def _is_stored_as(value: torch.Tensor, stored: torch.Tensor) -> bool:
    return torch.equal(stored, value) or torch.equal(stored, value.half().to(value.dtype))
