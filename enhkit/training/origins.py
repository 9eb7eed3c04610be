"""The trained models that a run began with, as its checkpoint describes them.

A run that has made a step does not open them again, since an upgrade or the user may have replaced them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from enhkit.training.config import TrainingConfig


def head_inits(config: TrainingConfig) -> dict[str, str]:
    """The trained model that each head names, for the heads that name one."""
    heads = config.model.get("heads") if isinstance(config.model, Mapping) else None
    if not isinstance(heads, Mapping):
        return {}
    return {name: str(head["init"]) for name, head in heads.items() if isinstance(head, Mapping) and head.get("init")}


def with_stored_heads(config: TrainingConfig, state: dict[str, Any]) -> TrainingConfig:
    """`config`, in which a head that still names the same `init` has the `model` that it had in this checkpoint.

    A checkpoint without `head_inits` is taken to have had those of `config`.
    """
    inits = head_inits(config)
    stored_inits = state.get("head_inits", inits)
    stored_heads = state["config"]["model"].get("heads") or {}
    same = [name for name, init in inits.items() if stored_inits.get(name) == init and name in stored_heads]
    if not same:
        return config
    assert isinstance(config.model, Mapping)
    heads = dict(config.model["heads"])
    for name in same:
        heads[name] = {**heads[name], "init": None, "model": stored_heads[name]["model"]}
    return replace(config, model={**config.model, "heads": heads})


def stored_init_config(config: TrainingConfig, state: dict[str, Any]) -> dict[str, Any] | None:
    """The config that the model `init` had when this checkpoint's run began, unless `config` names another.

    A checkpoint that lacks it gives the run's own model config: the same, with the run's changes laid over it.
    """
    if state["config"]["init"] != config.init:
        return None
    return state.get("init_config", state["config"]["model"])
