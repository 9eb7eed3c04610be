import numpy as np
import pytest
import scipy.linalg
import scipy.stats

from enhkit.audio import resample
from enhkit.metrics import Trial, count_word_errors, load_metric, transcribe, word_error_rate
from enhkit.metrics.scores import Mean


def measure(name, estimate, reference=None, rate=16000):
    return load_metric(name).function(Trial(estimate, reference, rate))


@pytest.mark.parametrize("gain", [1, -3, 1e-9])
def test_si_snr_is_the_textbooks_at_any_level(speech, add_noise, gain):
    estimate, reference = add_noise(speech[0], 7), speech[0]
    correlation = np.corrcoef(estimate, reference)[0, 1]
    expected = 10 * np.log10(correlation**2 / (1 - correlation**2))
    assert measure("si_snr", gain * (estimate + 0.1), gain * reference) == pytest.approx(expected, abs=1e-3)


def test_sdr_is_the_least_squares_fit_of_512_taps(speech, add_noise):
    reference = add_noise(speech[0][4000:7000], 20, seed=1)
    estimate = add_noise(np.convolve(reference, [0.5, 0, 0.4])[:3000], 10)
    delayed = scipy.linalg.convolution_matrix(reference.astype(float), 512)
    padded = np.pad(estimate, (0, 511))
    target = delayed @ np.linalg.solve(delayed.T @ delayed, delayed.T @ padded)
    expected = 10 * np.log10(np.sum(target**2) / np.sum((padded - target) ** 2))
    assert measure("sdr", estimate, reference) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name, best", [("si_snr", 80), ("sdr", 80), ("stoi", 1), ("pesq_wb", 4.64), ("pesq_nb", 4.55)])
def test_a_perfect_estimate_gets_the_top_of_the_scale(speech, name, best):
    if name.startswith("pesq"):
        pytest.importorskip("pesq")
    assert measure(name, speech[0], speech[0]) == pytest.approx(best, abs=0.01)


def test_pesq_and_stoi_equal_their_libraries_at_any_rate(speech, add_noise):
    pesq, pystoi = pytest.importorskip("pesq"), pytest.importorskip("pystoi")
    estimate, reference = add_noise(speech[0], 20), speech[0]
    expected = {
        "pesq_wb": pesq.pesq(16000, reference, estimate),
        "estoi": pystoi.stoi(reference, estimate, 16000, True),
    }
    state = np.random.get_state()[1].copy()
    for name, value in expected.items():
        assert measure(name, estimate, reference) == pytest.approx(value, abs=1e-4)
        high = [resample(signal, 16000, 48000) for signal in (estimate, reference)]
        assert measure(name, *high, 48000) == pytest.approx(value, abs=0.06)
    assert np.array_equal(state, np.random.get_state()[1])


def test_pesq_survives_more_utterances_than_its_code_has_room_for(speech):
    pytest.importorskip("pesq")
    reference = np.tile(np.pad(resample(speech[0][4000:12000], 16000, 8000), (0, 4000)), 70)
    assert measure("pesq_nb", reference, reference, 8000) > 4.5


@pytest.mark.parametrize("size", [100, 7000])
def test_stoi_gives_no_placeholder_for_too_little_speech(speech, size):
    audio = np.pad(speech[0][5000:5100], (0, size - 100))
    with pytest.raises(ValueError, match="0.4 s of speech"):
        measure("stoi", audio, audio)


def test_dnsmos_prefers_clean_speech_and_takes_audio_beyond_full_scale(speech, add_noise):
    pytest.importorskip("enhkit.inference.runtime")
    pytest.importorskip("speechmos.dnsmos")
    audio = np.tile(np.concatenate(speech), 3)[:150000]
    assert measure("dnsmos", audio)[0] > measure("dnsmos", 50 * add_noise(audio, 0))[0] + 0.5


@pytest.mark.parametrize(
    "reference, hypothesis, expected",
    [
        ("DON'T STOP NOW", " Don’t stop, now!", (0, 3)),
        ("a b c d", "b x d e", (3, 4)),
        ("k i t t e n", "s i t t i n g", (3, 6)),
        ("a b", "", (2, 2)),
        ("", "a", (1, 0)),
    ],
)
def test_word_errors(reference, hypothesis, expected):
    assert count_word_errors(reference, hypothesis) == expected


def test_word_error_rate_pools_words():
    assert word_error_rate(["a", "b c d"], ["x", "b c d"]) == 0.25


@pytest.mark.usefixtures("corpus")  # It downloads a model, so it runs only where the outside audio does.
def test_whisper_hears_real_speech(sample):
    pytest.importorskip("transformers")
    from enhkit.audio import read_audio

    audio, rate = read_audio(sample / "speech/dev/librivox/austen-0880.flac", 22050)
    heard = transcribe(audio[:, 0], rate, "openai/whisper-tiny")
    assert word_error_rate("he was not an ill disposed young man", heard) <= 0.25


def test_the_confidence_interval_is_students():
    values = np.random.default_rng(0).normal(3, 2, 12)
    mean = Mean.of(values.tolist(), [1] * 12)
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean.value - mean.margin, mean.value + mean.margin) == pytest.approx(tuple(expected))
    assert (Mean.of([], []), Mean.of([2.0], [1])) == (Mean(None, None, 0), Mean(2.0, None, 1))
