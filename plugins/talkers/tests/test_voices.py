"""The voice network, its training, and the bundled `voices`."""

import json

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import find_audio, read_audio, resample
from enhkit.training import train
from enhkit_talkers import VoiceEncoder, encoder
from enhkit_talkers.speakers import Speakers

RATE = 16000


@pytest.fixture(scope="module")
def clips(sample):
    """Two clips of a man, then two of a woman."""
    folders = [sample / "speech/dev" / name for name in ("librivox", "june")]
    return [read_audio(path, RATE)[0][:, 0] for folder in folders for path in find_audio(folder)[:2]]


def test_the_bundled_graph_is_that_of_the_bundled_weights(clips):
    audio = clips[0][: 20 * encoder.STEP]
    with torch.no_grad():
        vectors = enhkit.load_model("voices").predict(enhkit.Batch({"mixture": torch.from_numpy(audio)[None]}))
    expected = vectors["vectors"].reshape(20, 2, -1).mean(1).numpy()
    np.testing.assert_allclose(VoiceEncoder().steps(audio).vectors, expected, atol=1e-3 * np.abs(expected).max())


def test_a_voice_is_nearest_to_itself(clips):
    voices = np.stack([VoiceEncoder().embed(clip, RATE) for clip in clips])
    cosines = voices @ voices.T
    assert min(cosines[0, 1], cosines[2, 3]) > cosines[:2, 2:].max() + 0.3


def test_level_rate_channels_and_chunks_do_not_change_a_voice(clips, monkeypatch):
    embed = VoiceEncoder().embed
    voice = embed(clips[0], RATE)
    assert embed(resample(clips[0], RATE, 48000)[:, None] * np.float32([0.01, -0.01]), 48000) @ voice > 0.999
    monkeypatch.setattr(encoder, "CHUNK_STEPS", 20)
    assert embed(clips[0], RATE) @ voice > 0.999


def test_labels_follow_the_sound(sample):
    data = Speakers(sample / "speech/train", sample / "noise/train", snr_db=(80, 80), reverb=0, rooms=1, eq_db=0)
    items = enhkit.Batch.collate([data.item(0, np.random.default_rng(seed)) for seed in range(60)])
    talkers = items["activity"].sum(1)
    energies = items["mixture"].reshape(*talkers.shape, -1).var(-1)
    assert set(talkers.unique().tolist()) == {0, 1, 2} and items["leads"].sum(1).max() == 1
    assert energies[talkers == 0].mean() < 0.01 * energies[talkers > 0].mean()


def test_it_learns_its_speakers(sample, tmp_path):
    data = {"name": "speakers", "speech": str(sample / "speech/train"), "noise": str(sample / "noise/train")}
    config = {
        "model": {"name": "voice-net", "hidden": 32, "dilations": [1], "wide": 32, "size": 16},
        "task": {"name": "speaker_labels", "voices": 30},
        "data": {"train": data | {"rooms": 2, "count": 32, "reverb": 0}, "batch_size": 8, "workers": 0},
        "optimizer": {"lr": 0.01},
        "trainer": {"max_steps": 40, "validate_every": 4, "average": 0},
    }
    train(config, tmp_path)
    history = json.loads((tmp_path / "history.json").read_text())
    assert history[-1]["voice_loss"] < 0.7 * history[0]["voice_loss"]
