import numpy as np
import pytest
import torch
from scipy import special, stats

from enhkit_deepxi.gains import gain
from enhkit_deepxi.tables import Gain
from enhkit_deepxi.target import MappedSnr

NAMES = ["ibm", "wf", "srwf", "mmse-stsa", "mmse-lsa"]


def in_torch(name, xi):
    return Gain(name)(torch.tensor(10 * np.log10(xi), dtype=torch.float32)).numpy()


def textbook(name, xi):
    """Ephraim and Malah's formulas as they are printed, which overflow for a large ξ."""
    a, gamma = xi / (1 + xi), 1 + xi
    nu = a * gamma
    bessel = (1 + nu) * special.i0(nu / 2) + nu * special.i1(nu / 2)
    return {
        "ibm": (xi > 1) * 1.0,
        "wf": a,
        "srwf": np.sqrt(a),
        "mmse-stsa": np.sqrt(np.pi * nu) / (2 * gamma) * np.exp(-nu / 2) * bessel,
        "mmse-lsa": a * np.exp(special.exp1(nu) / 2),
    }[name]


@pytest.mark.parametrize("form", [gain, in_torch])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mmse-lsa", [0.007493, 0.074560, 0.557967, 0.909093, 0.990099]),
        ("mmse-stsa", [0.008862, 0.088183, 0.640960, 0.932128, 0.992577]),
    ],
)
def test_known_values(form, name, expected):
    np.testing.assert_allclose(form(name, np.array([1e-4, 1e-2, 1, 10, 100])), expected, atol=1e-6)


@pytest.mark.parametrize("form", [gain, in_torch])
@pytest.mark.parametrize("name", NAMES)
def test_textbook_formulas(form, name):
    xi = 10 ** np.random.default_rng(0).uniform(-14, 3, 5000)
    np.testing.assert_allclose(form(name, xi), textbook(name, xi), rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_the_ends_of_xi(name):
    np.testing.assert_allclose(gain(name, [0, 1e-300, 1e10, 1e300, np.inf]), [0, 0, 1, 1, 1], atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_any_logit_gives_a_finite_rising_gain(name, device):
    sizes = torch.tensor([0, 1e-3, 1, 16, 17, 18, 64, 88, 104, 1e4, 3e38, torch.inf])
    logits = torch.cat([-sizes.flip(0), sizes])[:, None].to(device).requires_grad_()
    xi_db = MappedSnr(1).to(device).to_db(logits)
    gains = Gain(name).to(device)(xi_db)
    assert (10 ** (xi_db / 10)).isfinite().all()
    assert gains.diff(dim=0).min() > -1e-6
    assert (gains[0].item(), gains[-1].item()) == pytest.approx((0, 1), abs=1e-6)
    if name != "ibm":
        assert torch.autograd.grad(gains.sum(), logits)[0].isfinite().all()


def test_logits_go_back_to_db_through_the_smaller_tail():
    logits = np.random.default_rng(0).uniform(0, 60, 2000)
    quantiles = stats.norm.isf(special.expit(-logits))
    for sign in (1, -1):
        found = MappedSnr(1).to_db(torch.tensor(sign * logits, dtype=torch.float32))
        np.testing.assert_allclose(found, -6.5 + sign * 24 * quantiles, atol=1e-4)


def test_a_nan_logit_reaches_the_trainer_as_nan():
    assert Gain("mmse-lsa")(MappedSnr(1).to_db(torch.tensor([torch.nan]))).isnan().all()
