import numpy as np
import pytest
import torch

from enhkit import spatial


def reverberant(channels=2, count=1500, bins=3):
    """Dry frames, their power, and the same with an echo that feeds back every four frames."""
    speech_power = torch.rand(count, bins) ** 4 + 1e-3
    dry = torch.randn(channels, count, bins, dtype=torch.complex128) * speech_power.sqrt()
    frames, feedback = dry.clone(), 0.8 * torch.linalg.qr(torch.randn(channels, channels, dtype=dry.dtype)).Q
    for time in range(4, count):
        frames[:, time] += feedback @ frames[:, time - 4]
    return dry, speech_power, frames


@pytest.mark.parametrize(("channels", "taps", "delay", "iterations"), [(1, 10, 3, 3), (3, 4, 2, 1), (4, 10, 3, 3)])
def test_wpe_equals_nara_wpe(channels, taps, delay, iterations):
    nara = pytest.importorskip("nara_wpe.wpe")
    frames = reverberant(channels)[2]
    expected = nara.wpe_v8(frames.permute(2, 0, 1).numpy(), taps, delay, iterations)
    found = spatial.wpe(frames, taps, delay, iterations, floor=1e-10)
    np.testing.assert_allclose(found.permute(2, 0, 1), expected, atol=1e-4)


def test_both_forms_undo_a_known_echo():
    dry, speech_power, frames = reverberant()
    mask = speech_power / frames.abs().square().mean(0)
    for estimate in (spatial.wpe(frames, 3, 3, 5), spatial.masked_wpe(frames, mask, 3, 3)):
        assert (estimate - dry).norm() < 0.05 * (frames - dry).norm()


def test_level_and_padding_change_nothing(device):
    frames = reverberant(count=100)[2].to(device)
    padded = torch.nn.functional.pad(frames, (0, 0, 0, 30))
    expected = torch.nn.functional.pad(spatial.wpe(frames, 3), (0, 0, 0, 30))
    torch.testing.assert_close(spatial.wpe(torch.stack([padded, 1e-9 * padded]), 3)[1] * 1e9, expected)


def test_a_delay_of_zero_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        spatial.wpe(torch.ones(1, 5, 1, dtype=torch.complex64), delay=0)


@pytest.mark.parametrize("gains", [[1, 1], [1, 0], [0, 0], [1, 1e12]])
@pytest.mark.parametrize("count", [1, 30])
def test_degenerate_channels_give_finite_output_and_gradients(gains, count):
    frames = (torch.randn(count, 2, dtype=torch.complex64) * torch.tensor(gains)[:, None, None]).requires_grad_()
    estimate = spatial.wpe(frames)
    estimate.abs().sum().backward()
    assert estimate.isfinite().all() and frames.grad.isfinite().all()
