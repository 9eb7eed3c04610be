from collections import Counter

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from enhkit import ConfigError, Dataset
from enhkit.training import validate
from enhkit.training.blend import Blend, collate


class Constant(Dataset):
    """Items that `finish` fills with the dataset's own value."""

    fields = frozenset({"x"})

    def __init__(self, value, count):
        self.value, self.count = value, count

    def __len__(self):
        return self.count

    def item(self, index, rng):
        return {f"raw{self.value}": np.ones(self.value + index, "f4")}

    def finish(self, batch):
        name = f"raw{self.value}"
        return batch.with_field("x", self.value * batch[name], batch.lengths(name))


@pytest.mark.parametrize("seed", range(10))
def test_weights_set_the_shares_and_each_dataset_is_used_up_before_it_repeats(seed):
    rng = np.random.default_rng(seed)
    weights, counts = rng.uniform(0.1, 1, 3), rng.integers(1, 30, 3)
    datasets = [Constant(1, count) for count in counts]
    blend = Blend(datasets, [np.arange(count) for count in counts], ["x"], weights.tolist(), 8, seed)
    drawn = Counter(blend.locate(index) for index in range(400))
    for owner, count in enumerate(counts):
        uses = [drawn[owner, index] for index in range(count)]
        assert abs(sum(uses) - 400 * weights[owner] / weights.sum()) < 2
        assert max(uses) - min(uses) <= 1


def test_each_item_is_finished_by_its_own_dataset_and_keeps_its_id_and_length():
    blend = Blend([Constant(2, 3), Constant(7, 3)], [np.arange(3)] * 2, ["x"], [1, 1], 6, 0)
    items = [blend.item(index, None) for index in range(6)]
    batch = blend.finish(collate(items, [blend.item_id(index) for index in range(6)], blend))
    for name, row, length in zip(batch.ids, batch["x"], batch.lengths("x"), strict=True):
        value = 2 if "dataset 0" in name else 7
        assert length == value + int(name[0]) and row.sum() == value * length
    assert {blend.locate(index)[0] for index in range(0, 60, 2)} == {0, 1}


@pytest.fixture
def listed(sample, tmp_path):
    mixing = f"speech: {sample}/speech/dev, noise: {sample}/noise/dev, seconds: 0.2, count: 3"
    return f"data.train=[{{name: folders, path: {tmp_path}/train, weight: 3}}, {{name: mixing, {mixing}}}]"


def test_folders_and_mixing_train_together_however_the_run_is_shared_out(run_paired, listed):
    settings = listed, "data.valid=null", "schedule=constant"
    whole = run_paired("whole", *settings)
    assert "4 validation items" in whole.log and "holding 1 of the 11" in whole.log
    assert [part["weight"] for part in whole.checkpoint["config"]["data"]["train"]] == [3, 1]
    assert validate(whole.config, whole.folder)["loss"] == pytest.approx(whole.progress["best"], rel=1e-5)
    run_paired("broken", *settings, "trainer.max_steps=3")
    assert_close(run_paired("broken", *settings, "data.workers=1").last, whole.last, rtol=0, atol=0)
    assert_close(run_paired("parts", *settings, "trainer.accumulate=2").last, whole.last)


def test_held_out_items_are_not_trained_on(run):
    done = run("a", "data.valid=null", "data.train=[{name: lines, count: 20}, {name: lines, count: 5}]")
    trained = {name for kind, ids in done.calls if kind == "train" for name in ids}
    held = done.calls[-1][1]
    assert len(held) == 2 and len(trained) == 23 and not trained & set(held)


def test_a_dataset_of_weight_zero_is_left_out(run):
    alone = run("a", "data.train=[lines, {name: lines, slope: -9, weight: 0}]")
    assert all(torch.equal(alone.last[name], value) for name, value in run("b").last.items())


def test_datasets_that_do_not_fit_together_are_refused_before_step_1(run_paired, listed, tmp_path):
    with pytest.raises(ConfigError, match="must agree in their numbers of sources"):
        run_paired("a", listed, "data.train.1.talkers=2", "data.train.1.weight=0.001")
    assert not (tmp_path / "a").exists()
