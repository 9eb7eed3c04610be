"""The parts of `pitch-grid` that need no training."""

import pytest
import torch
import torch.nn.functional as F

import enhkit
from enhkit.export import export_onnx
from enhkit_talkers.harmonics import Combs, harmonic_numbers
from enhkit_talkers.tracking import agree, follow

SMALL = {"name": "pitch-grid", "size": 4, "pitch_size": 4, "frame_size": 8, "hidden": 4, "blocks": 1, "pitches": 8}


@pytest.mark.parametrize("pitch", [90, 131, 220, 300])
def test_an_untrained_comb_peaks_at_the_pitch(pitch):
    torch.manual_seed(0)
    time = torch.arange(800) / 16000
    tone = torch.sin(2 * torch.pi * pitch * torch.arange(1, 12)[:, None] * time).sum(0)
    spectrum = torch.fft.rfft(tone * torch.hann_window(800)).abs()[:64]
    numbers = harmonic_numbers(torch.fft.rfftfreq(800, 1 / 16000)[:64], 96)
    salience = Combs(64, numbers)(spectrum.expand(64, 1, 64)).mean(0)[0]
    assert 20 / numbers[salience.argmax(), 1] == pytest.approx(pitch, rel=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_following_undoes_swaps_of_a_slowly_changing_contrast(seed):
    torch.manual_seed(seed)
    swaps = torch.randn(2, 40, 1).sign()
    signs, likeness = follow(swaps * (torch.randn(2, 1, 30) + 0.1 * torch.randn(2, 40, 30).cumsum(1)))
    assert torch.equal(signs, swaps * swaps[:, :1])
    assert likeness[:, 1:].min() > 0.9


@pytest.mark.parametrize("talkers", [1, 2])
@pytest.mark.parametrize("seed", range(5))
def test_frames_are_ordered_by_voice_even_if_nobody_overlaps(seed, talkers):
    torch.manual_seed(seed)
    who = torch.randint(talkers, (120,))
    embeddings = F.normalize(torch.eye(8)[who] + 0.1 * torch.randn(120, 8), dim=1)
    stream = torch.randint(2, (120,))
    voices = F.one_hot(stream).T[None, :, :, None] * embeddings
    output = (agree(voices, torch.full((1, 120, 1), 1 / 120))[0, :, 0] < 0) ^ stream.bool()
    assert torch.equal(output ^ output[0], (who ^ who[0]).bool())


def test_its_own_loss_reaches_every_weight():
    torch.manual_seed(0)
    model = enhkit.build_model({"separator": SMALL, "num_sources": 2})
    references = torch.randn(2, 2, 6000) / 10
    model(enhkit.Batch({"mixture": references.sum(1), "references": references})).loss.backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in model.parameters())


def test_it_exports(tmp_path):
    torch.manual_seed(0)
    export_onnx(enhkit.build_model({"separator": SMALL, "num_sources": 2}).eval(), tmp_path / "model.onnx")
    assert enhkit.load(tmp_path / "model.onnx").separate(torch.randn(5000).numpy() / 10, 16000).shape == (2, 5000)


@pytest.mark.parametrize("weight", [0, 10])
def test_a_loss_list_that_names_frame_pit_trains_the_voices(weight):
    term = {"output": "unordered", "target": "sources", "criterion": {"name": "frame_pit", "voice_weight": weight}}
    model = enhkit.build_model({"separator": SMALL, "num_sources": 2, "loss": [term]})
    references = torch.randn(2, 2, 6000) / 10
    extras = model.analyse(references.sum(1)).extras
    assert extras["unordered"].shape == extras["mask"].shape and extras["voices"].shape[-1] == 32
    model(enhkit.Batch({"mixture": references.sum(1), "references": references})).loss.backward()
    assert model.separator.tracker.embed.weight.grad.any() == (weight > 0)
