"""Two CPU ranks on the loopback interface."""

import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from enhkit import ConfigError
from enhkit.config import apply_overrides, read_config
from enhkit.training import train
from enhkit.training.cluster import layout, make_fabric
from enhkit.training.config import TrainerConfig


def test_two_ranks_killed_and_resumed_equal_one_process(cli, paired, tmp_path, loopback):
    settings = "trainer.max_steps=40", "trainer.validate_every=10", "data.valid_batch_size=2"
    assert cli("train", paired, "-o", tmp_path / "one", *settings)[0] == 0
    command = [sys.executable, "-m", "enhkit", "train", paired, "-o", tmp_path / "two", *settings, "trainer.devices=2"]
    command += ["trainer.accumulate=2", "trainer.save_minutes=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=loopback, start_new_session=True) as killed:
        try:
            assert any("validation after step 20" in line for line in killed.stderr)
        finally:
            os.killpg(killed.pid, signal.SIGKILL)
    resumed = subprocess.run(command, capture_output=True, text=True, env=loopback, timeout=600)
    assert resumed.returncode == 0, resumed.stderr
    assert "2 x cpu" in resumed.stderr and resumed.stderr.count("resuming after step") == 1
    assert "validation after step 40" in resumed.stderr

    one, two = (json.loads((tmp_path / name / "history.json").read_text()) for name in ("one", "two"))
    assert [row["loss"] for row in two] == pytest.approx([row["loss"] for row in one], rel=1e-5)
    assert abs(one[-1]["loss"] - one[0]["loss"]) > 0.1
    assert_close(*(load_file(tmp_path / name / "last/model.safetensors") for name in ("one", "two")))


TASKS_SCRIPT = """
import json, sys
import enhkit
from enhkit.config import apply_overrides
from enhkit.training import Callback, train

class Pause(Callback):
    def on_step(self, run):
        if run.step == 2:
            run.stop("a pause")

enhkit.register("callback", "pause", Pause)
for folder, config in json.loads(sys.argv[1]).items():
    config = apply_overrides(config, ["trainer.devices=2"])
    train(config, f"{folder}-whole")
    train(apply_overrides(config, ["trainer.callbacks=[pause]"]), f"{folder}-broken")
    train(config, f"{folder}-broken")
"""


def test_each_task_resumes_exactly_on_two_ranks_and_equals_one_process(paired, tmp_path, loopback):
    judges = "[{name: multi_resolution, channels: 2}, {name: metric_gan, metric: si_snr, scale: [-20, 20]}]"
    tasks = {
        "adversarial": f"task={{name: adversarial, discriminators: {judges}, optimizer: {{name: sgd, lr: 0.05}}}}",
        "distil": "task={name: distil, teacher: denoise}",
    }
    settings = ["trainer.max_steps=4", "trainer.validate_every=2", "trainer.metrics=[sdr]", "data.valid_batch_size=2"]
    configs = {str(tmp_path / name): apply_overrides(read_config(paired), [tasks[name], *settings]) for name in tasks}
    (tmp_path / "script.py").write_text(TASKS_SCRIPT)
    command = [sys.executable, tmp_path / "script.py", json.dumps(configs)]
    ranks = subprocess.run(command, capture_output=True, text=True, env=loopback, timeout=600)
    assert ranks.returncode == 0, ranks.stderr
    assert ranks.stderr.count("resuming after step 2") == 2
    for folder, config in configs.items():
        train(config, f"{folder}-one")
        one, whole, broken = (torch.load(f"{folder}-{way}/checkpoint.pt") for way in ("one", "whole", "broken"))
        for part in ("model", "task", "average"):
            assert_close(broken["learner"][part], whole["learner"][part], rtol=0, atol=0)
            assert_close(one["learner"][part], whole["learner"][part], rtol=1e-4, atol=1e-5)
        assert one["progress"]["history"][-1]["sdr"] == pytest.approx(whole["progress"]["history"][-1]["sdr"], abs=1e-3)


@pytest.mark.parametrize(
    "variables",
    [
        {"TORCHELASTIC_RUN_ID": "run", "WORLD_SIZE": "8", "LOCAL_WORLD_SIZE": "4"},
        {"SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "8", "SLURM_NNODES": "2", "SLURM_NTASKS_PER_NODE": "4"},
    ],
)
def test_a_launchers_layout_is_taken_over(monkeypatch, variables):
    monkeypatch.setattr(os, "environ", variables)
    environment, local, nodes = layout(None)
    assert (environment.creates_processes_externally, environment.world_size(), local, nodes) == (True, 8, 4, 2)
    with pytest.raises(ConfigError, match="the launcher started 4"):
        layout(2)


def test_a_slurm_job_of_one_task_starts_its_own_ranks(monkeypatch):
    monkeypatch.setattr(os, "environ", {"SLURM_NTASKS": "1", "SLURM_NNODES": "1"})
    environment, local, nodes = layout(2)
    assert (environment.creates_processes_externally, local, nodes) == (False, 2, 1)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "use --nodes=1 --ntasks-per-node=2 in place of -n"),
        ({"SLURM_NTASKS_PER_NODE": "8"}, "--ntasks-per-node=2"),
        ({"SLURM_NTASKS": "3", "SLURM_NNODES": "2", "SLURM_NTASKS_PER_NODE": "2"}, "--nodes=2 --ntasks-per-node=2"),
        ({"SLURM_NTASKS_PER_NODE": "2"}, "use --gpus-per-node=2, not --gpus-per-task"),
    ],
)
def test_slurm_flags_that_cannot_work_are_named_with_their_remedy(monkeypatch, variables, message):
    monkeypatch.setattr(
        os, "environ", {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_NNODES": "1"} | variables
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(ConfigError, match=message):
        make_fabric(TrainerConfig())
