"""The bundled denoiser's scores. Level, silence and clean speech are in tests/inference/test_denoiser.py."""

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


@pytest.mark.parametrize("order", [1, -1])
def test_a_talker_30_db_softer_is_kept(model, voices, order):
    loud, soft = voices[::order]
    soft = soft * 10 ** (-30 / 20)
    both = np.concatenate([loud, soft])
    hiss = 1e-4 * np.random.default_rng(0).standard_normal(len(both), np.float32)
    estimate = model.enhance(both + hiss, 16000)[len(loud) :]
    assert (20 * np.log10(soft.reshape(4, -1).std(1) / estimate.reshape(4, -1).std(1))).max() < 3


@pytest.mark.parametrize("name", ["denoise", "studio"])
@pytest.mark.parametrize("pitch", [130, 440, 800])
def test_a_held_sung_vowel_is_kept(name, pitch):
    times = np.arange(3 * 16000) / 16000
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.02 * np.sin(2 * np.pi * 5.5 * times))) / 16000
    harmonics = np.arange(1, 7000 // pitch)
    formants = sum(1 / (1 + ((harmonics * pitch - hz) / 120) ** 2) for hz in (750, 1200, 2700))
    note = np.sin(phase[:, None] * harmonics) @ ((formants + 0.05) / harmonics)
    note = np.pad(0.05 * note / note.std() * np.minimum(10 * times, 1), 8000)
    estimate = enhkit.load(name).enhance(note + 1e-4 * np.random.default_rng(0).standard_normal(len(note)), 16000)
    assert 20 * np.log10(note.std() / estimate.std()) < 6


def test_the_speech_probability_is_as_accurate_as_rnnoises(model, speech, noisy):
    rnnoise = pytest.importorskip("pyrnnoise").rnnoise
    speech, noisy = (resample(audio[:96000], 16000, 48000).reshape(-1, 480) for audio in (speech, noisy))
    loud = speech.std(1) > speech.std() / 2

    def ours(frames):
        stream = model.stream(48000)
        for frame in frames:
            stream.process(frame)
            yield stream.speech_probability

    def theirs(frames):
        state = rnnoise.create()
        return (rnnoise.process_mono_frame(state, frame.clip(-1, 1))[1] for frame in frames)

    def found_and_false_alarms(detect):
        with_speech, without = (np.fromiter(detect(frames), float) > 0.5 for frames in (noisy, noisy - speech))
        return with_speech[loud].mean(), without.mean()

    (found, false_alarms), (their_found, their_false_alarms) = map(found_and_false_alarms, (ours, theirs))
    assert found > 0.9 and found - false_alarms >= their_found - their_false_alarms
