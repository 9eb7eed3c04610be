import numpy as np
import pytest

import enhkit
from enhkit.audio import write_audio

CBHG = {"kernels": 2, "channels": 8, "projection": 8, "highways": 1, "hidden": 8}
POSTNET = {"name": "postnet", "cbhg": CBHG, "vocoder": {"name": "griffin-lim", "iterations": 2}}
TEXTS = {"a1": "Hello there, world.", "a2": 'She said "no; never".', "a3": "Café number 3?"}


@pytest.fixture
def postnet():
    return POSTNET


@pytest.fixture
def tacotron_config():
    def config(kind="location", **changes):
        return {
            "name": "tacotron",
            "rate": 16000,
            "text_encoder": CBHG | {"embedding": 8, "prenet": [8, 8], "prenet_dropout": 0},
            "attention": {"kind": kind, "size": 8},
            "mel_decoder": {"prenet": [8, 8], "prenet_dropout": 0, "hidden": 16},
            "decoder": POSTNET,
        } | changes

    return config


@pytest.fixture
def tacotron(tacotron_config):
    return lambda *kind, **changes: enhkit.build_model(tacotron_config(*kind, **changes)).eval()


@pytest.fixture
def voice_config():
    return {"name": "voice", "posterior_encoder": CBHG | {"prenet": [8, 8]}, "decoder": POSTNET}


@pytest.fixture
def ljspeech(tmp_path, monkeypatch):
    """Three lines, each with 0.5 s of noise between 0.25 s of silence."""
    monkeypatch.setenv("ENHKIT_CACHE", str(tmp_path / "cache"))
    rng = np.random.default_rng(0)
    for key in TEXTS:
        write_audio(tmp_path / "voice/wavs" / f"{key}.wav", np.pad(rng.uniform(-0.3, 0.3, 8000), 4000), 16000)
    lines = "".join(f"{key}|{text}\n" for key, text in TEXTS.items())
    (tmp_path / "voice/metadata.csv").write_text(lines, encoding="utf-8")
    return tmp_path / "voice"


@pytest.fixture
def listener(tmp_path):
    """An untrained PPG model."""
    enhkit.save_model(enhkit.build_model({"name": "ppg"}), tmp_path / "ppg")
    return str(tmp_path / "ppg")
