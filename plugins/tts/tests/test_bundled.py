"""The bundled PPG model listens here, because Whisper is a large download. egs/tts/evaluate.py is the real measure."""

from difflib import SequenceMatcher
from itertools import groupby

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import read_audio
from enhkit_tts import Resynthesizer, Synthesizer


@pytest.fixture(scope="module")
def listen():
    model = enhkit.load_model("ppg")

    @torch.no_grad()
    def phones(samples):
        posteriors = model.predict(enhkit.Batch({"mixture": torch.from_numpy(samples)[None]}))["ppg"][0]
        return [model.phones[index] for index in posteriors.argmax(-1)]

    return phones


def test_tts_says_the_phones_of_the_text(listen):
    voice, text = Synthesizer(), "Dr. Smith found 12 yellow boxes behind the café."
    wanted = [symbol.rstrip("0") for symbol in voice.module.alphabet.read(text).symbols if symbol[0].isalpha()]
    heard = [phone for phone, run in groupby(listen(voice.speak(text))) if phone != "SIL" and len(list(run)) > 1]
    assert SequenceMatcher(None, wanted, heard).ratio() > 0.7


def test_resynth_says_the_same_phones_at_the_same_times_and_as_loudly(listen, sample):
    audio = read_audio(sample / "speech/dev/librivox/austen-0880.flac")[0][:, 0]
    spoken = Resynthesizer().convert(audio, 16000)
    assert spoken.std() == pytest.approx(audio.std(), rel=0.12)  # 1 dB.
    pairs = zip(listen(audio), listen(spoken), strict=True)
    agreement = [before == after for before, after in pairs if before != "SIL"]
    assert sum(agreement) / len(agreement) > 0.6


def praat_octaves(samples):
    pitch = (
        pytest.importorskip("parselmouth").Sound(samples.astype(float), 16000).to_pitch().selected_array["frequency"]
    )
    return np.log2(np.where(pitch > 0, pitch, np.nan))


def test_tts_has_a_womans_pitch_that_moves():
    octaves = praat_octaves(Synthesizer().speak("We were away a year ago, and nobody knew."))
    assert np.isfinite(octaves).mean() > 0.5
    assert 130 < 2 ** np.nanmedian(octaves) < 220 and np.nanstd(octaves) > 0.05


def test_resynth_keeps_the_melody_and_the_loudness(sample):
    audio = read_audio(sample / "speech/dev/librivox/austen-0880.flac")[0][:40000, 0]
    audio = audio * np.repeat(np.float32([0.5, 0.1]), 20000)
    spoken = Resynthesizer().convert(audio, 16000)
    intervals = praat_octaves(spoken) - praat_octaves(audio)
    assert np.nanmedian(np.abs(intervals - np.nanmedian(intervals))) < 0.5 / 12
    assert np.abs(20 * np.log10(spoken.reshape(2, -1).std(1) / audio.reshape(2, -1).std(1))).max() < 3
