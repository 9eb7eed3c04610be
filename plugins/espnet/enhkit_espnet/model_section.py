"""From an ESPnet config to enhkit's `model` section."""

from copy import deepcopy

import torch

from enhkit import ConfigError, EnhancementModel, build_model
from enhkit_espnet.catalog import ONE_SOURCE, find_kind
from enhkit_espnet.counterparts import counterpart_parts, no_counterpart
from enhkit_espnet.kept_model import kept_parts
from enhkit_espnet.loss_keys import loss_keys
from enhkit_espnet.settings import Section, Settings

_OTHER_TASKS = {
    "diffusion_model": "a diffusion model",
    "extractor": "a target speaker extraction model",
    "enh_separator": "a joint enhancement and recognition model",
    "enh": "a model from before ESPnet split it into encoder, separator and decoder",
}


def separator_name(settings: Settings) -> str:
    """ESPnet's name for the config's separator. Configs of ESPnet's other tasks are refused."""
    for key, what in _OTHER_TASKS.items():
        if settings.peek(key):
            raise ConfigError(f"this config describes {what} (it sets {key}), which cannot be imported")
    if not settings.values.keys() & {"separator", "separator_conf"}:
        raise ConfigError("this is not the config of an ESPnet enhancement model: it has no key separator")
    name = settings.take("separator", "rnn").lower()
    find_kind(name)
    return name


def build(section: Section) -> EnhancementModel:
    """Build the model without changing the section or torch's random state."""
    with torch.random.fork_rng([]):
        model = build_model(deepcopy(section))
    assert isinstance(model, EnhancementModel)
    return model


def _build_problem(section: Section) -> str | None:
    """Why the model cannot be built, or `None` if it can."""
    try:
        build(section)
    except ConfigError as error:
        return str(error).removeprefix("model: ")
    return None


def _basics(settings: Settings, name: str, rate: int) -> Section:
    """The keys `rate`, `num_sources` and `ref_channel`."""
    conf = settings.section("separator_conf")
    count = conf.take(find_kind(name).count_key, 1 if name in ONE_SOURCE else 2)
    channel = conf.peek("ref_channel", 0)
    conf.accept(ref_channel=max(channel, 0), predict_noise=False)
    return {"rate": rate, "num_sources": count, "ref_channel": max(channel, 0)}


def _with_loss(settings: Settings, section: Section) -> Section:
    return section | loss_keys(settings, lambda keys: _build_problem(section | keys))


def kept_model(settings: Settings, rate: int) -> Section:
    """The section that runs ESPnet's own separator."""
    name = separator_name(settings)
    section = _basics(settings, name, rate) | kept_parts(settings, name, rate)
    section["separator"]["conf"].pop(find_kind(name).count_key, None)
    build(section)  # So that a fault of the network is raised, and is not taken for a fault of the loss.
    return _with_loss(settings, section)


def _signed_activation(settings: Settings) -> str | None:
    """The activation that the config's mask labels need, if it is not the usual kind."""
    labels = str([settings.peek("criterions"), settings.section("model_conf").peek("mask_type")]).lower()
    if "'cirm'" in labels:
        return "complex"
    if "'psm^2'" in labels:
        return "tanh"
    return None


def translated_model(settings: Settings, rate: int) -> Section:
    """The section with enhkit's counterpart of the separator, or with ESPnet's own where there is none."""
    name = separator_name(settings)
    trial = Settings(settings.values)  # A copy, so that a failed attempt marks no key as translated.
    reason = no_counterpart(trial, name)
    if reason is None:
        reason = _build_problem(_basics(trial, name, rate) | counterpart_parts(trial, name))
    if reason:
        settings.notes.append(f"the separator is ESPnet's own {name}, so training needs ESPnet installed: {reason}")
        return kept_model(settings, rate)
    section = _basics(settings, name, rate) | counterpart_parts(settings, name)
    separator = section["separator"]
    settings.notes.append(
        f"the separator is enhkit's {separator['name']}, with the widths and depths of ESPnet's {name} "
        "but not all the same layers; --keep-separator keeps ESPnet's"
    )
    activation = _signed_activation(settings)
    if activation and separator.get("activation", activation) not in (activation, "linear"):
        changed = section | {"separator": separator | {"activation": activation}}
        if not _build_problem(changed):
            settings.notes.append(f"the mask's activation is {activation}, so that it reaches its label")
            section = changed
    return _with_loss(settings, section)
