"""Clipped peaks are restored, and nothing else is touched."""

import numpy as np
import pytest

import enhkit
from enhkit.audio import find_audio, read_audio
from enhkit.inference.declipping import Declipped


class Passing:
    def put(self, block, last=False):
        self.block = block

    def take(self):
        return self.block


def repaired(rows, rate, channels=1, cuts=()):
    stage = Declipped(Passing(), rate, channels)
    blocks = np.split(np.atleast_2d(rows).astype(np.float32), cuts, -1)
    pieces = []
    for block in blocks:
        stage.put(block, last=block is blocks[-1])
        pieces.append(stage.take())
    return np.concatenate(pieces, -1)


def snr(estimate, reference):
    return 10 * np.log10(np.square(reference).sum() / np.square(estimate - reference).sum())


@pytest.fixture(scope="module")
def speech(sample):
    def read(rate):
        audio = read_audio(find_audio(sample / "speech/dev/librivox")[0], rate)[0][: 3 * rate, 0]
        return audio / np.abs(audio).max()

    return read


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("limits", [(-0.4, 0.4), (-0.3, 2), (-2, 0.3)])
def test_clipped_speech_gains_and_other_samples_stay(speech, rate, limits):
    clean = speech(rate)
    clipped = clean.clip(*limits)
    (result,) = repaired(clipped, rate)
    assert snr(result, clean) > snr(clipped, clean) + 3
    untouched = (clipped > 0.998 * limits[0]) & (clipped < 0.998 * limits[1])
    np.testing.assert_array_equal(result[untouched], clipped[untouched])


def test_a_clipped_tone_is_restored_through_dither_and_across_chunks():
    tone = 0.3 * np.sin(2 * np.pi * 217 * np.arange(80000) / 16000)
    clipped = (np.round(32768 * tone.clip(-0.28, 0.28) + np.random.default_rng(0).triangular(-1, 0, 1, 80000))) / 32768
    error = np.abs(repaired(clipped, 16000)[0] - tone)[1000:-1000]
    assert error.max() < 0.002


@pytest.mark.parametrize("rate", [8000, 48000])
def test_what_is_not_clipped_stays_exactly(speech, rate):
    times = np.arange(rate) / rate
    signals = [
        speech(rate),
        np.round(speech(rate) * 20) / 32768,
        np.random.default_rng(0).integers(-1, 2, rate) / 32768,
        np.sin(2 * np.pi * 50.3 * times),
        np.sign(np.sin(2 * np.pi * 440 * times + 0.1)),
        np.full(rate, 0.1),
        np.zeros(rate),
        np.ones(1),
        np.zeros(0),
    ]
    for signal in signals:
        np.testing.assert_array_equal(repaired(signal, rate)[0], signal.astype(np.float32))


@pytest.mark.parametrize("seed", range(3))
def test_blocks_do_not_matter_and_further_inputs_are_left(speech, seed):
    rows = np.tile(speech(16000).clip(-0.5, 0.5), (2, 1))
    cuts = np.sort(np.random.default_rng(seed).integers(rows.shape[1], size=6))
    result = repaired(rows, 16000, cuts=cuts)
    np.testing.assert_array_equal(result[0], repaired(rows[0], 16000)[0])
    np.testing.assert_array_equal(result[1], rows[1])


@pytest.mark.parametrize("rate", [16000, 48000])
def test_studio_repairs_clipping(speech, rate):
    clean = speech(rate)
    clipped = clean.clip(-0.35, 0.35)
    assert snr(enhkit.load("studio").enhance(clipped, rate), clean) > snr(clipped, clean) + 2


def test_a_causal_model_cannot_declip():
    with pytest.raises(enhkit.ConfigError, match="causal model cannot"):
        enhkit.build_model({"separator": "band-gru", "encoder": {"name": "stft", "hop": 256}, "declip": True})
