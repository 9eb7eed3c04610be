"""What the bundled denoiser's card promises."""

import numpy as np
import pytest

import enhkit
from enhkit.audio import find_audio, read_audio, resample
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


@pytest.mark.parametrize("gain", [1, 0.01, 4])
def test_noise_is_removed_at_any_level(model, speech, noisy, gain):
    estimate = model.enhance(gain * noisy, 16000) / gain
    assert snr(estimate, speech) > 4  # From 0 dB.
    assert snr(estimate, model.enhance(noisy, 16000)) > 40


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_clean_speech_comes_back(model, speech, rate):
    speech = resample(speech, 16000, rate)
    assert snr(model.enhance(speech, rate), speech) > 22


def test_a_minute_of_digital_silence_leaves_no_trace(model, speech, noisy):
    silence = np.zeros(60 * 16000, np.float32)
    estimate = model.enhance(np.concatenate([silence, noisy, silence, noisy]), 16000).reshape(2, -1)
    assert not estimate[:, 512 : len(silence) - 512].any()
    for part in estimate[:, len(silence) :]:
        assert snr(part, speech) > snr(model.enhance(noisy, 16000), speech) - 1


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
    assert pesq > 2.45 and stoi > 0.9
