import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import enhkit
from enhkit import InputError
from enhkit.audio import read_audio, write_audio
from enhkit_tts import Resynthesizer, SpeechWarning, Synthesizer, resynthesis

RECIPE = Path(__file__).parents[3] / "egs/tts"


@pytest.fixture
def tts(tacotron, tmp_path):
    enhkit.save_model(tacotron("durations", text={"phones": True}), tmp_path / "tts")
    return tmp_path / "tts"


@pytest.fixture
def resynth(voice_config, listener, tmp_path):
    speech = {"model": voice_config, "input": "ppg", "loss": "none"}
    heads = {"ppg": {"init": listener, "loss": "none"}, "speech": speech}
    model = enhkit.build_model({"separator": {"name": "rnn", "hidden": 8}, "heads": heads})
    enhkit.save_model(model, tmp_path / "resynth")
    return tmp_path / "resynth"


def test_the_command_and_the_library_give_the_same_audio_every_time(cli, tts, tmp_path, monkeypatch):
    text, seed = "Café 12.\r\n\r\nBye!", torch.get_rng_state()
    assert cli("tts", text, "-o", tmp_path / "a.wav", "--model", tts)[0] == 0
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
    assert cli("tts", "-", "-o", tmp_path / "b.wav", "--model", tts)[0] == 0
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "b.wav").read_bytes()
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav")[0][:, 0], Synthesizer(tts).speak(text), atol=1e-4)
    assert torch.equal(seed, torch.get_rng_state())


def test_paragraphs_pause_longer_than_sentences_and_a_wrapped_line_not_at_all(tts):
    speak = Synthesizer(tts).speak
    assert len(speak("One.\n \nTwo.")) - len(speak("One. Two.")) == 0.45 * 16000
    assert np.array_equal(speak("One\ntwo."), speak("One two."))


def test_speed_changes_the_length(tts):
    normal, fast = (len(Synthesizer(tts, [f"speed={n}"]).speak("A sentence of some length.")) for n in (1, 2))
    assert fast / normal == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("text", "cause"), [("", "empty"), (" \n", "empty"), ("?!...", "no words"), ("你好", "'你'")])
def test_unspeakable_text_gets_a_message_and_no_file(cli, tts, tmp_path, text, cause):
    status, _, errors = cli("tts", text, "-o", tmp_path / "out/a.wav", "--model", tts)
    assert status == 1 and cause in errors and not list(tmp_path.glob("out/*"))


def test_unknown_characters_are_named_and_escaped(cli, tts, tmp_path):
    status, _, errors = cli("tts", "Hi 🙂 \x1b", "-o", tmp_path / "a.wav", "--model", tts)
    assert status == 0 and "warning" in errors and "🙂" in errors and "\x1b" not in errors


def test_hitting_the_cap_warns(tacotron):
    model = tacotron()
    torch.nn.init.constant_(model.mel_decoder.stop.bias, -99)
    with pytest.warns(SpeechWarning, match="did not stop"):
        assert len(Synthesizer(model).speak("Hi")) == 16000 - 1


def test_the_wrong_kind_of_model_is_refused(cli, tts, resynth, tmp_path):
    write_audio(tmp_path / "in.wav", np.zeros(100), 16000)
    assert cli("tts", "Hi", "-o", tmp_path / "a.wav", "--model", resynth)[::2] == (
        2,
        f"error: {resynth} does not speak text\n",
    )
    status, _, errors = cli("resynth", tmp_path / "in.wav", "-o", tmp_path / "a.wav", "--model", tts)
    assert status == 2 and "does not resynthesise" in errors


def test_resynthesis_keeps_rate_and_length(resynth):
    voice, rng = Resynthesizer(resynth), np.random.default_rng(0)
    for rate, shape in [
        (16000, (0,)),
        (16000, (1,)),
        (48000, (1,)),
        (16000, (160,)),
        (44100, (9001, 2)),
        (8000, (999,)),
    ]:
        spoken = voice.convert(rng.integers(-9000, 9000, shape, np.int16), rate)
        assert spoken.shape == shape[:1] and np.isfinite(spoken).all()
    for bad, cause in [(np.zeros((2, 9000)), "swapped"), (np.array([0, np.nan]), "the audio")]:
        with pytest.raises(InputError, match=cause):
            voice.convert(bad, 16000)


def test_resynthesis_keeps_digital_silence(resynth):
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 4000)
    spoken = Resynthesizer(resynth).convert(np.r_[noise, np.zeros(8000), noise], 16000)
    assert spoken[:4000].any() and not spoken[5000:11000].any() and spoken[12000:].any()


def test_long_recordings_are_cut_in_their_pauses_whatever_the_blocks():
    audio = np.random.default_rng(0).uniform(-1, 1, (40_000, 1)).astype(np.float32)
    audio[12_000:12_100] = audio[21_000:21_100] = audio[33_000:33_100] = 0
    for count in (1, 37):
        pieces = list(resynthesis._pieces(np.array_split(audio, count), 1000))
        assert np.cumsum(list(map(len, pieces))).tolist() == [12_050, 21_050, 33_050, 40_000]


def test_resynth_does_the_good_files_of_a_folder(cli, resynth, tmp_path):
    write_audio(tmp_path / "in/good.flac", np.random.default_rng(0).uniform(-0.1, 0.1, (5000, 2)), 22050)
    (tmp_path / "in/bad.wav").write_bytes(b"no audio")
    status, _, errors = cli("resynth", tmp_path / "in", "-o", tmp_path / "out", "--model", resynth)
    spoken, rate = read_audio(tmp_path / "out/good.flac")
    assert (status, spoken.shape, rate) == (1, (5000, 1), 22050) and "bad.wav" in errors
    (tmp_path / "in/bad.wav").unlink()
    (tmp_path / "out/good.flac").write_text("mine")
    command = "resynth", tmp_path / "in", "-o", tmp_path / "out", "--model", resynth
    assert (cli(*command)[0], cli(*command, "--skip-existing")[0]) == (2, 0)
    assert (tmp_path / "out/good.flac").read_text() == "mine"
    assert cli(*command, "--overwrite")[0] == 0 and len(read_audio(tmp_path / "out/good.flac")[0]) == 5000


def test_the_recipe_composes_trained_parts_from_its_config(voice_config, listener, tmp_path):
    parts = {"denoiser": {"separator": {"name": "rnn", "hidden": 8}}, "voice": voice_config}
    for name, config in parts.items():
        enhkit.save_model(enhkit.build_model(config), tmp_path / name, half=True)
    keys = ["init=denoiser", f"model.heads.ppg.init={listener}", "model.heads.speech.init=voice"]
    command = [sys.executable, RECIPE / "compose.py", RECIPE / "conf/resynth.yaml", "-o", "all", *keys]
    subprocess.run(command, cwd=tmp_path, check=True)
    composed = Resynthesizer(tmp_path / "all").module
    for name, module in [("denoiser", composed), ("voice", composed.heads.speech.model)]:
        stored = enhkit.load_model(tmp_path / name).state_dict()
        assert all(torch.equal(module.state_dict()[key], value) for key, value in stored.items())
