"""Optimisers, schedules and callbacks from outside, and the loggers."""

import json
import re
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

import enhkit
from enhkit import ConfigError
from enhkit.config import apply_overrides, read_config, write_config
from enhkit.training import Callback


@pytest.mark.parametrize("optimizer", [torch.optim.Adagrad, torch.optim.RMSprop, torch.optim.NAdam])
def test_torchs_optimisers_register_as_they_are_and_resume(run, register, optimizer):
    register("optimizer", "other", optimizer)
    settings = "optimizer.name=other", "schedule={name: constant, warmup_steps: 6}"
    whole = run("whole", *settings)
    run("broken", *settings, "trainer.max_steps=4")
    assert_close(run("broken", *settings).last, whole.last, rtol=0, atol=0)
    assert whole.history[-1]["loss"] < whole.history[0]["loss"]
    with pytest.raises(ConfigError, match="optimizer.rl: unknown key"):
        run("a", *settings, "optimizer.rl=1")


def test_each_group_keeps_its_own_peak_rate(run, register):
    def two_rates(params, lr: float):
        return torch.optim.SGD([{"params": params[:1], "lr": lr / 10}, {"params": params[1:]}], lr)

    register("optimizer", "two", two_rates)
    done = run("a", "optimizer.name=two", "schedule={name: constant, warmup_steps: 24}")
    groups = done.checkpoint["learner"]["optimizers"][0]["param_groups"]
    assert [group["lr"] for group in groups] == pytest.approx([0.001, 0.01])


class Diary(Callback):
    def __init__(self, stop_at: int | None = None):
        self.stop_at, self.events = stop_at, []

    def on_start(self, run):
        self.events.append(f"start {run.step}")
        torch.rand(1)

    def on_step(self, run):
        if run.step == self.stop_at:
            run.stop("it has seen enough")

    def on_log(self, run, stats):
        self.events.append(f"log {run.step}")

    def on_validation(self, run, stats, improved):
        self.events.append(f"valid {run.step}")
        run.model.net[0].bias.data.zero_()

    def on_end(self, run, finished):
        (run.folder / "diary.json").write_text(json.dumps([*self.events, finished]))

    def state_dict(self):
        return {"events": self.events}

    def load_state_dict(self, state):
        self.events = state["events"]


def test_a_callback_hears_of_the_run_stops_it_and_keeps_its_state(run, register):
    register("callback", "diary", Diary)
    settings = "model.dropout=0.3", "trainer.log_every=5"
    for _ in range(2):
        stopped = run("a", *settings, "trainer.callbacks=[{name: diary, stop_at: 6}]")
        assert stopped.progress["step"] == 6 and "it has seen enough" in stopped.log
    done = run("a", *settings, "trainer.callbacks=[diary]")
    assert json.loads((done.folder / "diary.json").read_text()) == [
        *("start 0", "valid 4", "log 5", "log 6", "valid 6"),
        *("start 6", "valid 8", "log 10", "log 12", "valid 12", True),
    ]
    assert_close(done.last, run("b", *settings).last, rtol=0, atol=0)


def test_a_state_that_would_spoil_the_checkpoint_is_refused(run, register, tmp_path, monkeypatch):
    register("callback", "diary", Diary)
    monkeypatch.setattr(Diary, "state_dict", lambda self: {"where": Path()})
    with pytest.raises(ConfigError, match="the state of the callback diary"):
        run("a", "trainer.callbacks=[diary]")
    assert json.loads((tmp_path / "a/diary.json").read_text()) == ["start 0", False]


def test_mlflow_gets_one_record_across_a_resume(run, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    run("a", "trainer.callbacks=[mlflow]", "trainer.max_steps=4")
    done = run("a", "trainer.callbacks=[mlflow]")
    client = mlflow.MlflowClient(f"sqlite:///{done.folder}/mlflow.db")
    (record,) = client.search_runs([client.get_experiment_by_name("enhkit").experiment_id])
    curve = client.get_metric_history(record.info.run_id, "valid/loss")
    assert [(point.step, point.value) for point in curve] == [(row["step"], row["loss"]) for row in done.history]
    assert (record.data.params["optimizer/lr"], record.info.status) == ("0.02", "FINISHED")


def test_wandb_offline_gets_one_id_across_a_resume(run, monkeypatch, tmp_path):
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    pytest.importorskip("wandb")
    logger = "trainer.callbacks=[{name: wandb, offline: true}]"
    run("a", logger, "trainer.max_steps=4")
    records = list((run("a", logger).folder / "wandb").glob("offline-run-*/*.wandb"))
    assert len({record.name for record in records}) == 1
    assert all(b"valid/loss" in record.read_bytes() for record in records)


def test_the_manuals_examples_train_together(paired, tmp_path, monkeypatch, register):
    manual = (Path(__file__).parents[2] / "docs/training-plugins.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(enhkit, "register", register)
    Path("train").rename("corpus")
    Path("mine.yaml").write_text(re.findall(r"```yaml(.*?)```", manual, re.DOTALL)[0], encoding="utf-8")
    brief = ["model.separator.hidden=4", "data.workers=0", "data.batch_size=2", "trainer.validate_every=2"]
    brief += ["trainer.log_every=2"]
    brief += ["schedule.warmup_steps=1", "schedule.every=2", "trainer.callbacks.0.good_enough_db=-99"]
    write_config(apply_overrides(read_config("mine.yaml"), brief), "mine.yaml")
    exec("".join(re.findall(r"```python(.*?)```", manual, re.DOTALL)), {"__name__": "__main__"})
    assert "done after step 2: SI-SNR has reached -99 dB" in Path("exp/mine/train.log").read_text()
    assert_close(*(enhkit.load_model(folder).state_dict() for folder in ("exp/mine/step-2", "exp/mine")))
    (optimizer,) = torch.load("exp/mine/checkpoint.pt")["learner"]["optimizers"]
    assert optimizer["param_groups"][0]["lr"] == 5e-4 and "square_avg" in optimizer["state"][0]
    assert EventAccumulator("exp/mine/tensorboard").Reload().Scalars("train/drift")[0].value > 0
