"""The examples in docs/engines.md, as they are printed."""

import json
import subprocess
import sys

import numpy as np
import pytest

import enhkit
from enhkit.audio import read_audio, write_audio

AUDIO = np.sin(np.arange(4800, dtype=np.float32) ** 1.3) / 4


@pytest.fixture
def smooth(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = example("engines.md", "class Filter")
    return example("engines.md", "folder.mkdir", **names, audio=AUDIO)


def test_the_engine_gives_its_filter_with_no_delay(smooth):
    expected = np.convolve(AUDIO, np.hanning(9) / 8, "same")
    model = smooth["model"]
    np.testing.assert_allclose(model.enhance(AUDIO, 16000), expected, atol=1e-6)
    assert (model.backend, model.has_module, smooth["clean"].shape) == ("filter", False, AUDIO.shape)
    own = enhkit.load(smooth["Filter"](smooth["folder"], 16000)).stream(16000)
    np.testing.assert_allclose(
        np.r_[own.push(AUDIO[:999]), own.push(AUDIO[999:]), own.flush()], 2 * expected, atol=1e-6
    )


def test_the_commands_take_it(smooth, cli):
    write_audio("in.wav", AUDIO[:, None], 48000)
    assert cli("enhance", "in.wav", "-o", "out.wav", "--model", "smooth", "--set", "engine.gain=0.5")[0] == 0
    np.testing.assert_allclose(read_audio("out.wav")[0][:, 0], smooth["clean"], atol=1e-3)
    status, output, errors = cli("info", "smooth", "--json")
    assert status == 0, errors
    assert json.loads(output)["backend"] == "filter"
    status, _, errors = cli("export", "smooth", "smooth.onnx")
    assert status == 2 and "torch weights" in errors


@pytest.mark.parametrize(
    "options, message",
    [
        ({"overrides": ["engine.gian=2"]}, "engine.gian: unknown key. Did you mean 'gain'"),
        ({"overrides": ["separator.gain=wf"]}, "no torch model for separator.gain=wf"),
        ({"device": "cuda"}, "CPU alone"),
        ({"overrides": ["engine=torch"]}, "torch weights"),
    ],
)
def test_what_it_cannot_do_is_refused(smooth, options, message):
    with pytest.raises(enhkit.ConfigError, match=message):
        enhkit.load("smooth", **options)


def test_a_missing_plugin_is_named_without_importing_torch(tmp_path):
    (tmp_path / "config.yaml").write_text("format: 1\nplugins: {enhkit-absent: '2.0'}\nengine: absent\n")
    script = "import atexit, sys, enhkit; atexit.register(lambda: print('torch' in sys.modules)); enhkit.load('.')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "False\n" and "no engine named 'absent'" in done.stderr and "enhkit-absent 2.0" in done.stderr
