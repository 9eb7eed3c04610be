"""A model and a dataset so small that a run takes a fraction of a second."""

import json
import os
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import enhkit
from enhkit.audio import find_audio, read_audio, write_audio
from enhkit.config import apply_overrides, read_config, write_config
from enhkit.layers import zero_padding
from enhkit.training import train


class Lines(enhkit.Dataset):
    """Sequences of unequal length whose target is twice the input. Items in `poisoned` hold a NaN."""

    fields = frozenset({"x", "y"})

    def __init__(self, count: int = 10, slope: float = 2.0, poisoned: tuple[int, ...] | list[int] = (), training=True):
        self.count, self.slope, self.poisoned, self.training = count, slope, poisoned, training

    def __len__(self):
        return self.count

    def item_id(self, index):
        return f"line{index}"

    def item(self, index, rng):
        x = rng.standard_normal(3 + index % 7).astype("f4")
        x[0] = np.nan if index in self.poisoned and self.training else x[0]
        return {"x": x, "y": self.slope * x}


class Fitter(enhkit.Model):
    """Its loss is a mean over samples, so batches weigh differently."""

    calls: list

    def __init__(self, dropout: float = 0.0, batch_norm: bool = False, bad_gradient: bool = False):
        super().__init__(8000)
        norm = nn.BatchNorm1d(16) if batch_norm else nn.Identity()
        layers = nn.Conv1d(1, 16, 1), norm, nn.Tanh(), nn.Dropout(dropout), nn.Conv1d(16, 16, 1), nn.Conv1d(16, 1, 1)
        self.net, self.bad_gradient = nn.Sequential(*layers), bad_gradient
        self.register_buffer("prepared", torch.zeros(()))
        self.register_buffer("calibrated", torch.zeros(()))

    @property
    def fields(self):
        return {"x": "give inputs", "y": "give targets"}

    def predict(self, batch):
        return enhkit.Batch({"y": self.net(batch["x"][:, None])[:, 0]})

    def forward(self, batch):
        lengths = batch.lengths("x")
        weight = batch["x"].new_tensor(batch["x"].numel()) if lengths is None else lengths.sum()
        error = zero_padding(self.predict(batch)["y"].float() - batch["y"], lengths, -1)
        loss = error.square().sum() / weight
        if self.bad_gradient:
            loss = loss + (0 * loss).sqrt()
        self.calls.append(("train" if self.training else "eval", batch.ids))
        return enhkit.Step(loss, weight, {"mae": error.detach().abs().sum() / weight})

    def prepare(self, batches):
        self.prepared += 1 + next(iter(batches))["x"].nan_to_num().abs().mean()

    def calibrate(self, batches):
        self.calibrated.copy_(self.net[-1].bias[0])

    def set_step(self, step):
        self.calls.append(("step", step))

    def preview(self, batch):
        return {"x": enhkit.Audio(batch["x"][0], self.rate), "weights": enhkit.Picture(self.net[4].weight[..., 0])}


class Run:
    def __init__(self, folder, config, calls):
        self.folder, self.config, self.calls = folder, config, calls
        self.history = json.loads((folder / "history.json").read_text())
        self.log = (folder / "train.log").read_text()
        self.last, self.best = (load_file(folder / name / "model.safetensors") for name in ("last", "model"))
        self.checkpoint = torch.load(folder / "checkpoint.pt", weights_only=True)
        self.progress = self.checkpoint["progress"]


@pytest.fixture
def register(monkeypatch):
    """`enhkit.register`, until the test ends."""

    def register(kind, name, part):
        monkeypatch.setitem(enhkit.registry.get_registry().claims, (kind, name), [])
        enhkit.registry.register(kind, name, part)

    return register


@pytest.fixture
def native_half(monkeypatch):
    """Let the trainer use 16 bits on any CPU, so that mixed precision is tested there too."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True, "avx512_fp16": True})


@pytest.fixture
def loopback():
    """The environment in which ranks meet on this machine alone."""
    return os.environ | {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


@pytest.fixture
def run_paired(paired, tmp_path):
    """Train the paired config, with overrides, in a folder of that name."""

    def run_paired(name, *overrides):
        config = apply_overrides(read_config(paired), overrides)
        train(config, tmp_path / name)
        return Run(tmp_path / name, config, [])

    return run_paired


@pytest.fixture
def fitter(monkeypatch, register):
    monkeypatch.setattr(Fitter, "calls", [], raising=False)
    register("model", "fitter", Fitter)
    register("dataset", "lines", Lines)
    return Fitter


@pytest.fixture
def toy(fitter):
    return {
        "model": "fitter",
        "data": {"train": "lines", "valid": {"name": "lines", "count": 7}, "batch_size": 4, "workers": 0},
        "optimizer": {"lr": 0.02},
        "trainer": {"max_steps": 12, "validate_every": 4, "device": "cpu"},
    }


@pytest.fixture
def run(toy, tmp_path):
    """Train the toy config, with overrides, in a folder of that name."""

    def run(name, *overrides):
        config = apply_overrides(toy, overrides)
        Fitter.calls.clear()
        train(config, tmp_path / name)
        return Run(tmp_path / name, config, list(Fitter.calls))

    return run


@pytest.fixture
def paired(tmp_path, sample):
    """A config on paired folders of real audio, with clips of unequal length, 11 for training and 5 for validation."""
    speech, noise = (read_audio(find_audio(sample / kind / "dev")[0], 8000)[0][:, 0] for kind in ("speech", "noise"))
    for index in range(16):
        stretch = slice(1000 * index, 1000 * index + 1500 + 100 * index)
        folder = tmp_path / ("train" if index < 11 else "valid")
        write_audio(folder / f"clean/{index}.wav", speech[stretch], 8000)
        write_audio(folder / f"noisy/{index}.wav", speech[stretch] + noise[stretch], 8000)
    data = {name: {"name": "folders", "path": str(tmp_path / name)} for name in ("train", "valid")}
    config = {
        "model": {"rate": 8000, "separator": {"name": "rnn", "hidden": 8, "layers": 1}},
        "data": data | {"batch_size": 5, "workers": 0},
        "optimizer": {"name": "sgd", "lr": 0.02},
        "trainer": {"max_steps": 6, "validate_every": 3, "device": "cpu"},
    }
    write_config(config, tmp_path / "config.yaml")
    return tmp_path / "config.yaml"
