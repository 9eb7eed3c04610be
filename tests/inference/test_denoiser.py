"""What users of the bundled denoiser rely on, on real speech."""

import numpy as np
import pytest

import enhkit
from enhkit.audio import resample


@pytest.fixture(scope="module")
def model():
    return enhkit.load("denoise")


@pytest.fixture
def noisy(voices, noise):
    return voices[0][:80000] + 0.15 * noise(80000)


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_clean_speech_comes_back(model, voices, snr, rate):
    for voice in voices:
        clean = resample(voice, 16000, rate)  # One has a DC offset at -19 dB.
        assert snr(model.enhance(clean, rate), clean) > 22


def test_hiss_is_lowered_above_the_models_band_too(model, voices, noise, snr):
    clean = resample(voices[0][:80000], 16000, 48000)
    noisy = clean + 0.3 * noise(len(clean))
    assert snr(model.enhance(noisy, 48000), clean) > snr(noisy, clean) + 8


@pytest.mark.parametrize("gain", [0.01, 100, 32768])
def test_level_changes_nothing_but_the_level(model, noisy, snr, gain):
    assert snr(model.enhance(gain * noisy, 16000) / gain, model.enhance(noisy, 16000)) > 40


def test_stereo_keeps_its_balance(model, noisy, snr):
    left, right, dead = model.enhance(noisy[:, None] * [1, 0.3, 0], 16000).T
    assert snr(right, 0.3 * left) > 40 and not dead.any()


def test_speech_after_a_long_silence_is_cleaned_as_well(model, voices, noisy, snr):
    first, pause, second = np.split(model.enhance(np.r_[noisy, np.zeros(960_000), noisy], 16000), [80000, -80000])
    assert not pause[512:-512].any()
    assert snr(second, voices[0][:80000]) > snr(first, voices[0][:80000]) - 1


def test_a_stream_does_not_drift_in_ten_minutes(model, noisy, snr):
    audio, stream = np.resize(noisy, 600 * 16000), model.stream(16000)
    joined = np.concatenate([*map(stream.push, audio.reshape(-1, 1000)), stream.flush()])
    assert snr(joined[-160_000:], model.enhance(audio, 16000)[-160_000:]) > 70
