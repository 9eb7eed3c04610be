"""The voice network, and the bundled `voices`."""

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import find_audio, read_audio, resample
from enhkit_talkers import VoiceEncoder, encoder
from enhkit_talkers.voice_net import HOP, VoiceNet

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


@pytest.mark.parametrize("mean_reach", [0, 25])
def test_padding_and_silence_do_not_change_the_vectors(clips, mean_reach):
    model = VoiceNet(hidden=32, wide=32, mean_reach=mean_reach).eval()
    items = [{"mixture": clips[0][: frames * HOP]} for frames in (30, 100)] + [{"mixture": np.zeros(HOP, np.float32)}]
    together = model.predict(enhkit.Batch.collate(items))["vectors"]
    alone = model.predict(enhkit.Batch.collate(items[:1]))["vectors"]
    assert together.isfinite().all()
    torch.testing.assert_close(together[:1, :30], alone, atol=1e-3, rtol=0)
