"""`frame_pit` against a search through both orders of every frame."""

import math

import pytest
import torch

from enhkit_talkers.frame_pit import FramePit


def frames(seed, steps=9):
    return torch.randn(3, 2, steps, 5, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("seed", range(5))
def test_it_is_the_error_of_each_frames_better_order(seed):
    references, estimates = frames(seed), frames(seed + 100)
    errors = torch.stack([(order - references).abs().square().sum((1, 3)) for order in (estimates, estimates.flip(1))])
    expected = 10 * (errors.amin(0).sum(1) / references.abs().square().sum((1, 2, 3)) + 0.01).log10()
    torch.testing.assert_close(FramePit(max_db=20)(estimates, references), expected[:, None].expand(-1, 2))


def test_voices_cost_little_when_they_follow_their_talkers_through_the_swaps():
    references = frames(0)
    swapped = (torch.arange(9) % 3 == 0)[:, None]
    voices = torch.tensor([1.0, -1.0])[:, None, None].expand(3, 2, 9, 1)
    estimates = torch.where(swapped, references.flip(1), references)

    def cost(voices):
        return FramePit(voice_weight=1)(estimates, references, voices=voices) + 30

    assert cost(torch.where(swapped, voices.flip(1), voices)).abs().max() < 1e-3
    assert cost(voices).min() > 3
    torch.testing.assert_close(cost(0 * voices), torch.full((3, 2), math.log(2)))


def test_voices_of_long_items_are_scored_on_the_same_scale():
    references = frames(0, 2000)
    loss = FramePit(voice_weight=1)(references, references, voices=torch.zeros(3, 2, 2000, 10))
    torch.testing.assert_close(loss, torch.full((3, 2), math.log(2) - 30))


def test_padding_is_ignored_and_silence_has_finite_gradients():
    references = frames(1)
    references[2] = 0
    estimates, voices = frames(2).requires_grad_(), (frames(3).real / 3).requires_grad_()
    loss = FramePit()(estimates, references, torch.tensor([4, 9, 9]), voices)
    torch.testing.assert_close(
        loss[:1], FramePit()(estimates[:1, :, :4], references[:1, :, :4], None, voices[:1, :, :4])
    )
    loss.sum().backward()
    for gradient in (estimates.grad, voices.grad):
        assert gradient.isfinite().all() and not gradient[0, :, 4:].any()


@pytest.mark.parametrize(("estimate_gain", "reference_gain"), [(1, 0), (0, 1), (0, 0), (1, 1)])
def test_silent_and_perfect_frames_stay_finite(estimate_gain, reference_gain, device):
    estimates = (frames(0).to(device) * estimate_gain).requires_grad_()
    loss = FramePit()(estimates, frames(0).to(device) * reference_gain)
    loss.sum().backward()
    assert loss.shape == (3, 2) and loss.isfinite().all() and estimates.grad.isfinite().all()


def test_three_sources_are_refused():
    three = torch.zeros(1, 3, 4, 5, dtype=torch.complex64)
    with pytest.raises(ValueError, match="two sources"):
        FramePit()(three, three)
