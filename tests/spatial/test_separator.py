from typing import get_args

import pytest
import torch

import enhkit
from enhkit import Batch, ConfigError
from enhkit.losses import si_snr
from enhkit.separators.beamformer import Method
from enhkit.testing import check_separator

SMALL = {"name": "beamformer", "hidden": 8, "layers": 1, "taps": 2}
ENCODER = {"name": "stft", "window": 32, "hop": 16}


def build(options=None, **config):
    return enhkit.build_model({"encoder": ENCODER, "separator": SMALL | (options or {})} | config)


@pytest.mark.parametrize("options", [{}, {"method": "wpd", "wpe": True, "num_noises": 1, "post_mask": 0.5}])
def test_it_keeps_the_rules(options):
    check_separator(SMALL | options, num_sources=2, encoder=ENCODER, skip=["onnx"])


@pytest.mark.parametrize("method", get_args(Method))
def test_ideal_masks_separate_two_talkers(method):
    model, turns = build({"method": method}, num_sources=2, ref_channel=1), torch.arange(8000) // 500 % 3
    images = (torch.randn(2, 8000) * torch.stack([turns != 0, turns != 1]))[:, None] * torch.randn(2, 3, 1)
    mixture = images.sum(0)[None] + 1e-3 * torch.randn(1, 3, 8000)
    powers = model.encoder(images[None, :, 1]).abs() ** 2
    frames = model.separator.beamform(model.encoder(mixture), powers / (powers.sum(1, keepdim=True) + 1e-9))
    gained = si_snr(model.decoder(frames)[0, :, :8000], images[:, 1]) - si_snr(mixture[0, 1], images[:, 1])
    assert gained.mean() > 10


@pytest.mark.parametrize("mics", [1, 2, 5])
def test_any_number_and_order_of_microphones(mics):
    model, mixture, order = build({"wpe": True}), torch.randn(1, mics, 2000), torch.arange(mics).roll(1)
    moved = build({"wpe": True}, ref_channel=int(order.argmin()))
    moved.load_state_dict(model.state_dict())
    torch.testing.assert_close(moved.separate(mixture[:, order]), model.separate(mixture), atol=1e-4, rtol=0)


@pytest.mark.parametrize("wpe", [False, True])
@pytest.mark.parametrize("method", get_args(Method))
def test_degenerate_channels_give_finite_output_and_gradients(method, wpe, device):
    model = build({"method": method, "wpe": wpe}).to(device)
    for size in (1, 400):  # Two frames for four microphones, and enough.
        one, many = torch.randn(1, size), torch.randn(4, size)
        gains = [[0, 0, 0, 0], [0, 1, 1, 1], [1, 1, 0, 1], [1, 1e6, 1, 1], [1e9] * 4, [1e-9] * 4]
        mixture = torch.stack([one.expand(4, -1), *(many * torch.tensor(gain)[:, None] for gain in gains)])
        batch = Batch({"mixture": mixture.requires_grad_(), "references": torch.randn(7, 1, size)}).to(device)
        model(batch).loss.backward()
        assert model.separate(batch["mixture"]).isfinite().all() and mixture.grad.isfinite().all()
        assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("loss", [{}, {"loss_type": "mask_mse", "mask_type": "PSM^2"}])
@pytest.mark.parametrize("num_dereverb", [1, 2])
def test_every_mask_learns_from_its_labels_or_from_the_signal(loss, num_dereverb):
    options = {"wpe": True, "num_noises": 1, "num_dereverb": num_dereverb, "activation": "tanh"}
    model, images, noises = build(options, num_sources=2, **loss), torch.randn(2, 2, 3, 800), torch.randn(2, 1, 3, 800)
    fields = {"references": images, "noises": noises, "dereverberated": images[:, :num_dereverb] / 2}
    model(Batch({"mixture": images.sum(1) + noises[:, 0]} | fields)).loss.backward()
    assert set(model.fields) == {"mixture", *(fields if loss else ["references"])}
    assert all(head.linear.weight.grad.any() for head in model.separator.heads.values())


def test_wrong_configs():
    with pytest.raises(ConfigError, match="stft encoder"):
        build(encoder="conv")
    with pytest.raises(ConfigError, match="needs wpe"):
        build({"num_dereverb": 1})
    with pytest.raises(ConfigError, match="ref_channel is 3"):
        build(ref_channel=3).separate(torch.randn(1, 2, 100))
