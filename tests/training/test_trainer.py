import os
import random
import signal
import time
from collections import Counter

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

import enhkit
from enhkit import ConfigError, EnhkitError
from enhkit.config import apply_overrides
from enhkit.training import experiment, train, validate
from enhkit.training.batches import load, validation_orders
from enhkit.training.splits import Split


def same(first, second):
    assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd", "muon"])
@pytest.mark.parametrize("precision", [32, "bf16"])
def test_it_learns_and_resumes(run, device, optimizer, precision, native_half):
    settings = f"trainer.device={device}", f"optimizer.name={optimizer}", f"trainer.precision={precision}"
    first = run("a", *settings, "trainer.max_steps=2", "trainer.rollback=true", "schedule=constant")
    done = run("a", *settings, "trainer.max_steps=40", "trainer.rollback=true", "schedule=constant")
    assert done.progress["best"] < first.history[0]["loss"] / 4
    assert done.progress["skipped"] == 0


@pytest.mark.parametrize("precision", ["bf16", 16])
def test_a_cpu_without_16_bit_instructions_trains_in_32_bits(run, fitter, register, monkeypatch, precision):
    class Recurrent(fitter):
        def __init__(self):
            super().__init__()
            self.lstm = torch.nn.LSTM(1, 1, batch_first=True)

        def predict(self, batch):
            return enhkit.Batch({"y": self.lstm(batch["x"][..., None])[0][..., 0]})

    register("model", "recurrent", Recurrent)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": False})
    settings = "model=recurrent", "trainer.max_steps=2"
    asked = run("asked", *settings, f"trainer.precision={precision}")
    full = run("full", *settings)
    same(asked.last, full.last)
    assert f"trainer.precision={precision}: using 32 bits" in asked.log
    assert "using 32 bits" not in full.log


def test_a_cpu_with_16_bit_instructions_uses_them(run, native_half):
    half = run("half", "trainer.max_steps=2", "trainer.precision=bf16")
    full = run("full", "trainer.max_steps=2")
    assert "using 32 bits" not in half.log
    assert not torch.equal(half.last["net.0.weight"], full.last["net.0.weight"])


def test_workers_and_half_precision_on_the_device(run, device, native_half):
    settings = f"trainer.device={device}", "data.workers=1", "trainer.precision=16", "trainer.accumulate=2"
    done = run("a", *settings, "trainer.max_steps=40", "trainer.clip_by=tensor", "model.batch_norm=true")
    assert done.history[-1]["loss"] < done.history[0]["loss"] / 2
    assert done.progress["skipped"] == 0


@pytest.mark.parametrize("settings", [["optimizer.name=muon"], ["trainer.rollback=true", "schedule=plateau"]])
@pytest.mark.parametrize("killed_in", [1, 2, 3])
def test_a_run_killed_while_saving_ends_like_an_unbroken_one(run, monkeypatch, settings, killed_in):
    settings = [*settings, "model.dropout=0.3", "model.batch_norm=true", "optimizer.lr=0.3", "schedule.patience=1"]
    whole = run("whole", *settings)
    save, saves = torch.save, []

    def dying(state, file):
        saves.append(None)
        if len(saves) > killed_in:
            file.write(b"half a checkpoint")
            raise KeyboardInterrupt
        save(state, file)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", dying)
        run("broken", *settings)
    resumed = run("broken", *settings)
    same(resumed.last, whole.last)
    same(resumed.best, whole.best)
    assert [row["loss"] for row in resumed.history] == [row["loss"] for row in whole.history]
    assert next(step for kind, step in resumed.calls if kind == "step") == 4 * (killed_in - 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_under_way(run, toy, fitter, tmp_path, monkeypatch, number):
    handler = signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitter, "set_step", lambda self, step: step == 5 and os.kill(os.getpid(), number))
        train(toy, tmp_path / "a", catch_signals=True)
    assert signal.getsignal(number) is handler
    last, best = ((tmp_path / "a" / name / "model.safetensors").read_bytes() for name in ("last", "model"))
    assert last != best
    resumed = run("a")
    assert "resuming after step 6" in resumed.log
    same(resumed.last, run("whole").last)


@pytest.mark.parametrize("setting", ["data.workers=2", "trainer.validate_every=5", "trainer.save_minutes=0"])
def test_machine_settings_and_validation_leave_the_weights_alone(run, setting):
    same(run("a", "model.dropout=0.3", setting).last, run("b", "model.dropout=0.3").last)


@pytest.mark.parametrize("parts", [2, 3])
def test_accumulation_gives_the_step_of_the_whole_batch(run, parts):
    assert_close(run("a", "optimizer=sgd", f"trainer.accumulate={parts}").last, run("b", "optimizer=sgd").last)


