import numpy as np
import pytest
import scipy.signal

from enhkit.audio import resample
from enhkit.metrics.signals import Waveform, match_sources


@pytest.fixture(scope="module")
def talk(speech):
    return np.concatenate(speech)


def late(audio, count):
    return np.pad(audio, (max(count, 0), max(-count, 0)))[max(-count, 0) :][: len(audio)]


def pair(estimate, reference, rate=16000):
    return match_sources([Waveform(estimate.astype(np.float32), rate)], [Waveform(reference, 16000)], align=True)[0]


@pytest.mark.parametrize("seed", range(8))
def test_any_delay_is_found_in_noise_at_any_gain(talk, add_noise, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([-1, 1]) * 15000 ** rng.random())
    snr = rng.uniform(0, 30)
    found = pair(late(rng.choice([-2, 1e-3]) * add_noise(talk, snr, seed), count), talk)
    assert found.delay == count / 16000 and found.match_db() == pytest.approx(snr, abs=1)


@pytest.mark.parametrize("rate, count", [(44100, 1105), (48000, -481), (8000, 160)])
def test_a_delay_is_removed_to_the_sample_at_another_rate(talk, rate, count):
    reference = resample(resample(talk, 16000, 7000), 7000, 16000)
    found = pair(late(resample(reference, 16000, rate), count), reference, rate)
    assert found.delay == count / rate and found.match_db() > 35


def test_a_sound_that_repeats_has_the_least_delay(speech, add_noise):
    words = np.tile(np.pad(speech[0][4000:8800], (0, 4800)), 20)
    assert pair(late(add_noise(words, 10), 320), words).delay == 0.02


def test_what_is_no_constant_delay_stays(talk, add_noise):
    half = np.searchsorted(np.cumsum(talk**2), np.sum(talk**2) / 2)
    cases = {
        "noise": add_noise(talk, -10),
        "other speech": talk[::-1],
        "a jump": np.concatenate([late(talk, 160)[:half], late(talk, 640)[half:]]),
        "drift": resample(talk, 16000, 16040),
        "a loud echo": talk + 1.5 * late(talk, 200),
        "a high-pass": scipy.signal.lfilter(*scipy.signal.butter(2, 100, "high", fs=16000), talk),
        "silence": 0 * talk,
    }
    assert [name for name, estimate in cases.items() if pair(estimate, talk).delay] == []
    assert pair(talk[:3], talk[5:8]).delay == pair(talk, 0 * talk).delay == 0
