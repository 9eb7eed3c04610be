import math

import numpy as np
import pytest
import torch

from enhkit import Criterion, Part
from enhkit.audio import find_audio, read_audio
from enhkit.losses import Loudness, SiSnr, si_snr
from enhkit.registry import get_registry

NAMES = [entry.record.name for entry in get_registry().entries("criterion") if entry.plugin == "enhkit"]


def build(name, **options):
    return Part({"name": name, **options}).build("criterion", rate=16000)


def signals(criterion, sources=2):
    return torch.rand(2, sources, 40, 9) if criterion.domain == "frames" else torch.randn(2, sources, 4000)


@pytest.mark.parametrize(
    ("name", "options", "estimate", "reference", "expected"),
    [
        ("mse", {}, [1 + 2j, 0], [1, 2], 4),
        ("l1", {}, [3 + 4j, 0], [0, 1], 3),
        ("log_mse", {}, [10, 10], [0, 0], 20),
        ("log_mse", {}, [1, 1], [1, 1], -80),
        ("bce", {}, [0, math.log(3)], [1, 0.5], (math.log(2) - math.log(0.75 * 0.25) / 2) / 2),
        ("snr", {}, [3, 4.5], [3, 4], -20),
        ("thresholded_snr", {"max_db": 20}, [3, 4.5], [3, 4], -10 * math.log10(50)),
        ("si_snr", {}, [13, 9, 11, 7], [1, -1, 1, -1], -10 * math.log10(4)),
        ("compressed", {"exponent": 0.5, "phase_weight": 0.25}, [-9], [4], 0.75 * 1 + 0.25 * 25),
        ("compressed", {"exponent": 0.5, "phase_weight": 0, "removal_weight": 3}, [1, 9], [4, 4], (3 + 1) / 2),
    ],
)
def test_values_worked_out_on_paper(name, options, estimate, reference, expected):
    estimate, reference = (torch.tensor([[x]]) * 1.0 for x in (estimate, reference))
    assert build(name, **options)(estimate, reference).item() == pytest.approx(expected, rel=1e-4)


def test_multi_resolution_stft_of_a_doubled_signal():
    reference = torch.randn(1, 1, 4000)
    assert build("multi_resolution_stft")(2 * reference, reference).item() == pytest.approx(1 + math.log(2), rel=1e-3)


def test_si_snr_equals_torchmetrics():
    from torchmetrics.functional.audio import scale_invariant_signal_noise_ratio

    reference = torch.randn(3, 2, 999) + 1
    estimate = -0.3 * reference + torch.randn(3, 2, 999) * torch.tensor([0.01, 1, 3])[:, None, None]
    torch.testing.assert_close(
        si_snr(estimate, reference), scale_invariant_signal_noise_ratio(estimate, reference), atol=1e-3, rtol=1e-3
    )


def test_loudness_follows_pesq(sample):
    pesq = pytest.importorskip("pesq").pesq
    speech = np.concatenate([read_audio(path, 16000)[0][:, 0] for path in find_audio(sample / "speech/dev")])[:80000]
    rng = np.random.default_rng(0)
    for snr in (10, 20, 30, 40):
        noisy = speech + rng.standard_normal(len(speech), np.float32) * speech.std() * 10 ** (-snr / 20)
        disturbance = 4.5 - (3.8224 - math.log(4 / (pesq(16000, speech, noisy, "wb") - 0.999) - 1)) / 1.3669  # P.862.2
        ours = Loudness()(torch.tensor(noisy)[None, None], torch.tensor(speech)[None, None])
        assert ours.item() == pytest.approx(disturbance, abs=0.3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("estimate_gain", "reference_gain"), [(1, 0), (0, 1), (0, 0), (1, 1)])
def test_silent_and_perfect_signals_stay_finite(name, estimate_gain, reference_gain, device):
    criterion = build(name).to(device)
    signal = signals(criterion).to(device)
    estimate = (signal * estimate_gain).requires_grad_()
    loss = criterion(estimate, signal * reference_gain)
    loss.sum().backward()
    assert loss.shape == (2, 2) and loss.isfinite().all() and estimate.grad.isfinite().all()


@pytest.mark.parametrize("name", NAMES)
def test_padding_changes_nothing(name):
    criterion = build(name)
    estimate, reference = signals(criterion), signals(criterion)
    full = estimate.shape[2]
    short = full // 3
    alone = criterion(estimate[:1, :, :short], reference[:1, :, :short])
    estimate[0, :, short:] = reference[0, :, short:] = torch.nan
    torch.testing.assert_close(criterion(estimate, reference, torch.tensor([short, full]))[:1], alone)


@pytest.mark.parametrize("name", NAMES)
def test_pairwise_holds_each_pair(name):
    criterion = build(name)
    estimate, reference = signals(criterion, 3), signals(criterion, 3)
    reference[1, 2] = 0
    for matrix in criterion.pairwise(estimate, reference), Criterion.pairwise(criterion, estimate, reference):
        for order in [0, 1, 2], [2, 0, 1], [1, 2, 0]:
            expected = criterion(estimate[:, order], reference)
            torch.testing.assert_close(matrix[:, [0, 1, 2], order], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["si_snr", "snr", "thresholded_snr", "multi_resolution_stft", "loudness"])
def test_leaking_into_a_silent_source_costs(name):
    talker = torch.randn(1, 1, 4000) * 0.05
    reference = torch.cat([talker, 0 * talker], 1)
    losses = [build(name)(torch.cat([talker, leak * talker], 1), reference)[0, 1] for leak in (0, 0.003, 0.03)]
    assert losses[0] < losses[1] < losses[2]


def test_si_snr_is_not_fooled_by_quiet_or_silent_estimates():
    reference = torch.randn(1, 2, 4000) * torch.tensor([[1.0], [0.0]])
    estimate = torch.randn(1, 2, 4000)
    torch.testing.assert_close(SiSnr()(estimate / 100, reference), SiSnr()(estimate / 2, reference), atol=0.01, rtol=0)
    assert SiSnr()(0 * estimate, reference)[0, 0] > SiSnr()(estimate, reference)[0, 0]


@pytest.mark.parametrize("name", ["si_snr", "snr"])
def test_a_leak_into_an_item_with_no_source_is_on_the_same_scale(name):
    estimate = torch.randn(1, 1, 8000) * 10 ** (-30 / 20)
    assert build(name)(estimate, 0 * estimate).item() == pytest.approx(30, abs=0.3)
