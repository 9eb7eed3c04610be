"""The echo canceller, found through its entry point as if pip had installed it."""

import ctypes.util
import runpy
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import read_audio

PLUGIN = Path(__file__).parents[2] / "egs/echo"
SMALL = ["separator.hidden=8", "separator.reach_seconds=0.03"]


@pytest.fixture
def evaluate():
    pytest.importorskip("pesq")
    return runpy.run_path(str(PLUGIN / "evaluate.py"))


def test_it_passes_every_check(installed, cli):
    small = [*SMALL, "rate=4000", "encoder.window=64", "encoder.hop=32"]
    status, out, error = cli("check", PLUGIN / "conf/echo.yaml", *small)
    assert status == 0 and "onnx" in out and "chunked" in out and "skipped" not in out, out + error


def test_the_linear_stage_finds_an_echo_under_a_near_talker(installed):
    far_end, near = torch.randn(2, 1, 600, 16, dtype=torch.complex64)
    echo = far_end.roll(3, 1) * torch.exp(6j * torch.rand(16))
    path = import_module("enhkit_echo.canceller").EchoPath(lags=6, memory=500)
    estimate = torch.view_as_complex(path(torch.view_as_real(echo + near), torch.view_as_real(far_end), None)[0])
    assert (estimate - echo)[:, 400:].abs().square().mean() < 0.01


def test_the_recipe_mixes_trains_runs_streams_exports_and_scores(installed, evaluate, cli, sample, tmp_path):
    def run(*arguments):
        status, _, error = cli(*arguments)
        assert status == 0, error

    speech, calls, folder = sample / "speech/train", tmp_path / "calls", tmp_path / "exp/model"
    double_talk = "--set", "augment.far_end={far_only: 0, near_only: 0}"
    run("mix", "--speech", speech, "--input", "far_end", *double_talk, "--seconds", 1, "--count", 1, "-o", calls)
    data = [f"data.train.speech={speech}", f"data.valid.speech={speech}", f"data.train.noise={sample / 'noise/dev'}"]
    brief = ["trainer.max_steps=2", "data.batch_size=2", "data.train.seconds=1", "data.valid.count=1"]
    run("train", PLUGIN / "conf/echo.yaml", "-o", folder.parent, *data, *brief, *(f"model.{key}" for key in SMALL))
    run("enhance", calls / "noisy", "--with", f"far_end={calls / 'far_end'}", "-o", calls / "out", "--model", folder)
    run("export", folder, tmp_path / "echo.onnx")

    microphone, far_end, written = (
        read_audio(calls / name / "mix000000.wav")[0][:, 0] for name in ("noisy", "far_end", "out")
    )
    model = enhkit.load(folder)
    assert not np.allclose(model.enhance(microphone, 16000, far_end=far_end[::-1].copy()), written, atol=1e-3)
    for loaded in (model, enhkit.load(tmp_path / "echo.onnx")):
        stream = loaded.stream(16000)
        pairs = zip(np.split(microphone, 20), np.split(far_end, 20), strict=True)
        blocks = [stream.push(block, far_end=played) for block, played in pairs]
        np.testing.assert_allclose(np.concatenate([*blocks, stream.flush()]), written, atol=2e-4)

    scores = evaluate["scores"](lambda microphone, far_end: microphone / 10, speech, 1, 1.0)
    assert [scores["ERLE"], scores["ERLE after double talk"]] == pytest.approx([20, 20], abs=0.01)
    assert scores["near PESQ"] > 4.5 > 3 > scores["double PESQ"]


@pytest.mark.skipif(not ctypes.util.find_library("speexdsp"), reason="libspeexdsp is not installed")
@pytest.mark.parametrize("suppress", [False, True])
def test_speex_is_called_rightly(evaluate, sample, suppress):
    """It removes a linear echo, and a near talker comes out in time."""
    far_end = np.random.default_rng(0).uniform(-0.1, 0.1, 80000)
    echo = 0.5 * np.roll(far_end, 500)
    assert evaluate["reduction_db"](echo[-16000:], evaluate["speex"](echo, far_end, suppress)[-16000:]) > 25
    near = read_audio(sample / "speech/dev/june/vm-review.flac")[0][:32000, 0]
    assert np.corrcoef(near, evaluate["speex"](near, 0 * near, suppress))[0, 1] > 0.7
