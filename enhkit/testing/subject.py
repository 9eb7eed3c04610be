"""Building a model around a separator, for the checks to run on."""

from collections.abc import Mapping
from typing import Any

import torch

from enhkit.errors import ConfigError
from enhkit.export.causes import describe
from enhkit.interfaces import Model, is_runnable
from enhkit.models.folder import build_model
from enhkit.registry.catalog import register
from enhkit.testing.sensitivity import fill_zero_weights
from enhkit.testing.signals import make_signals

SeparatorSpec = str | Mapping[str, Any] | type


def build_subject(separator: SeparatorSpec, **config: Any) -> Model:
    """Build an untrained model around a separator, with seeded weights, for the checks to run on.

    Unless `config` says otherwise, it has the `stft` encoder, or `conv` if the separator refuses that;
    and two sources, or one if the separator refuses two or works only with one.

    Args:
        separator: Its name, its config section, or its class.
        **config: Other keys of a config's `model` section, such as `encoder` and `num_sources`.

    Returns:
        The model, in training mode.

    Raises:
        ConfigError: The separator cannot be built in any of those ways.
    """
    if isinstance(separator, type):
        name = f"{separator.__module__}.{separator.__qualname__}"
        register("separator", name, separator)
        separator = name
    encoders = [config["encoder"]] if "encoder" in config else ["stft", "conv"]
    source_counts = [config["num_sources"]] if "num_sources" in config else [2, 1]
    errors: list[Exception] = []
    for encoder in encoders:
        models = []
        for count in source_counts:
            try:
                model = _build({**config, "separator": separator, "encoder": encoder, "num_sources": count})
            except Exception as error:  # A constructor may refuse with an assertion too.
                errors.append(error)
                continue
            if "num_sources" in config or _runs(model):
                return model
            models.append(model)
        if models:
            return models[0]  # The checks will say what is wrong with it.
    if isinstance(errors[0], ConfigError):
        raise errors[0]
    raise ConfigError(f"the separator cannot be built: {describe(errors[0])}") from errors[0]


def _build(config: Mapping[str, Any]) -> Model:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = build_model(config)
        fill_zero_weights(model)
    return model


@torch.no_grad()
def _runs(model: Model) -> bool:
    """Whether the model gives estimates at all. It is left in training mode, as it was built."""
    try:
        with torch.random.fork_rng([]):
            model.eval()
            return is_runnable(model) and make_signals(model).separate(model).numel() > 0
    except Exception:  # The separator's own code may raise anything.
        return False
    finally:
        model.train()
