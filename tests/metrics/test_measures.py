import numpy as np
import pytest
import scipy.linalg
import scipy.stats

from enhkit.audio import resample
from enhkit.metrics import Trial, count_word_errors, load_metric, score_arrays, transcribe, word_error_rate
from enhkit.metrics.scores import Mean
from enhkit.metrics.waveforms import join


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


@pytest.mark.parametrize("word, pause, seconds", [(0.5, 0.5, 70), (0.3, 0.3, 39), (0.2, 0.21, 25)])
def test_pesq_is_never_given_more_utterances_than_it_has_room_for(speech, monkeypatch, word, pause, seconds):
    pesq = pytest.importorskip("pesq")
    period = np.pad(resample(speech[0][4000:], 16000, 8000)[: round(8000 * word)], (0, round(8000 * pause)))
    reference, sizes, run = np.resize(period, 8000 * seconds), [], pesq.pesq
    monkeypatch.setattr(pesq, "pesq", lambda rate, clean, *rest: sizes.append(len(clean)) or run(rate, clean, *rest))
    assert measure("pesq_nb", reference, reference, 8000) > 4.5
    assert sum(sizes) == len(reference) and max(sizes) < 49 * len(period)


def test_pesq_takes_ordinary_speech_of_25_seconds_whole(speech, add_noise):
    pesq = pytest.importorskip("pesq")
    reference = resample(np.tile(np.concatenate(speech), 6)[:400000], 16000, 8000)
    estimate = add_noise(reference, 15)
    assert measure("pesq_nb", estimate, reference, 8000) == pytest.approx(pesq.pesq(8000, reference, estimate, "nb"))


def test_a_silent_part_of_an_estimate_gets_the_worst_pesq(speech, monkeypatch):
    pytest.importorskip("pesq")
    monkeypatch.setattr("enhkit.metrics.perceptual.PESQ_PART_SECONDS", 2)
    estimate = np.concatenate([speech[0], 0 * speech[0]])
    assert measure("pesq_wb", estimate, np.tile(speech[0], 2)) == pytest.approx((4.64 + 1) / 2, abs=0.01)


def test_stoi_in_parts_is_close_to_the_whole_and_ignores_pauses(speech, add_noise, monkeypatch):
    reference = np.tile(np.concatenate(speech), 3)
    estimate = np.concatenate([add_noise(part, 10 * n) for n, part in enumerate(np.split(reference, 3))])
    pause = 1e-4 * np.random.default_rng(0).standard_normal((2, 72000), np.float32)
    estimate, reference = np.concatenate([[estimate, reference], pause], 1)
    whole = measure("stoi", estimate, reference)
    monkeypatch.setattr("enhkit.metrics.perceptual.STOI_PART_SECONDS", 5)
    assert measure("stoi", estimate, reference) == pytest.approx(whole, abs=0.01)


def test_ratios_of_a_waveform_in_a_file_equal_their_references(add_noise, speech, monkeypatch):
    import torch

    from enhkit.losses import si_snr

    fast_bss_eval = pytest.importorskip("fast_bss_eval")
    monkeypatch.setattr("enhkit.metrics.waveforms.MAX_SAMPLES_IN_MEMORY", 1000)
    reference = np.tile(np.concatenate(speech), 9)  # More than one block.
    estimate = add_noise(np.convolve(reference, [1, 0, 0.4], "same").astype(np.float32), 12)
    stored = [join(np.array_split(waveform, 5)) for waveform in (estimate, reference)]
    tensors = [torch.from_numpy(waveform).double()[None] for waveform in (estimate, reference)]
    assert measure("si_snr", *stored) == pytest.approx(float(si_snr(*tensors)), abs=1e-3)
    assert measure("sdr", *stored) == pytest.approx(float(fast_bss_eval.sdr(*tensors[::-1])), abs=1e-3)
    np.testing.assert_array_equal(stored[0], estimate)


def test_arrays_are_ordered_and_a_failure_is_the_worst(speech, add_noise):
    references = np.stack(speech[:2])
    estimates = np.stack([add_noise(speech[1], 10), add_noise(speech[0], 20)])
    assert score_arrays(["si_snr"], estimates, references, 16000) == pytest.approx({"si_snr": 15}, abs=0.1)
    assert score_arrays(["si_snr", "stoi"], np.nan * speech[0], speech[0], 16000) == {"si_snr": -80, "stoi": 0}
    assert list(score_arrays(["si_snr", "stoi"], speech[0][:900], speech[0][:900], 16000)) == ["si_snr"]


def test_a_long_recording_is_transcribed_in_parts_cut_at_pauses(monkeypatch):
    audio = np.random.default_rng(0).standard_normal(200 * 16000, np.float32)
    audio[95 * 16000 : 95 * 16000 + 3200] = 0
    monkeypatch.setattr("enhkit.metrics.words._transcribe_part", lambda part, model: f"{len(part) / 16000:g}")
    assert transcribe(audio, 16000) == "95.1 104.9"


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
        ("DON'T STOP NOW", " Don’t stop, now!", (0, 4)),
        ("TWENTY FIVE DOLLARS", "$25", (0, 1)),
        ("MISTER GREY'S COLOUR", "Mr. Grey's color", (0, 4)),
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
