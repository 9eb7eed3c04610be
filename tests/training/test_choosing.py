"""Which model is called best, and which weights may change."""

import shutil

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import enhkit
from enhkit import ConfigError
from enhkit.audio import find_audio, read_audio, write_audio
from enhkit.metrics import Metric
from enhkit.registry.catalog import Entry
from enhkit.training import validate


@pytest.fixture
def metric(monkeypatch):
    def add(name, *arguments, **keys):
        entry = Entry(enhkit.Record("metric", name, "test:metric"), "test", loaded=Metric(*arguments, **keys))
        monkeypatch.setitem(enhkit.registry.get_registry().claims, ("metric", name), [entry])

    return add


def error(trial):
    return float(np.abs(trial.estimate - trial.reference).mean())


def test_a_metric_is_the_mean_over_the_files_that_the_saved_model_writes(run_paired, metric, tmp_path):
    metric("error", error, higher_is_better=False)
    done = run_paired("a", "trainer.metrics=[error]", "data.valid_batch_size=3")
    model, errors = enhkit.load(done.folder / "last"), []
    for path in find_audio(tmp_path / "valid/noisy"):
        noisy, clean = (read_audio(tmp_path / "valid" / kind / path.name)[0][:, 0] for kind in ("noisy", "clean"))
        errors.append(np.abs(model.enhance(noisy, 8000) - clean).mean())
    assert done.history[-1]["error"] == pytest.approx(np.mean(errors), rel=1e-3)
    assert validate(done.config, done.folder / "last")["error"] == pytest.approx(np.mean(errors), rel=1e-3)


@pytest.mark.parametrize("monitor", ["pair", "pair_b", "PAIR"])
@pytest.mark.parametrize(("higher_is_better", "choose"), [(True, max), (False, min)])
def test_the_direction_comes_from_the_metric(run_paired, metric, monitor, higher_is_better, choose):
    columns = ("pair_a", "pair_b")
    metric("pair", lambda trial: [error(trial), -error(trial)], higher_is_better=higher_is_better, columns=columns)
    done = run_paired("a", f"trainer.monitor={monitor}")
    column = monitor if monitor in columns else "pair_a"
    assert done.progress["best_step"] == choose(done.history, key=lambda row: row[column])["step"]


def test_a_metric_that_can_score_nothing_is_refused_with_its_reason(run_paired, tmp_path):
    with pytest.raises(ConfigError, match="stoi can score none of the validation items: .*0.4 s"):
        run_paired("a", "trainer.monitor=stoi")
    assert not (tmp_path / "a").exists()


def test_fine_tuning_that_only_gets_worse_keeps_the_start(run):
    start = run("start")
    done = run("a", f"init={start.folder}", "data.train.slope=-2")
    assert [row["step"] for row in done.history] == [0, 4, 8, 12]
    assert done.progress["best_step"] == 0 and "no validation beat the start" in done.log
    assert_close(done.best, start.best, rtol=0, atol=0)
    again = run("a", f"init={start.folder}", "data.train.slope=-2", "trainer.max_steps=16")
    assert_close(again.best, start.best, rtol=0, atol=0)
    assert "validation has changed" not in again.log


def test_the_best_score_is_measured_anew_when_the_validation_files_change(run_paired, tmp_path):
    settings = "schedule=constant", "model.loss_type=magnitude"
    first = run_paired("a", *settings)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.copytree(tmp_path / "valid", tmp_path / "loud")
    for path in find_audio(tmp_path / "loud"):
        write_audio(path, 1.5 * read_audio(path)[0], 8000)
    named = run_paired("b", *settings, "trainer.max_steps=9", f"data.valid.path={tmp_path}/loud")
    shutil.copytree(tmp_path / "loud", tmp_path / "valid", dirs_exist_ok=True)
    for done in (named, run_paired("a", *settings, "trainer.max_steps=9")):
        assert done.progress["best"] > first.progress["best"] and done.progress["best_step"] == 9
        assert "validation has changed" in done.log
        assert_close(done.best, done.last)
    with pytest.raises(ConfigError, match="data.valid was"):
        run_paired("a", *settings, "data.valid=null")


@pytest.mark.parametrize("names", ["[net.0, net.1]", "['net.[01]']"])
def test_frozen_parts_keep_their_weights_and_statistics(run, names):
    start = run("start", "model.batch_norm=true")
    done = run("a", f"init={start.folder}", "model=null", f"trainer.freeze={names}", "optimizer.weight_decay=0.5")
    changed = {name for name, value in start.best.items() if not torch.equal(done.last[name], value)}
    assert changed == {"net.4.weight", "net.4.bias", "net.5.weight", "net.5.bias", "calibrated"}


def test_gradients_pass_through_a_frozen_lstm_as_cudnn_demands(run_paired, register, device):
    modes = set()

    class Plain(enhkit.MaskSeparator):
        def __init__(self, space, num_sources):
            super().__init__(space, num_sources)
            self.first = nn.Linear(space.size, 4)
            self.lstm = nn.LSTM(4, 4, 2, batch_first=True, dropout=0.5)
            self.head = self.mask_head(4)

        def masks(self, frames, lengths, state):
            if torch.is_grad_enabled():
                modes.add((self.lstm.training, self.lstm.dropout))
            return self.head(self.lstm(self.first(frames.abs()))[0])

    register("separator", "plain", Plain)
    run_paired("a", "model.separator=plain", "trainer.freeze=[encoder, separator.lstm]", f"trainer.device={device}")
    assert modes == {(True, 0)}
