import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import loadmat

import enhkit
from enhkit.audio import find_audio, read_audio, resample, write_audio
from enhkit.config import read_config, to_plain
from enhkit.losses import si_snr


def test_its_config_is_the_recipes():
    recipe = read_config(Path(__file__).parents[3] / "egs/deepxi/conf/bundled.yaml")
    assert to_plain(enhkit.load_model("deepxi").config) == to_plain(enhkit.build_model(recipe["model"]).config)


def test_it_removes_noise_at_any_level_and_estimates_the_snr(cli, sample, tmp_path):
    speech = read_audio(find_audio(sample / "speech/dev")[0], 16000)[0][:, 0]
    noise = np.random.default_rng(0).standard_normal(len(speech), np.float32) * speech.std()
    model, mixture = enhkit.load("deepxi"), (speech + noise * 10 ** (-5 / 20)) / 2
    estimate = model.enhance(mixture, 16000)
    assert si_snr(torch.tensor(estimate), torch.tensor(speech)) > 9
    np.testing.assert_allclose(100 * model.enhance(mixture / 100, 16000), estimate, atol=1e-4)
    write_audio(tmp_path / "a.wav", mixture, 16000)
    status, out, _ = cli("deepxi", tmp_path / "a.wav", "-o", tmp_path / "out")
    assert status == 0 and float(out.split()[2]) == pytest.approx(5, abs=3)


def test_noise_that_was_resampled_is_still_noise():
    noise = resample(np.random.default_rng(0).standard_normal(144000, np.float32) / 30, 48000, 16000)
    assert enhkit.load("deepxi").enhance(noise, 16000).std() < noise.std() / 10


def test_its_graph_gives_torchs_xi_and_the_command_imports_no_torch(cli, sample, tmp_path):
    write_audio(
        tmp_path / "a.wav", np.resize(read_audio(find_audio(sample / "speech/dev")[0], 16000)[0], 300_000), 16000
    )
    arguments = ["deepxi", tmp_path / "a.wav", "--output", "xi_hat", "-o"]  # It is longer than a segment.
    command = [sys.executable, "-X", "importtime", "-m", "enhkit", *arguments, tmp_path / "graph"]
    assert not re.search(
        r"\| +torch$", subprocess.run(command, check=True, capture_output=True, text=True).stderr, re.M
    )
    assert cli(*arguments, tmp_path / "torch", "--set", "separator.gain=wf")[0] == 0
    actual, expected = (10 * np.log10(loadmat(tmp_path / name / "a.mat")["xi_hat"]) for name in ("graph", "torch"))
    assert actual.shape == expected.shape and np.abs(actual - expected).mean() < 0.01
