from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from enhkit import Batch, Part
from enhkit.config import apply_overrides, read_config
from enhkit.training import Moment, Muon, Task, TrainingConfig
from enhkit.training.average import Average, borrowed
from enhkit.training.cluster import make_fabric
from enhkit.training.learner import Learner
from enhkit.training.muon import orthogonalise
from enhkit.training.optimizers import build_optimizers
from enhkit.training.progress import Progress
from enhkit.training.schedules import Cosine, Linear, Noam, Plateau, build_schedule


def test_muon_follows_torchs_own_one_matrix_at_a_time(device):
    shapes = [(32, 48), (32, 48), (48, 32), (32, 16, 3), (24, 24)]
    ours = [nn.Parameter(torch.randn(shape, device=device)) for shape in shapes]
    theirs = [nn.Parameter(parameter.detach().flatten(1).clone()) for parameter in ours]
    start = deepcopy(theirs)
    optimizers = Muon(ours, 0.1, weight_decay=0.1), torch.optim.Muon(theirs, 0.1, 0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    for mine, other, first in zip(ours, theirs, start, strict=True):  # Torch iterates in bfloat16.
        assert (mine.flatten(1) - other).norm() < 0.04 * (other - first).norm()


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e6])
def test_orthogonalising_ignores_scale_and_keeps_zero(device, scale):
    matrices = torch.randn(3, 16, 64, device=device) * scale
    matrices[0] = 0
    result = orthogonalise(matrices)
    singular = torch.linalg.svdvals(result[1:])
    assert not result[0].any() and 0.6 < singular.min() < singular.max() < 1.25


def test_muon_leaves_vectors_tables_and_thin_matrices_to_adamw():
    layers = {
        "gru": nn.GRU(16, 16),
        "conv": nn.Conv1d(8, 16, 3),
        "depthwise": nn.Conv1d(16, 16, 31, groups=16),
        "table": nn.Embedding(32, 32),
        "thin": nn.Linear(64, 2),
        "norm": nn.LayerNorm((16, 16)),
    }
    model = nn.ModuleDict(layers)
    names = {parameter: name for name, parameter in model.named_parameters()}
    muon, adamw = (
        {names[parameter] for group in optimizer.param_groups for parameter in group["params"]}
        for optimizer in build_optimizers(model, Part("muon"))
    )
    assert muon == {"gru.weight_ih_l0", "gru.weight_hh_l0", "conv.weight"}
    assert adamw == set(names.values()) - muon


@pytest.mark.parametrize(("step", "rate"), [(1, 1.747e-7), (2000, 3.494e-4), (4000, 6.988e-4), (100_000, 1.398e-4)])
def test_noam_gives_the_rates_of_the_transformer_paper(step, rate):
    """Vaswani et al. (2017), equation 3, for a size of 512 and 4000 warm-up steps."""
    assert 6.988e-4 * Noam(warmup_steps=4000)(Moment(step)) == pytest.approx(rate, rel=1e-3)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Cosine(floor=0.1), lambda optimizer: torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20, 0.1)),
        (Linear(floor=0.1), lambda optimizer: torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, 20)),
    ],
)
def test_decay_follows_torchs_schedulers(ours, theirs):
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    scheduler = theirs(optimizer)
    for step in range(21):
        assert ours(Moment(step + 1, step / 20)) == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


@pytest.mark.parametrize("seed", range(5))
def test_plateau_follows_torchs_scheduler(seed):
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.7, patience=2, threshold=0)
    progress = Progress()
    for cost in np.random.default_rng(seed).normal(np.linspace(2, 0, 40)):
        progress.add_validation({}, cost)
        scheduler.step(cost)
        ours = Plateau(factor=0.7, patience=3)(Moment(1, 0, progress.staleness))  # Torch waits one longer.
        assert ours == pytest.approx(optimizer.param_groups[0]["lr"])


def test_decay_starts_after_the_hold_and_ends_at_the_floor():
    schedule = Cosine(hold=0.5, floor=0.1)
    assert [schedule(Moment(1, spent)) for spent in (0, 0.5, 0.75, 1)] == pytest.approx([1, 1, 0.55, 0.1])


@pytest.mark.parametrize("clip_by", ["global", "tensor"])
def test_clipping_equals_torchs(toy, fitter, device, clip_by):
    settings = "trainer.clip=0.5", f"trainer.clip_by={clip_by}", f"trainer.device={device}"
    config = TrainingConfig.parse(apply_overrides(toy, settings))
    model = fitter().to(device)
    twin, batch = deepcopy(model), Batch({"x": torch.randn(2, 9), "y": torch.randn(2, 9)}).to(device)
    learner = Learner(Task(model), config, make_fabric(config.trainer)[0])
    assert learner.reduce_gradients(learner.backward([batch]), 0, False).gradient_norms[0] > 0.5
    twin(batch).loss.backward()
    for group in [list(twin.parameters())] if clip_by == "global" else twin.parameters():
        nn.utils.clip_grad_norm_(group, 0.5)
    assert_close([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()], rtol=1e-3, atol=1e-4)


def test_the_average_spans_a_tenth_of_the_steps_until_its_decay_is_reached():
    """The average of a weight that equals the step lags behind it by the span."""
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    average, lags = Average(model, 0.95), {}
    for step in range(1, 401):
        nn.init.constant_(model.weight, step)
        average.update(step)
        lags[step] = step - average.values["weight"].item()
    assert [lags[50], lags[100], lags[400]] == pytest.approx([5, 10, 19], rel=0.01)
    with borrowed(model, average.values):
        assert model.weight.item() == pytest.approx(381, abs=0.1)
    assert model.weight.item() == 400


def test_the_average_follows_moved_weights_and_rebound_buffers():
    """`flatten_parameters` moves an RNN's weights to new memory on CUDA."""
    model = nn.BatchNorm1d(1)
    average = Average(model, 0.5)
    model.bias.data, model.running_mean = torch.ones(1), torch.ones(1)
    average.update(100)
    assert average.values["bias"] == average.values["running_mean"] == 0.5


def test_the_optimiser_and_the_schedule_of_every_recipe_can_be_built():
    configs = [read_config(path) for path in (Path(__file__).parents[2] / "egs").glob("*/conf/**/*.yaml")]
    parsed = [TrainingConfig.parse(config) for config in configs if "data" in config]
    assert len(parsed) > 20
    for config in parsed:
        assert build_optimizers(nn.Linear(2, 2), config.optimizer)
        assert build_schedule(config.schedule)(Moment(1)) > 0
