import numpy as np
import pytest
from scipy import signal

from enhkit.audio import resample
from enhkit.inference.filters import Fir, at_model_rate

RATES = [2000, 8000, 11025, 16001, 22050, 44100, 44101, 48000, 96000, 767_999]


@pytest.mark.parametrize("seed", range(20))
def test_a_filter_in_uneven_blocks_equals_scipys(seed, noise):
    generator = np.random.default_rng(seed)
    up, down = generator.integers(1, 9, 2)
    kernel = noise(generator.integers(8, 200))
    lead, x = down * generator.integers(len(kernel) // down), noise(2, 900)
    fir = Fir(kernel, up, down, lead)
    joined = np.concatenate([fir.push(block) for block in np.split(x, np.sort(generator.integers(900, size=40)), 1)], 1)
    assert joined.shape[1] == np.ceil((900 * up - lead) / down)
    expected = signal.upfirdn(kernel, x, up, down)[:, lead // down :]
    np.testing.assert_allclose(joined, expected[:, : joined.shape[1]], atol=1e-6)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("causal", [True, False])
def test_a_plain_gain_reaches_every_frequency_and_every_sample(model_of, noise, snr, rate, causal):
    model = model_of(lambda mixture: 0.5 * mixture, causal)
    for size in (1, 2, rate // 5 + 1):
        x = noise(size)
        assert snr(model.enhance(x, rate), 0.5 * x) > 90


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_the_model_hears_what_soxr_would_give_it(model_of, noise, snr, rate):
    heard = []
    x = resample(noise(6000) * np.hanning(6000), 6000, rate)
    model_of(lambda mixture: heard.append(mixture[0]) or mixture).enhance(x, rate)
    assert snr(np.concatenate(heard)[:16000], resample(x, rate, 16000)) > 60


def band_gain(y, x, low, high):
    (frequencies, before), (_, after) = signal.welch(x, 48000, nperseg=1024), signal.welch(y, 48000, nperseg=1024)
    band = (frequencies >= low) & (frequencies <= high)
    return 10 * np.log10(after[band] / before[band])


@pytest.mark.parametrize("bottom, top", [(1, 0.1), (0.1, 1)])
def test_the_high_band_follows_the_top_band_without_a_hole(model_of, noise, bottom, top):
    def tilt(mixture):
        gains = np.where(np.fft.rfftfreq(mixture.shape[1], 1 / 16000) < 2500, bottom, top)
        return np.fft.irfft(np.fft.rfft(mixture) * gains, mixture.shape[1])

    x = noise(48000)
    y = model_of(tilt, causal=False).enhance(x, 48000)
    np.testing.assert_allclose(band_gain(y, x, 3000, 24000), 20 * np.log10(top), atol=0.5)
    np.testing.assert_allclose(band_gain(y, x, 100, 2000), 20 * np.log10(bottom), atol=0.5)


def test_the_high_band_follows_in_time(model_of, noise, snr):
    x = noise(48000)
    y = model_of(lambda mixture: mixture * (np.arange(mixture.shape[1]) // 4000 % 2), causal=False).enhance(x, 48000)
    assert np.abs(y[24500:35900]).max() < 1e-6
    assert snr(y[12500:23900], x[12500:23900]) > 60


def test_with_an_empty_top_band_the_high_band_follows_the_rest(model_of, noise):
    time = np.arange(48000) / 48000
    x = (0.3 * np.sin(2 * np.pi * 300 * time) + 0.01 * np.sin(2 * np.pi * 12000 * time)) * np.hanning(48000)
    y = model_of(lambda mixture: 0.5 * mixture + 1e-5 * noise(*mixture.shape)).enhance(x, 48000)
    np.testing.assert_allclose(band_gain(y, x, 11990, 12010), -6.02, atol=0.1)


def test_a_multichannel_model_gets_every_channel_and_keeps_its_references_high_band(model_of, noise, snr):
    x = noise(9000, 3)
    model = model_of(lambda mixture: mixture[2], multichannel=True, ref_channel=2)
    assert snr(model.enhance(x, 44100), x[:, 2]) > 90
    with pytest.raises(ValueError, match="reference is channel 2"):
        model.enhance(x[:, :2], 44100)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 44101])
def test_at_model_rate_gives_what_a_network_hears(model_of, noise, rate):
    heard, x = [], noise(rate // 4 + 1)
    model_of(lambda mixture: heard.append(mixture[0]) or mixture).enhance(x, rate)
    result = np.concatenate(list(at_model_rate(np.array_split(x, 7), rate, 16000)))
    assert abs(len(result) - len(x) * 16000 / rate) < 1
    np.testing.assert_allclose(result, np.concatenate(heard)[: len(result)], atol=1e-6)
