import numpy as np
import pytest
import scipy.linalg
import torch

from enhkit import spatial

BINS, MICS, REF = 5, 4, 2


def normal(*shape):
    return torch.randn(*shape, dtype=torch.complex128)


def outer(vectors):
    return vectors[..., None] * vectors[..., None, :].conj()


def response(weights, steering):
    return (weights.conj() * steering).sum(-1)


def output_power(weights, matrices):
    return torch.einsum("fc,fcd,fd->f", weights.conj(), matrices, weights).real


@pytest.fixture
def steering():
    return normal(BINS, MICS)


@pytest.fixture
def noise():
    return spatial.covariance(normal(MICS, 12, BINS))


def test_covariance_is_the_weighted_mean_of_outer_products():
    frames, mask = normal(2, MICS, 7, BINS), torch.rand(2, 7, BINS)
    expected = np.einsum("btf,bctf,bdtf->bfcd", mask, frames, frames.numpy().conj()) / 7
    np.testing.assert_allclose(spatial.covariance(frames, mask), expected, atol=1e-12)


def test_relative_transfer_function_sees_through_noise_in_the_speech_covariance(steering, noise):
    found = spatial.relative_transfer_function(outer(steering) + 3 * noise, noise, REF)
    torch.testing.assert_close(found, steering / steering[:, REF, None], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("level", [1e-12, 1, 1e12])
def test_the_distortionless_beamformers_agree_with_the_closed_form(steering, noise, level):
    relative, speech, noise = steering / steering[:, REF, None], level * outer(steering), level * noise
    least = 1 / response(relative, torch.linalg.solve(noise, relative)).real
    for weights in (
        spatial.mvdr_souden(speech, noise, REF),
        spatial.mvdr(relative, noise),
        spatial.mpdr(relative, speech + noise),
    ):
        torch.testing.assert_close(response(weights, steering), steering[:, REF])
        torch.testing.assert_close(output_power(weights, noise) / level, least / level)


def test_mvdr_is_delay_and_sum_in_white_noise_and_nulls_an_interferer():
    steering, other = torch.exp(1j * torch.randn(2, BINS, MICS, dtype=torch.float64) * 3)
    torch.testing.assert_close(spatial.mvdr(steering, torch.eye(MICS)), steering / MICS)
    assert response(spatial.mvdr(steering, outer(other)), other).abs().max() < 1e-5


@pytest.mark.parametrize("noise_weight", [1, 4])
def test_wiener_is_mvdr_and_a_one_channel_wiener_gain(steering, noise, noise_weight):
    distortionless = spatial.mvdr_souden(outer(steering), noise, REF)
    snr = steering[:, REF].abs() ** 2 / output_power(distortionless, noise)
    found = spatial.multichannel_wiener(outer(steering), noise, REF, noise_weight)
    torch.testing.assert_close(found, distortionless * (snr / (snr + noise_weight))[:, None], atol=1e-5, rtol=0)


def test_gev_reaches_the_largest_eigenvalue(noise):
    speech = spatial.covariance(normal(MICS, 6, BINS))
    weights = spatial.gev(speech, noise)
    largest = [scipy.linalg.eigvalsh(a, b)[-1] for a, b in zip(speech.numpy(), noise.numpy(), strict=True)]
    np.testing.assert_allclose(output_power(weights, speech) / output_power(weights, noise), largest, rtol=1e-8)


def test_blind_normalisation_keeps_the_mean_power_and_the_reference_phase(steering, noise):
    expected = steering.abs().square().mean(-1).sqrt() * steering[:, REF].sgn()
    torch.testing.assert_close(response(spatial.gev(outer(steering), noise, REF), steering), expected)


def test_wpd_is_distortionless_and_removes_an_echo_that_mvdr_cannot(steering):
    speech_power = torch.rand(2000, BINS) ** 4 + 1e-3
    dry = steering.T[:, None] * normal(2000, BINS) * speech_power.sqrt()
    frames = dry + 0.5 * torch.nn.functional.pad(dry, (0, 0, 3, -3))
    weights = spatial.wpd(frames, outer(steering), speech_power, taps=10, delay=3, ref_channel=REF)
    torch.testing.assert_close(response(weights[:, :MICS], steering), steering[:, REF])
    estimate = spatial.apply_beamformer(weights, spatial.with_past(frames, 10, 3))
    assert (estimate - dry[REF]).norm() < 0.2 * (frames[REF] - dry[REF]).norm()


@pytest.mark.parametrize("method", ["mvdr_souden", "multichannel_wiener", "gev", "relative_transfer_function"])
def test_gradients_match_finite_differences(method):
    def weights(frames, mask):
        return getattr(spatial, method)(spatial.covariance(frames, mask), spatial.covariance(frames, 1 - mask))

    inputs = normal(3, 6, 1).requires_grad_(), torch.rand(6, 1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(weights, inputs, atol=1e-4, fast_mode=True)