def test_validation_is_the_mean_over_every_sample_once(run, toy):
    done = run("a", "data.valid_batch_size=3")
    model = enhkit.load_model(done.folder)
    split = Split(enhkit.Part(toy["data"]["valid"]).build("dataset"))
    alone = list(load(split, validation_orders(split, 1)))
    errors = torch.cat([(model.predict(batch)["y"] - batch["y"])[0] for batch in alone]).detach()
    assert len(alone) == 7
    assert done.progress["best"] == pytest.approx(float(errors.square().mean()), rel=1e-5)
    assert validate(done.config, done.folder / "model")["loss"] == pytest.approx(done.progress["best"], rel=1e-6)


def test_the_average_is_what_is_calibrated_and_saved(run):
    done = run("a", "schedule=constant")
    state = done.checkpoint["learner"]
    same(done.last["net.5.bias"], state["average"]["net.5.bias"])
    same(done.last["calibrated"], done.last["net.5.bias"][0])
    assert not torch.equal(done.last["net.5.bias"], state["model"]["net.5.bias"])
    plain = run("b", "schedule=constant", "trainer.average=0")
    same(plain.last["net.5.bias"], state["model"]["net.5.bias"])


def test_prepare_runs_once(run):
    first = run("a", "trainer.max_steps=4")
    assert first.last["prepared"] > 1
    same(run("a").last["prepared"], first.last["prepared"])
    same(run("b", f"init={first.folder}", "seed=1").last["prepared"], first.last["prepared"])


def test_a_non_finite_step_is_skipped_and_its_items_named(run):
    settings = "data.train.poisoned=[3]", "model.batch_norm=true", "trainer.max_steps=null", "trainer.max_epochs=4"
    done = run("a", *settings, "data.batch_size=5")
    warnings = [line for line in done.log.splitlines() if "skipped, its loss is not finite" in line]
    assert len(warnings) == done.progress["skipped"] == 4 and all("line3" in line for line in warnings)
    assert all(value.isfinite().all() for value in done.last.values())
    assert done.last["net.1.num_batches_tracked"] == 4


def test_bad_gradients_stop_the_run_and_touch_no_weight(run, tmp_path):
    with pytest.raises(EnhkitError, match="10 steps in a row had a gradient"):
        run("a", "model.bad_gradient=true", "optimizer.weight_decay=0.1")
    state = torch.load(tmp_path / "a/checkpoint.pt", weights_only=True)
    assert state["progress"]["step"] == 8
    untrained = run("b", "optimizer={name: sgd, lr: 1e-30}", "trainer.max_steps=1").checkpoint
    same(state["learner"]["model"], untrained["learner"]["model"])


WORSENING = "data.valid.slope=-2", "trainer.validate_every=epoch", "trainer.max_steps=null", "schedule=constant"


def test_early_stopping_keeps_the_best_and_the_last(run):
    done = run("a", *WORSENING, "trainer.patience=2")
    assert [row["step"] for row in done.history] == [3, 6, 9]
    assert validate(done.config, done.folder / "model")["loss"] == pytest.approx(done.history[0]["loss"])
    assert validate(done.config, done.folder / "last")["loss"] == pytest.approx(done.history[2]["loss"])
    assert run("b", *WORSENING, "trainer.max_epochs=3", "trainer.mode=max").progress["best_step"] == 9


def test_rollback_returns_to_the_last_good_state_and_counts_the_epochs(run):
    good = run("good", *WORSENING, "trainer.max_epochs=1")
    done = run("a", *WORSENING, "trainer.max_epochs=4", "trainer.rollback=true")
    assert (done.progress["step"], done.progress["rollbacks"]) == (12, 3)
    for key in ("model", "average"):
        same(done.checkpoint["learner"][key], good.checkpoint["learner"][key])
    same(*(one.checkpoint["learner"]["optimizers"][0]["state"] for one in (done, good)))


def curve(done, name):
    return [event.value for event in EventAccumulator(str(done.folder / "tensorboard")).Reload().Scalars(name)]


def test_a_plateau_cuts_the_learning_rate(run):
    done = run("a", *WORSENING, "schedule={name: plateau, patience: 2}", "trainer.max_epochs=6", "trainer.log_every=3")
    assert curve(done, "train/lr") == pytest.approx([0.02, 0.02, 0.02, 0.01, 0.01, 0.005])


