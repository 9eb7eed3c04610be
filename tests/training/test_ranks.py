"""Two CPU ranks on the loopback interface."""

import json
import os
import signal
import subprocess
import sys

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from enhkit import ConfigError
from enhkit.training.cluster import layout


def test_two_ranks_killed_and_resumed_equal_one_process(cli, paired, tmp_path):
    settings = "trainer.max_steps=40", "trainer.validate_every=10", "data.valid_batch_size=2"
    assert cli("train", paired, "-o", tmp_path / "one", *settings)[0] == 0
    command = [sys.executable, "-m", "enhkit", "train", paired, "-o", tmp_path / "two", *settings, "trainer.devices=2"]
    command += ["trainer.accumulate=2", "trainer.save_minutes=0"]
    loopback = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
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
