import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import enhkit
from enhkit.training import train, validate


def test_train_resume_validate_and_fine_tune(cli, paired, tmp_path, device):
    exp, on = tmp_path / "exp", f"trainer.device={device}"
    status, out, log = cli("train", paired, "-o", exp, on)
    assert (status, out) == (0, "") and "items/s" in log and "waiting for data" in log
    assert log.count("validation after step") == 2 and "\x1b" not in log
    assert "resuming after step 6" in cli("train", paired, "-o", exp, on, "trainer.max_steps=9")[2]
    history = json.loads((exp / "history.json").read_text())
    assert [row["step"] for row in history] == [3, 6, 9] and history[-1]["si_snr"] > history[0]["si_snr"]
    status, out, _ = cli("train", paired, "--validate", exp / "last", on)
    assert json.loads(out)["loss"] == pytest.approx(history[-1]["loss"], rel=1e-5)

    tuning = f"init={exp}", "model={loss_type: spectrum}", "optimizer=muon", "trainer.precision=bf16"
    status, _, log = cli("train", paired, "-o", tmp_path / "tuned", on, *tuning)
    assert status == 0 and "starting from" in log and "spectrum_mse" in log and "warning" not in log
    assert enhkit.load_model(tmp_path / "tuned").rate == 8000


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.num_sources=2", "gives 2 of waveform and the data has 1 references"),
        ("model.separator.num_noises=1", "add noise1.scp or a noise1/ folder"),
        ("data.valid.path=nowhere", "data.valid: nowhere is not a folder"),
        ("trainer.max_steps", "not of the form KEY=VALUE"),
    ],
)
def test_a_mismatch_is_one_message_before_step_1(cli, paired, tmp_path, setting, message):
    status, _, error = cli("train", paired, "-o", tmp_path / "exp", setting)
    assert status == 2 and message in error and error.count("\n") == 1
    assert not (tmp_path / "exp").exists()


def test_a_file_with_a_nan_is_named_and_passed_over_or_for_validation_refused(cli, paired, tmp_path):
    broken = tmp_path / "train/noisy/0.wav"
    soundfile.write(broken, np.full(1500, np.nan), 8000, "FLOAT")
    status, _, log = cli("train", paired, "-o", tmp_path / "exp", "data.workers=1")
    assert status == 0 and log.count(f"warning: {broken}") == 1
    shutil.copy(broken, tmp_path / "valid/noisy")
    shutil.copy(tmp_path / "train/clean/0.wav", tmp_path / "valid/clean")
    status, _, error = cli("train", paired, "-o", tmp_path / "other", "data.workers=1")
    assert status == 2 and "valid/noisy/0.wav" in error and error.count("\n") == 1


def test_the_manuals_own_dataset_trains(tmp_path, monkeypatch):
    monkeypatch.setitem(enhkit.registry.get_registry().claims, ("dataset", "tones"), [])
    manual = (Path(__file__).parents[2] / "docs/data.md").read_text(encoding="utf-8")
    exec(manual.split("```python")[1].split("```")[0], {})
    data = {"train": {"name": "tones", "count": 4}, "batch_size": 2, "workers": 0}
    config = {"model": {"separator": {"name": "rnn", "hidden": 4}}, "data": data, "trainer": {"max_steps": 2}}
    assert validate(config, train(config, tmp_path))["si_snr"] > -10


def test_a_run_resumes_after_a_release_adds_keys_but_not_with_another_head(cli, paired, tmp_path):
    exp, loss = tmp_path / "exp", "model.loss=[{criterion: thresholded_snr}]"
    assert cli("train", paired, "-o", exp, loss)[0] == 0
    state = torch.load(exp / "checkpoint.pt", weights_only=True)
    del state["config"]["data"]["train"]["seconds"], state["config"]["model"]["loss"][0]["criterion"]["max_db"]
    del state["config"]["model"]["heads"], state["config"]["schedule"]
    torch.save(state, exp / "checkpoint.pt")
    status, _, error = cli("train", paired, "-o", exp, loss, f"model.heads.extra.init={exp}")
    assert status == 2 and "model.heads.extra has other weights" in error
    status, _, log = cli("train", paired, "-o", exp, loss, "trainer.max_steps=7")
    assert status == 0 and "resuming after step 6" in log
