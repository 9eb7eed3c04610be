"""What users of the default model for files rely on, on voices that it was not trained on."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

import enhkit
from enhkit.audio import find_audio, read_audio, resample, write_audio
from enhkit.metrics import Trial, load_metric

RATE = 16000


def snr(estimate, reference):
    return 10 * np.log10(np.square(reference).sum() / np.square(estimate - reference).sum())


def loss_db(estimate, reference):
    return 10 * np.log10(np.square(reference).sum() / np.square(estimate).sum())


def hiss(size, level):
    return level * np.random.default_rng(0).standard_normal(size, np.float32)


@pytest.fixture(scope="module")
def model():
    return enhkit.load("studio")


@pytest.fixture(scope="module")
def noisy(voices, sample):
    noise = np.resize(read_audio(sample / "noise/dev/loop_3d_printer.opus", RATE)[0][:, 0], len(voices[0]))
    return voices[0] + 0.05 * noise / noise.std()


def test_it_runs_without_torch_and_is_the_default_for_files(model, noisy, cli, tmp_path):
    write_audio(tmp_path / "noisy.wav", noisy, RATE)
    assert cli("enhance", tmp_path / "noisy.wav", "-o", tmp_path / "clean.wav")[0] == 0
    assert model.backend == "onnxruntime"
    assert snr(read_audio(tmp_path / "clean.wav")[0][:, 0], model.enhance(noisy, RATE)) > 40


def test_it_leaves_less_noise_than_the_live_model(model, voices, noisy):
    assert snr(model.enhance(noisy, RATE), voices[0]) > snr(enhkit.load("denoise").enhance(noisy, RATE), voices[0])


def test_late_reverberation_is_lowered(model, voices):
    times = np.arange(RATE // 2) / RATE
    response = hiss(len(times), 0.04) * 10 ** (-3 * times / 0.6)
    response[0] = 1
    wet, early = (fftconvolve(voices[1], part)[: len(voices[1])] for part in (response, response[: RATE // 20]))
    assert snr(model.enhance(wet, RATE), early) > snr(wet, early) + 1


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_clean_speech_comes_back(model, voices, rate):
    for voice in voices:
        clean = resample(voice, RATE, rate)
        assert snr(model.enhance(clean, rate), clean) > 22


@pytest.mark.parametrize("order", [1, -1])
def test_a_talker_30_db_softer_is_kept(model, voices, order):
    loud, soft = voices[::order]
    soft = soft * 10 ** (-30 / 20)
    both = np.concatenate([loud, soft])
    estimate = model.enhance(both + hiss(len(both), 1e-4), RATE)[len(loud) :]
    assert max(map(loss_db, estimate.reshape(4, -1), soft.reshape(4, -1))) < 3


@pytest.mark.parametrize(("gain", "offset"), [(0.01, 0), (100, 0), (1, 0.1)])
def test_level_and_offset_cost_nothing(model, voices, noisy, gain, offset):
    estimate = model.enhance(gain * (noisy + offset), RATE) / gain
    assert snr(estimate, voices[0]) > snr(model.enhance(noisy, RATE), voices[0]) - 0.2


def test_silence_stays_and_the_speech_after_it_is_cleaned_as_well(model, voices, noisy):
    audio = np.concatenate([noisy, np.zeros(13 * RATE), noisy])
    first, pause, second = np.split(model.enhance(audio, RATE), [len(noisy), -len(noisy)])
    assert not pause[1024:-1024].any()
    assert snr(second, voices[0]) > snr(first, voices[0]) - 1


def test_scores_on_a_part_of_the_voicebank_subset(model, corpus):
    pytest.importorskip("pesq")
    pesq = load_metric("pesq_wb").function
    live = enhkit.load("denoise")
    gains = []
    for path in find_audio(corpus / "voicebank/noisy")[::3]:
        noisy, clean = (read_audio(corpus / "voicebank" / kind / path.name)[0][:, 0] for kind in ("noisy", "clean"))
        ours, theirs = (pesq(Trial(each.enhance(noisy, RATE), clean, RATE)) for each in (model, live))
        gains.append(ours - theirs)
    assert np.mean(gains) > 0
