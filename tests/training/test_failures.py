import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import enhkit
from enhkit import ConfigError, EnhkitError
from enhkit.config import apply_overrides, read_config, write_config


def test_a_batch_that_outgrows_the_memory_is_refused_at_once(run_paired, sample, tmp_path):
    mixing = f"data.train={{name: mixing, speech: {sample}/speech/dev, noise: {sample}/noise/dev, seconds: 300}}"
    with pytest.raises(ConfigError, match="data.batch_size counts items, and loading batches of 100,000 takes"):
        run_paired("a", mixing, "data.batch_size=100_000", "data.workers=16")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("allocate", [torch.empty, np.empty])
def test_a_failed_allocation_gets_advice(run, fitter, monkeypatch, allocate):
    monkeypatch.setattr(fitter, "set_step", lambda self, step: step == 2 and allocate(2**58))
    with pytest.raises(EnhkitError, match="the machine is out of memory"):
        run("a")


def test_auto_on_a_mac_trains_a_model_that_needs_double_precision(run, fitter, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(fitter, "prepare", lambda self, batches: next(iter(batches))["x"].double())
    assert "on 1 x cpu" in run("a", "trainer.device=auto").log


def test_what_mps_lacks_is_named_with_the_remedy(run, fitter, monkeypatch):
    def prepare(self, batches):
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64.")

    monkeypatch.setattr(fitter, "prepare", prepare)
    with pytest.raises(EnhkitError, match="set trainer.device=cpu .*float64"):
        run("a")


def test_a_killed_worker_gets_a_message_and_the_run_resumes(run, monkeypatch):
    lines = enhkit.registry.get_registry().load("dataset", "lines")
    item = lines.item

    def dying(self, index, rng):
        if self.training and torch.utils.data.get_worker_info():
            os.kill(os.getpid(), signal.SIGKILL)
        return item(self, index, rng)

    if torch.multiprocessing.get_start_method() != "fork":
        pytest.skip("a spawned worker would not have the patch")
    with monkeypatch.context() as patch, pytest.raises(EnhkitError, match="a data worker died"):
        patch.setattr(lines, "item", dying)
        run("a", "data.workers=1")
    assert run("a").progress["step"] == 12


@pytest.mark.parametrize(
    "spoil", [lambda x: x[:, 0], lambda x: x.transpose(0, 1), lambda x: x[:, :, 1:], lambda x: x[:1]]
)
def test_estimates_of_a_wrong_shape_get_one_message_before_step_1(cli, paired, register, tmp_path, spoil):
    class Spoilt(enhkit.Separator):
        def __init__(self, space, num_sources):
            super().__init__(space, num_sources)
            self.gain = torch.nn.Parameter(torch.ones(()))

        def forward(self, frames, lengths=None, state=None):
            return enhkit.Separation(spoil(self.gain * frames[:, None]))

    register("separator", "spoilt", Spoilt)
    status, _, error = cli("train", paired, "-o", tmp_path / "exp", "model.separator=spoilt")
    assert status == 2 and "estimates" in error and error.count("\n") == 1
    assert not (tmp_path / "exp").exists()


def test_the_manuals_example_runs_where_processes_are_spawned(paired, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
    example = manual.split("```python")[1].split("```")[0]
    spawning = "import multiprocessing\nmultiprocessing.set_start_method('spawn', force=True)\n"
    (tmp_path / "example.py").write_text(spawning + example, encoding="utf-8")
    write_config(apply_overrides(read_config(paired), ["data.workers=1"]), tmp_path / "denoise.yaml")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "si_snr" in done.stdout, done.stderr
