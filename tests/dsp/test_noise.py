import numpy as np
import pytest
import torch
from scipy import stats

from enhkit.dsp import seeded_noise


@pytest.mark.parametrize("seed", [(0, 0), (0, 1), (-7, 2**70)])
def test_it_is_white_and_gaussian(seed):
    noise = seeded_noise(torch.empty(1, 2, 300, 257), seed)[0].numpy()
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    correlations = np.fft.ifftn(np.abs(np.fft.fftn(noise)) ** 2).real.ravel() / noise.size
    assert np.abs(correlations[1:]).max() < 6 / np.sqrt(noise.size)


def test_seeds_are_unrelated_and_complex_noise_has_torchs_variance():
    like = torch.empty(1, 200, 257, dtype=torch.complex64)
    first, second = seeded_noise(like, (0, 0)), seeded_noise(like, (1, 0))
    assert (first * second.conj()).mean().abs() < 0.02
    assert abs(first.abs().square().mean() - torch.randn_like(like).abs().square().mean()) < 0.03
