"""A run's training and validation items."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enhkit.config import Part, to_plain
from enhkit.errors import ConfigError
from enhkit.interfaces import Dataset, Model
from enhkit.training.config import DataConfig

HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 200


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


def _build(part: Part, model: Model, training: bool) -> Dataset:
    dataset: Dataset = part.build("dataset", rate=model.rate, model=model, training=training)
    if not len(dataset):
        raise ConfigError(f"{part.path} has no items")
    missing = [f"no {name} ({advice})" for name, advice in model.fields.items() if name not in dataset.fields]
    if missing:
        raise ConfigError(f"{part.path} lacks what the model trains on: {'; '.join(missing)}")
    return dataset


def _ids(dataset: Dataset) -> list[str]:
    return [dataset.item_id(index) for index in range(len(dataset))]


def _held_out(ids: list[str]) -> list[str]:
    """Chosen by a hash of the id, so that the choice depends on no seed and changes little when files are added."""
    distinct = sorted(set(ids), key=lambda name: (zlib.crc32(name.encode(errors="replace")), name))
    return distinct[: min(MAX_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(distinct))))]


def validation_split(config: DataConfig, model: Model) -> Split:
    """`data.valid`; without it, recordings held out of `data.train`, or fixed draws of it if it is endless."""
    if config.valid is not None:
        return Split(_build(config.valid, model, training=False))
    dataset = _build(Part(to_plain(config.train), config.train.path), model, training=False)
    if dataset.endless:
        note = "no data.valid: validating on fixed draws from the training material, which flatters the model"
        return Split(dataset, np.arange(min(len(dataset), MAX_HELD_OUT)), note)
    ids = _ids(dataset)
    if len(set(ids)) == 1:
        return Split(dataset, note="no data.valid: validating on the one training recording, which flatters the model")
    held = _held_out(ids)
    note = f"no data.valid: holding {len(held)} of the {len(set(ids))} training recordings out for validation"
    return Split(dataset, np.flatnonzero(np.isin(ids, held)), note)


def build_splits(config: DataConfig, model: Model) -> tuple[Split, Split]:
    dataset = _build(config.train, model, training=True)
    valid = validation_split(config, model)
    if config.valid is not None or dataset.endless or valid.chosen is None:
        return Split(dataset), valid
    held = [valid.dataset.item_id(index) for index in valid.chosen.tolist()]
    return Split(dataset, np.flatnonzero(~np.isin(_ids(dataset), held))), valid
