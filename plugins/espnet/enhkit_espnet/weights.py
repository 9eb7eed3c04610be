"""Reading ESPnet's weights, and putting them into the model that `kept_model` describes."""

import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from enhkit import EnhancementModel, InputError
from enhkit_espnet.networks import WithFrontEnd, WithMaskModule

_SHOWN_PROBLEMS = 3
#: ESPnet's names for the filters of a `conv` encoder and decoder, and enhkit's.
_FILTERS = {"encoder.conv1d.weight": "encoder.filters.weight", "decoder.convtrans1d.weight": "decoder.filters.weight"}


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a `.pth` file. One that holds other objects is refused: reading those would run code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            weights = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a file of tensors alone, so it is not read. Give a file such as valid.loss.best.pth; "
            "checkpoint.pth also holds the trainer's objects"
        ) from error
    except Exception as error:  # A damaged archive fails in many ways.
        raise InputError(f"{path} is damaged, or is not a file of torch weights") from error
    for key in ("model", "module", "state_dict"):  # Checkpoints of ESPnet's trainer, DeepSpeed and Lightning.
        if isinstance(weights, Mapping) and isinstance(weights.get(key), Mapping):
            weights = weights[key]
    if not isinstance(weights, Mapping) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise InputError(f"{path} does not hold a model's weights by name")
    for name, value in weights.items():
        if not value.isfinite().all():
            raise InputError(f"{path}: {name!r} holds NaN or infinite values; the training run diverged")
    return {str(name).removeprefix("module."): value for name, value in weights.items()}


def predates_tcn_prelu(weights: Mapping[str, Tensor]) -> bool:
    """Older releases of ESPnet had no activation before the TCN's mask layer."""
    return "separator.tcn.network.3.weight" in weights and "separator.tcn.network.4.weight" not in weights


def _espnet_view(model: EnhancementModel) -> dict[str, Tensor]:
    """The model's own tensors, under ESPnet's names and in ESPnet's shapes. Writing to them changes the model."""
    network: Any = model.separator.network
    parts: dict[str, Any] = {}
    if isinstance(network, WithFrontEnd):
        parts |= {"encoder": network.encoder, "decoder": network.decoder}
        network = network.separator
    if isinstance(network, WithMaskModule):
        parts["mask_module"] = network.mask_module
        network = network.separator
    view = dict(torch.nn.ModuleDict(parts | {"separator": network}).state_dict())
    own = model.state_dict()
    for theirs, ours in _FILTERS.items():
        if ours in own:
            filters = own[ours].T if theirs.startswith("decoder") else own[ours]
            view[theirs] = filters[:, None]  # (filters, 1, window)
    return view


def load_weights(model: EnhancementModel, weights: Mapping[str, Tensor], path: Path) -> None:
    """Copy ESPnet's weights into the model. Unlike ESPnet, this refuses a file in which a tensor is missing."""
    view = _espnet_view(model)
    problems = [f"{name} is missing" for name in view if name not in weights]
    for name, value in weights.items():
        if name not in view:
            problems.append(f"{name!r} has no place in the model")
        elif value.shape != view[name].shape:
            problems.append(f"{name} is {tuple(value.shape)}, and the config makes it {tuple(view[name].shape)}")
    if problems:
        shown = "; ".join(problems[:_SHOWN_PROBLEMS])
        more = f"; and {len(problems) - _SHOWN_PROBLEMS} more" if len(problems) > _SHOWN_PROBLEMS else ""
        raise InputError(f"the weights in {path} do not fit the config: {shown}{more}")
    for name, value in weights.items():
        view[name].copy_(value)
