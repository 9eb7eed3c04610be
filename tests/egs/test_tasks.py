"""The recipes for the adversarial and distil tasks, briefly, on the sample audio."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

EGS = Path(__file__).parents[2] / "egs"
BRIEF = ["trainer.max_steps=2", "data.batch_size=2", "data.workers=0", "data.train.seconds=1"]


@pytest.fixture
def recipe(cli, sample, tmp_path):
    """Have `run.sh` note its commands, run them in this process, and check the trained separator."""
    noted = tmp_path / "commands"
    stand_in = tmp_path / "enhkit"
    note = f"print(json.dumps(sys.argv[1:]), file=open({str(noted)!r}, 'a'))"
    stand_in.write_text(f"#!{sys.executable}\nimport json, sys\n{note}")
    stand_in.chmod(0o755)

    def run(name, *arguments):
        command = [EGS / name / "run.sh", "--work", tmp_path, "--count", "2", sample, *BRIEF, *arguments]
        subprocess.run(command, env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}, check=True)
        shortened = {"mix": ["--seconds", "1"], "score": ["--metrics", "si_snr", "--jobs", "1"]}
        for command in map(json.loads, noted.read_text().splitlines()):
            status, _, error = cli(*command, *shortened.get(command[0], []))
            assert status == 0, error
        (scores,) = tmp_path.glob("*/scores.json")
        status, out, error = cli("check", scores.parent / "last", "--skip", "onnx")
        assert status == 0, out + error
        return (scores.parent / "train.log").read_text()

    return run


def test_adversarial(recipe):
    pytest.importorskip("pesq")
    log = recipe("adversarial", "task.warmup_steps=1", "data.valid.count=2", "data.valid.seconds=2")
    assert "of the discriminator" in log and "best pesq_wb" in log


def test_distil(recipe):
    assert "holding 1 of the 4 training recordings out" in recipe("distil", "--unlabelled", "4")
