"""A run's training and validation items."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enhkit.config import Part, convert, to_plain
from enhkit.errors import ConfigError
from enhkit.interfaces import Dataset
from enhkit.training.blend import Blend, Concatenation, collate
from enhkit.training.config import DataConfig
from enhkit.training.task import Task

#: Without `data.valid`, this share of the training recordings is held out, up to a limit.
HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 200


@dataclass
class Split:
    """Some or all items of a dataset. `note` tells the user how they were chosen, if the config did not say."""

    dataset: Dataset
    chosen: np.ndarray | None = None
    note: str = ""

    def __len__(self) -> int:
        return len(self.dataset if self.chosen is None else self.chosen)

    @cached_property
    def indices(self) -> np.ndarray:
        return np.arange(len(self)) if self.chosen is None else self.chosen

    @cached_property
    def sizes(self) -> np.ndarray | None:
        return None if self.dataset.sizes is None else np.asarray(self.dataset.sizes, float)[self.indices]


def _build(part: Part, task: Task, training: bool) -> Dataset:
    given = {"rate": task.model.rate, "model": task.model, "needed": task.fields, "input_kinds": task.input_kinds}
    dataset: Dataset = part.build("dataset", training=training, **given)
    if not len(dataset):
        raise ConfigError(f"{part.path} has no items")
    missing = [f"no {name} ({advice})" for name, advice in task.fields.items() if name not in dataset.fields]
    if missing:
        raise ConfigError(f"{part.path} lacks what the model trains on: {'; '.join(missing)}")
    return dataset


def _weighted(section: Part | list[Part]) -> dict[Part, float]:
    """The datasets to train on, with their weights. In a list, the key `weight` is not the dataset's own."""
    if isinstance(section, Part):
        return {section: 1.0}
    weights = {}
    for part in section:
        part.kept = ("weight",)
        weight = convert(part.options.setdefault("weight", 1.0), float, f"{part.path}.weight")
        if not 0 <= weight < math.inf:
            raise ConfigError(f"{part.path}.weight must be 0 or more, not {weight:g}")
        if weight:
            weights[part] = weight
    if not weights:
        raise ConfigError("data.train: at least one dataset needs a weight above 0")
    return weights


def _ids(dataset: Dataset) -> list[str]:
    return [dataset.item_id(index) for index in range(len(dataset))]


def _held_out(ids: list[str]) -> list[str]:
    """Chosen by a hash of the id, so that the choice depends on no seed and changes little when files are added."""
    distinct = sorted(set(ids), key=lambda name: (zlib.crc32(name.encode(errors="replace")), name))
    count = max(1, round(HELD_OUT_SHARE * len(distinct)))
    return distinct[: min(count, MAX_HELD_OUT)]


def _taken_from_training(part: Part, task: Task) -> Split:
    """Recordings held out of a training dataset, or fixed draws of it if it is endless."""
    twin = Part(to_plain(part), part.path)
    twin.kept = part.kept
    dataset = _build(twin, task, training=False)
    if dataset.endless:
        note = "validating on fixed draws from the training material, which flatters the model"
        return Split(dataset, np.arange(min(len(dataset), MAX_HELD_OUT)), note)
    ids = _ids(dataset)
    if len(set(ids)) == 1:
        return Split(dataset, note="validating on the one training recording, which flatters the model")
    held = _held_out(ids)
    note = f"holding {len(held)} of the {len(set(ids))} training recordings out for validation"
    return Split(dataset, np.flatnonzero(np.isin(ids, held)), note)


def _without(dataset: Dataset, valid: Split) -> Split:
    """A training dataset less the recordings that `valid` holds out of it."""
    if dataset.endless or valid.chosen is None:
        return Split(dataset)
    held = [valid.dataset.item_id(index) for index in valid.chosen.tolist()]
    return Split(dataset, np.flatnonzero(~np.isin(_ids(dataset), held)))


def _validation_splits(config: DataConfig, task: Task) -> list[Split]:
    if config.valid is None:
        return [_taken_from_training(part, task) for part in _weighted(config.train)]
    parts = config.valid if isinstance(config.valid, list) else [config.valid]
    return [Split(_build(part, task, training=False)) for part in parts]


def _common_fields(splits: list[Split], task: Task) -> frozenset[str]:
    """The fields that all the datasets have in one shape, by a trial on an item of each."""
    trial = Concatenation([split.dataset for split in splits], [split.indices[:1] for split in splits], task.fields)
    items = [trial.item(index, np.random.default_rng(0)) for index in range(len(trial))]
    return frozenset(trial.finish(collate(items, _ids(trial), trial)))


def _concatenated(splits: list[Split], task: Task) -> Split:
    if len(splits) == 1:
        return splits[0]
    dataset = Concatenation([split.dataset for split in splits], [split.indices for split in splits], task.fields)
    dataset.fields = _common_fields(splits, task)
    return Split(dataset, note="; ".join(dict.fromkeys(split.note for split in splits if split.note)))


def validation_split(config: DataConfig, task: Task) -> Split:
    """`data.valid`, or without it, items of `data.train`."""
    return _concatenated(_validation_splits(config, task), task)


def build_splits(config: DataConfig, task: Task, seed: int) -> tuple[Split, Split]:
    """The training items and the validation items."""
    weights = _weighted(config.train)
    datasets = [_build(part, task, training=True) for part in weights]
    valid = _validation_splits(config, task)
    if config.valid is None:
        training = [_without(dataset, held) for dataset, held in zip(datasets, valid, strict=True)]
    else:
        training = [Split(dataset) for dataset in datasets]
    if len(training) > 1:
        chosen = [split.indices for split in training]
        blend = Blend(datasets, chosen, task.fields, list(weights.values()), config.batch_size, seed)
        blend.fields = _common_fields(training, task)
        training = [Split(blend)]
    return training[0], _concatenated(valid, task)
