import numpy as np
import pytest

from enhkit.audio import find_audio, read_audio
from enhkit.inference import downmix_blocks
from enhkit.spatial import downmix

RATE = 16000


@pytest.fixture(scope="module")
def talkers(sample):
    folders = [sample / "speech/dev" / name for name in ("librivox", "june")]
    return [read_audio(find_audio(folder)[0], RATE)[0][: 4 * RATE, 0] for folder in folders]


def late(signal, lag):
    return np.pad(signal, (lag, 0))[: len(signal)]


@pytest.mark.parametrize("lags", [(0, 0), (0, 320), (320, 0), (0, 5), (790, 0, 100)])
@pytest.mark.parametrize("sign", [1, -1])
def test_copies_that_are_late_or_inverted_give_the_one_channel(talkers, lags, sign):
    channels = [late(talkers[0], lag) * sign**index for index, lag in enumerate(lags)]
    np.testing.assert_allclose(downmix(np.stack(channels, 1), RATE), talkers[0], atol=1e-6)


def test_the_louder_channel_sets_neither_timing_nor_polarity(talkers):
    mixed = downmix(np.stack([talkers[0], -3 * late(talkers[0], 320)], 1), RATE)
    np.testing.assert_allclose(mixed[:-320], 2 * talkers[0][:-320], atol=1e-6)


def test_a_copy_is_found_under_noise_and_hum(talkers):
    speech = talkers[0]
    noises = speech.std() * np.random.default_rng(0).standard_normal((2, len(speech)))
    hum = 5 * speech.std() * np.sin(2 * np.pi * 50 * np.arange(len(speech)) / RATE)
    mixed = downmix((np.stack([speech, -late(speech, 320)]) + noises + hum).T, RATE)
    assert mixed @ speech / (speech @ speech) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("pans", [[[1, 0], [0, 1]], [[1, 0.3], [0.2, 1]], [[1, 0], [0, 0]], [[0, 0], [0, 0]]])
def test_ordinary_stereo_is_the_plain_mean(talkers, pans):
    stereo = np.stack(talkers, 1) @ np.float32(pans)
    np.testing.assert_allclose(downmix(stereo, RATE), stereo.mean(1), atol=1e-7)


@pytest.mark.parametrize("size", [0, 1, 2, 50])
def test_any_length(size):
    mixed = downmix(np.random.default_rng(size).standard_normal((size, 3)), RATE)
    assert mixed.shape == (size,) and np.isfinite(mixed).all()


def test_blocks_of_a_long_recording(talkers):
    speech = np.resize(talkers[0], 25 * RATE)
    blocks = np.array_split(np.stack([speech, -late(speech, 320)], 1), 37)
    np.testing.assert_allclose(np.concatenate(list(downmix_blocks(blocks, RATE))), speech, atol=1e-6)
