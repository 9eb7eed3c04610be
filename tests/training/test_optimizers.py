from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from enhkit import Batch
from enhkit.config import apply_overrides
from enhkit.training import Muon, TrainingConfig
from enhkit.training.average import Average
from enhkit.training.cluster import make_fabric
from enhkit.training.config import OptimizerConfig, ScheduleConfig
from enhkit.training.learner import Learner
from enhkit.training.muon import orthogonalise
from enhkit.training.optimizers import build_optimizers, lr_factor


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
        for optimizer in build_optimizers(model, OptimizerConfig("muon"))
    )
    assert muon == {"gru.weight_ih_l0", "gru.weight_hh_l0", "conv.weight"}
    assert adamw == set(names.values()) - muon


@pytest.mark.parametrize("step", [1, 100, 4000, 4001, 50_000])
def test_noam_is_tacotrons_schedule(step):
    assert lr_factor(ScheduleConfig("noam", 4000), step, 0, 0) == pytest.approx(min(step / 4000, (4000 / step) ** 0.5))


def test_decay_starts_after_the_hold_and_ends_at_the_floor():
    config = ScheduleConfig("cosine", hold=0.5, floor=0.1)
    assert [lr_factor(config, 1, spent, 0) for spent in (0, 0.5, 0.75, 1)] == pytest.approx([1, 1, 0.55, 0.1])


@pytest.mark.parametrize("clip_by", ["global", "tensor"])
def test_clipping_equals_torchs(toy, fitter, device, clip_by):
    settings = "trainer.clip=0.5", f"trainer.clip_by={clip_by}", f"trainer.device={device}"
    config = TrainingConfig.parse(apply_overrides(toy, settings))
    model = fitter().to(device)
    twin, batch = deepcopy(model), Batch({"x": torch.randn(2, 9), "y": torch.randn(2, 9)}).to(device)
    learner = Learner(model, config, make_fabric(config.trainer)[0])
    assert learner.settle(learner.backward([batch]), 0, False).gradient_norm > 0.5
    twin(batch).loss.backward()
    for group in [list(twin.parameters())] if clip_by == "global" else twin.parameters():
        nn.utils.clip_grad_norm_(group, 0.5)
    assert_close([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()], rtol=1e-3, atol=1e-4)


def test_the_average_warms_up_and_is_taken_out_again():
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    average, expected = Average(model, 0.5), 0.0
    for step in range(1, 15):
        nn.init.constant_(model.weight, step)
        average.update(step)
        decay = min(0.5, step / (step + 9))
        expected = decay * expected + (1 - decay) * step
    with average.applied():
        assert model.weight.item() == pytest.approx(expected) and not model.training
    assert model.weight.item() == 14 and model.training


def test_the_average_follows_moved_weights_and_rebound_buffers():
    """`flatten_parameters` moves an RNN's weights to new memory on CUDA."""
    model = nn.BatchNorm1d(1)
    average = Average(model, 0.5)
    model.bias.data, model.running_mean = torch.ones(1), torch.ones(1)
    average.update(100)
    assert average.values["bias"] == average.values["running_mean"] == 0.5
