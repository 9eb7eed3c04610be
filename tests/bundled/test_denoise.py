"""The bundled denoiser's scores. Level, silence and clean speech are in tests/inference/test_denoiser.py."""

import numpy as np
import pytest

import enhkit
from enhkit.audio import find_audio, read_audio
from enhkit.metrics import Trial, load_metric


def snr(estimate, reference):
    return 10 * np.log10(np.square(reference).sum() / np.square(estimate - reference).sum())


@pytest.fixture(scope="module")
def model():
    return enhkit.load("denoise")


@pytest.fixture
def speech(sample):
    """A voice that the model was not trained on."""
    return np.concatenate([read_audio(path, 16000)[0][:, 0] for path in find_audio(sample / "speech/dev/librivox")])


@pytest.fixture
def noisy(speech, sample):
    noise = np.resize(read_audio(sample / "noise/dev/loop_3d_printer.opus", 16000)[0][:, 0], len(speech))
    return speech + noise * speech.std() / noise.std()


def test_noise_as_loud_as_the_speech_is_lowered(model, speech, noisy):
    assert snr(model.enhance(noisy, 16000), speech) > 4


def test_latency_is_32_ms(model):
    assert model.stream(16000).latency <= 512


def test_scores_on_the_voicebank_subset(model, corpus):
    pytest.importorskip("pesq")
    scores = []
    for path in find_audio(corpus / "voicebank/noisy"):
        noisy, clean = (read_audio(corpus / "voicebank" / kind / path.name)[0][:, 0] for kind in ("noisy", "clean"))
        trial = Trial(model.enhance(noisy, 16000), clean, 16000)
        scores.append([load_metric(name).function(trial) for name in ("pesq_wb", "stoi")])
    pesq, stoi = np.mean(scores, 0)
    assert pesq > 2.7 and stoi > 0.907
