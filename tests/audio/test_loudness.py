"""The loudness meter against the standards' own figures and FFmpeg, and levelling against both."""

import re
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
import soxr

from enhkit.audio import AudioWarning, find_audio, read_audio
from enhkit.audio.levelling import level_blocks
from enhkit.audio.loudness import LoudnessMeter, channel_weights, k_weighting, true_peaks


def tone(seconds, peak_db, rate=48000, hertz=1000):
    return 10 ** (peak_db / 20) * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def measure(samples, rate, layout=None):
    meter = LoudnessMeter(rate, channel_weights(samples.shape[1], layout))
    for block in np.array_split(samples, 7):
        meter.push(block)
    return meter.integrated()


def level(samples, rate, target, pieces=5):
    blocks = level_blocks(np.array_split(samples, pieces), rate, channel_weights(samples.shape[1]), target)
    return np.concatenate([samples[:0], *blocks])


def ebur128(samples, rate, layout):
    """FFmpeg's integrated loudness and true peak."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    line = f"ffmpeg -f f32le -ar {rate} -ch_layout {layout} -i - -af ebur128=peak=true -f null -"
    log = subprocess.run(line.split(), input=samples.astype("<f4").tobytes(), capture_output=True).stderr.decode()
    return [float(re.findall(rf"{name}: +(\S+)", log)[-1]) for name in ("I", "Peak")]


@pytest.fixture(scope="module")
def speech(sample):
    return lambda rate: read_audio(find_audio(sample / "speech/dev")[0], rate)[0][: 6 * rate]


def test_the_filters_are_those_printed_in_bs_1770():
    shelf = [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585]
    high_pass = [1, -2, 1, 1, -1.99004745483398, 0.99007225036621]
    np.testing.assert_allclose(k_weighting(48000), [shelf, high_pass], atol=1e-4)


@pytest.mark.parametrize(
    "parts",
    [[(4, -23)], [(2, -36), (24, -23), (2, -36)], [(2, -72), (2, -36), (24, -23), (2, -36), (2, -72)]],
    ids=["steady", "relative gate", "both gates"],
)
def test_tones_like_those_of_ebu_tech_3341_read_minus_23(parts):
    channel = np.concatenate([tone(seconds, peak_db) for seconds, peak_db in parts])
    assert measure(np.stack([channel, channel], 1), 48000) == pytest.approx(-23, abs=0.1)


@pytest.mark.parametrize(
    "rate, layout, names",
    [
        (8000, "mono", "FC"),
        (44100, "stereo", "FL FR"),
        (16000, "2.1", "FL FR LFE"),
        (48000, "quad", "FL FR BL BR"),
        (48000, "5.1(side)", "FL FR FC LFE SL SR"),
        (22050, "7.1", ""),
    ],
)
def test_speech_reads_as_in_ffmpeg(speech, rate, layout, names):
    gains = np.linspace(0.2, 1, len(names.split()) or 8)
    samples = speech(rate) * gains
    assert measure(samples, rate, names.split()) == pytest.approx(ebur128(samples, rate, layout)[0], abs=0.1)


def test_a_peak_between_samples_is_found():
    samples = np.sin(np.pi / 2 * np.arange(400) + np.pi / 4)[:, None]
    assert abs(samples).max() < 0.71
    assert true_peaks(samples)[50:-50].max() == pytest.approx(1, abs=0.01)


def test_gain_alone_is_used_where_it_is_enough(speech):
    samples = speech(16000)
    result = level(samples, 16000, -30)
    np.testing.assert_allclose(result, samples * result.std() / samples.std(), atol=1e-6)
    assert ebur128(result, 16000, "mono")[0] == pytest.approx(-30, abs=0.1)


@pytest.mark.parametrize("rate, target", [(8000, -14), (16000, -12), (44100, -14), (48000, -10), (16000, -8)])
def test_the_limiter_reaches_the_target_under_the_ceiling(speech, rate, target):
    samples = speech(rate) * np.float32([0.05, 0.02])
    samples[[0, rate, -1]] = [0.9, 0.36]  # Clicks.
    result = level(samples, rate, target)
    loudness, peak = ebur128(result, rate, "stereo")
    assert loudness == pytest.approx(target, abs=0.15) and peak <= -1
    np.testing.assert_allclose(result[:, 1], 0.4 * result[:, 0], atol=1e-6)
    np.testing.assert_allclose(level(samples, rate, target, pieces=1), result, atol=1e-6)


def test_the_limiter_leaves_the_rest_alone_and_does_not_distort():
    rate = 16000
    samples = tone(20, -30, rate, 100)
    samples[8 * rate : 9 * rate] *= 3
    samples = samples[:, None].astype(np.float32)
    result = level(samples, rate, -12)
    gain = result[:rate].std() / samples[:rate].std()
    for far in (slice(0, round(7.9 * rate)), slice(round(9.1 * rate), None)):
        np.testing.assert_allclose(result[far], gain * samples[far], atol=1e-5)
    limited = slice(round(8.1 * rate), round(8.9 * rate))
    lowered = result[limited].std() / samples[limited].std()
    assert lowered < 0.95 * gain
    np.testing.assert_allclose(result[limited], lowered * samples[limited], atol=1e-4)


@pytest.mark.filterwarnings("ignore::enhkit.audio.AudioWarning")
@pytest.mark.parametrize("seed", range(12))
def test_any_signal_keeps_its_shape_and_never_clips(seed):
    rng = np.random.default_rng(seed)
    rate = int(rng.choice([2000, 11025, 48000, 96000]))
    shape = (int(10 ** rng.uniform(0, 4.7)), rng.integers(1, 4))
    samples = (10 ** rng.uniform(-3, 1) * rng.standard_t(3, shape)).astype(np.float32)
    result = level(samples, rate, rng.uniform(-20, -5))
    assert result.shape == shape
    assert abs(result).max() < 10 ** (-1 / 20) and abs(soxr.resample(result, 1, 8)).max() < 1


def test_less_than_a_gating_block_is_levelled_by_its_power():
    result = level(tone(0.15, -40)[:, None], 48000, -23)
    assert 20 * np.log10(abs(result).max()) == pytest.approx(-20, abs=0.1)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(30000), tone(1, -80)], ids=["empty", "zeros", "hum"])
def test_silence_is_left_as_it_is(samples):
    samples = samples[:, None].astype(np.float32)
    with pytest.warns(AudioWarning, match="left as it is"):
        np.testing.assert_array_equal(level(samples, 48000, -16), samples)


def test_a_target_out_of_reach_is_reported():
    samples = np.zeros((32000, 1), np.float32)
    samples[::4000] = 0.5
    with pytest.warns(AudioWarning, match=r"reached -\d\d.\d LUFS, not -10"):
        assert abs(level(samples, 16000, -10)).max() < 0.9


def test_memory_does_not_grow_with_length(speech):
    samples = speech(8000)

    def peak_bytes(repeats):
        tracemalloc.start()
        for _ in level_blocks((samples.copy() for _ in range(repeats)), 8000, channel_weights(1), -15):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(60) < peak_bytes(15) + 5 * samples.nbytes
