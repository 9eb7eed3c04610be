"""The bundled PPG model listens here, because Whisper is a large download. egs/tts/evaluate.py is the real measure."""

from difflib import SequenceMatcher
from itertools import groupby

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
