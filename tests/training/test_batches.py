from itertools import islice

import numpy as np
import pytest

from enhkit import Dataset
from enhkit.training.batches import TrainingPlan, validation_orders
from enhkit.training.splits import Split


class Sized(Dataset):
    def __init__(self, sizes, bucketed):
        self.count, self.sizes = len(sizes), sizes if bucketed else None

    def __len__(self):
        return self.count

    def item(self, index, rng):
        return {}


@pytest.mark.parametrize("seed", range(20))
def test_an_epoch_covers_every_item_however_it_is_shared_out(seed):
    rng = np.random.default_rng(seed)
    count, ranks, accumulate = (int(value) for value in rng.integers(1, [60, 4, 4]))
    parts = ranks * accumulate
    split = Split(Sized(rng.uniform(1, 9, count), bucketed=seed % 2))
    plan = TrainingPlan(split, parts + int(rng.integers(5)), seed)
    steps = range(plan.steps_per_epoch, 2 * plan.steps_per_epoch)
    items = [item for step in steps for item in plan.order(step)]
    assert {index for index, _ in items} == set(range(count))
    assert len({key for _, key in items}) == len(items) < count + plan.batch_size
    resumed = TrainingPlan(split, plan.batch_size, seed)
    shares = [islice(resumed.orders(steps[0], parts, rank, ranks), len(steps) * accumulate) for rank in range(ranks)]
    assert sorted(item for share in shares for order in share for item in order) == sorted(items)
    assert sorted(index for order in validation_orders(split, parts) for index, _ in order) == list(range(count))


def test_bucketing_cuts_padding_and_still_mixes_the_batches():
    sizes = np.random.default_rng(0).uniform(1, 10, 640)
    plan = TrainingPlan(Split(Sized(sizes, bucketed=True)), 16, 0)
    first, second = (np.array([[i for i, _ in plan.order(at + step)] for step in range(40)]) for at in (0, 40))
    assert sizes[first].mean() / sizes[first].max(1).mean() > 0.88
    assert abs(np.corrcoef(np.arange(40), sizes[first].mean(1))[0, 1]) < 0.5
    assert len(set(map(frozenset, first)) & set(map(frozenset, second))) < 5
