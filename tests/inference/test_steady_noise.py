import numpy as np
import pytest
from scipy import signal

import enhkit
from enhkit.audio import read_audio
from enhkit.inference.steady_noise import NoiseFloor, SteadyNoise

RATE = 48000


def band(x, low, high):
    return signal.sosfiltfilt(signal.butter(8, [low, high], "band", fs=RATE, output="sos"), x)


def decibels(x, y):
    return 10 * np.log10(np.square(x).sum() / np.square(y).sum())


@pytest.fixture(scope="module")
def speech(sample):
    """Real speech, with noise above 8 kHz that follows its own top band; and where it has sibilants and vowels."""
    x = read_audio(sample / "speech/dev/june/vm-review.flac", RATE)[0][: 6 * RATE, 0]

    def envelope(x):
        return np.sqrt(signal.fftconvolve(x**2, np.hanning(960) / 480, "same").clip(0))

    top = envelope(band(x, 5000, 7000))
    full = x + top * band(np.random.default_rng(0).standard_normal(len(x)), 7500, 16000)
    return full.astype(np.float32), top > 0.3 * top.max(), (envelope(x) > x.std()) & (top < 0.02 * top.max())


@pytest.fixture(scope="module", params=["denoise", "deepxi"])
def model(request):
    return enhkit.load(request.param)


def test_a_whine_goes_and_sibilants_stay(model, speech):
    clean, sibilants, _ = speech
    whine = (0.2 * clean.std() * np.sin(2 * np.pi * 12010 / RATE * np.arange(len(clean)))).astype(np.float32)
    result = model.enhance(clean + whine, RATE)
    assert decibels(band(result, 11960, 12060), whine) < -18
    assert decibels(band(result, 8500, 11500)[sibilants], band(clean, 8500, 11500)[sibilants]) > -1.5


def test_hiss_does_not_come_on_with_words(model, speech):
    clean, sibilants, vowels = speech
    hiss = (0.03 * clean.std() * np.random.default_rng(1).standard_normal(len(clean))).astype(np.float32)
    high = band(model.enhance(clean + hiss, RATE), 8500, 20000)
    assert decibels(high[vowels], band(hiss, 8500, 20000)[vowels]) < -18
    assert decibels(high[sibilants], band(clean, 8500, 20000)[sibilants]) > -2


def test_clean_full_band_speech_is_unchanged(speech):
    clean = speech[0]
    change = enhkit.load("denoise").enhance(clean, RATE) - clean
    assert decibels(band(change, 8500, 20000), band(clean, 8500, 20000)) < -20


def test_the_floor_of_white_noise_is_its_power():
    x = np.random.default_rng(0).standard_normal(10 * RATE)
    power = np.abs(signal.stft(x, window="cosine", nperseg=768)[2].T[:, None, 1:-1]) ** 2
    floor = NoiseFloor(125).push(power.astype(np.float32))
    assert floor[250:-2].mean() / power.mean() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("seed", range(5))
def test_blocks_do_not_change_the_noise_that_is_found(seed):
    generator = np.random.default_rng(seed)
    hop = int(generator.integers(8, 400))
    x = (generator.standard_normal((2, 2 * RATE)) * np.repeat(generator.random(20), RATE // 10)).astype(np.float32)
    finder = SteadyNoise(RATE, hop, 6000, 2)
    parts = [finder.push(block) for block in np.split(x, np.sort(generator.integers(2 * RATE, size=60)), 1)]
    whole = SteadyNoise(RATE, hop, 6000, 2).push(x)
    assert x.shape[1] - 2 * hop < whole.shape[1] and whole.any()
    np.testing.assert_allclose(np.concatenate(parts, 1), whole, atol=1e-4)