def test_the_schedule_follows_a_wall_clock_budget(run, fitter, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(fitter, "set_step", lambda self, step: now.__setitem__(0, now[0] + 10 * self.training))
    settings = "trainer.max_steps=null", "trainer.validate_every=100", "trainer.log_every=1", "schedule=linear"
    done = run("a", *settings, "trainer.max_minutes=1")
    assert curve(done, "train/lr") == pytest.approx([0.02, 0.02, 0.016, 0.012, 0.008, 0.004])
    assert [row["step"] for row in done.history] == [6]


def test_tensorboard_gets_curves_pictures_and_audio(run):
    tags = EventAccumulator(str(run("a").folder / "tensorboard")).Reload().Tags()
    assert {"train/loss", "train/mae", "train/waiting", "valid/loss", "valid/mae"} <= set(tags["scalars"])
    assert (sorted(tags["images"]), tags["audio"]) == (["weights/picture", "x/picture"], ["x"])


def test_without_validation_data_some_items_are_held_out(run):
    done = run("a", "data.valid=null", "data.train.count=40", "data.batch_size=2", "trainer.max_steps=19")
    trained = Counter(name for kind, ids in done.calls if kind == "train" for name in ids)
    held = done.calls[-1][1]
    assert len(held) == 2 and not trained.keys() & held and list(trained.values()) == [1] * 38
    assert "holding 2 of the 40" in done.log
    assert "the one training recording" in run("b", "data.valid=null", "data.train.count=1").log


def test_a_changed_config_is_refused_unless_it_is_a_budget(run):
    first = run("a")
    with pytest.raises(ConfigError, match=r"(?s)model.dropout was 0.0 and is now 0.5.*optimizer.lr was 0.02") as error:
        run("a", "optimizer.lr=0.1", "model.dropout=0.5", "trainer.max_steps=20")
    assert "max_steps" not in str(error.value)
    same(run("a", "model.dropout=0").last, first.last)
    assert run("a", "trainer.max_steps=14", "trainer.accumulate=2").progress["step"] == 14


def test_a_model_is_never_replaced_by_a_new_run(run, tmp_path):
    run("a")
    (tmp_path / "a/checkpoint.pt").write_bytes(b"cut short")
    with pytest.raises(ConfigError, match="checkpoint.pt is damaged"):
        run("a")
    (tmp_path / "a/checkpoint.pt").unlink()
    with pytest.raises(ConfigError, match="no checkpoint to resume"):
        run("a")


def test_two_runs_cannot_share_a_folder(run, tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "LOCK_SECONDS", 0)
    with experiment.Experiment(tmp_path / "a").locked(), pytest.raises(ConfigError, match="another run"):
        run("a")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("trainer.max_step=3", "trainer.max_step: unknown key. Did you mean 'max_steps'"),
        ("optimizer.lr=-1", "optimizer: lr must be more than 0"),
        ("optimizer=lion", "optimizer: no optimizer named 'lion'"),
        ("schedule=noam", "noam needs warmup_steps"),
        ("trainer.monitor=mea", "set trainer.mode"),
        ("trainer={monitor: mea, mode: min}", "reports no 'mea'. Did you mean 'mae'"),
        ("trainer.accumulate=5", "4 items cannot be shared"),
        ("trainer.validate_every=0", "validate_every must be at least 1"),
        ("data.train.count=0", "data.train has no items"),
        ("model=null", "needs a `model` section"),
        ("model={separator: rnn}", r"data.train lacks .* no mixture \(add a noisy/"),
        ("trainer.freeze=[nte]", "no part named 'nte'. Did you mean 'net'"),
        ("trainer.freeze=[net]", "no weights to train"),
        ("trainer.metrics=[pesq]", "trainer.metrics: no metric named 'pesq'"),
        ("trainer.metrics=[stoi]", "stoi needs references"),
        ("trainer.monitor=wer", "wer needs transcripts"),
        ("trainer.callbacks=[mlfow]", "trainer.callbacks.0: no callback named"),
        ("task=adversarial", "waveform"),
        ("task={name: distil, teacher: denoise}", "a student must learn references from a mixture"),
        ("data.train=[]", "at least one"),
        ("data.train=[{name: lines, weight: -1}]", "data.train.0.weight must be 0 or more"),
        ("data.train=[lines, {name: lines, cont: 1}]", "data.train.1.cont: unknown key"),
        ("data.batch_size=1e12", "batch_size counts items"),
        ("init=nowhere", "init: nowhere is neither"),
    ],
)
def test_a_bad_config_gets_one_message_and_writes_nothing(toy, tmp_path, setting, message):
    with pytest.raises(ConfigError, match=message):
        train(apply_overrides(toy, [setting]), tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_training_leaves_the_callers_random_numbers_alone(run):
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    run("a", "model.dropout=0.5")
    same(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all() and random.getstate() == before[2]


def test_a_validation_that_is_never_finite_warns_and_keeps_the_latest_weights(run):
    done = run("a", "data.valid.slope=.inf")
    assert done.log.count("loss is not finite") == 3 and done.history[0]["loss"] is None
    same(done.best, done.last)
