import json
import os
import sys
from importlib.metadata import entry_points
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import soundfile

from enhkit.registry import Registry, get_registry


@pytest.fixture(scope="session")
def speech(sample):
    """Three stretches of real speech, 1.5 s each at 16 kHz."""
    files = ["librivox/austen-0880.flac", "june/vm-review.flac", "librivox/austen-0930.flac"]
    return [soundfile.read(sample / "speech/dev" / name, dtype="float32")[0][4000:28000] for name in files]


@pytest.fixture(scope="session")
def add_noise():
    def add(audio, snr, seed=0):
        noise = np.random.default_rng(seed).standard_normal(len(audio), np.float32)
        return audio + noise * np.float32(audio.std() * 10 ** (-snr / 20))

    return add


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a float WAV under the working directory, which is empty at first."""
    monkeypatch.chdir(tmp_path)

    def write(name, audio, rate=16000):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, audio, rate, "FLOAT" if name.endswith(".wav") else None)

    return write


@pytest.fixture
def folders(write, speech, add_noise):
    """Recordings a, b and c as clean/, noisy/ (0 dB) and enhanced/ (10, 15 and 20 dB)."""
    for index, (name, audio) in enumerate(zip("abc", speech, strict=True)):
        write(f"clean/{name}.wav", audio)
        write(f"noisy/{name}.wav", add_noise(audio, 0))
        write(f"enhanced/{name}.wav", add_noise(audio, 10 + 5 * index))


@pytest.fixture
def in_this_process(monkeypatch):
    """Score without starting a worker, which takes a second."""
    monkeypatch.setattr("enhkit.metrics.workers.Worker.call", lambda self, function, *arguments: function(*arguments))


@pytest.fixture
def score(cli):
    """Gives the exit status, the JSON and stderr; the metric is si_snr unless others are named."""

    def run(*arguments, metrics="si_snr"):
        Path("scores.json").unlink(missing_ok=True)
        status, _, error = cli("score", *arguments, "--json", "scores.json", *["--metrics", metrics] * bool(metrics))
        return status, json.loads(Path("scores.json").read_text()) if status < 2 else None, error

    return run


@pytest.fixture
def add_metrics(tmp_path, monkeypatch):
    """Install a plugin from its source. `names` are the metrics that it defines."""

    def add(source, *names):
        record = tmp_path / "site/enhkit_extra-1.0.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: enhkit-extra\nVersion: 1.0\n")
        (record / "entry_points.txt").write_text("[enhkit]\nextra = enhkit_extra\n")
        records = f"[enhkit.Record('metric', name, 'enhkit_extra:' + name) for name in {names}]"
        hook = f"import enhkit\n@enhkit.hookimpl\ndef enhkit_records(): return {records}\n"
        (tmp_path / "site/enhkit_extra.py").write_text(f"{hook}from enhkit.metrics import Metric\n{dedent(source)}")
        registry = get_registry()
        monkeypatch.syspath_prepend(tmp_path / "site")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
        monkeypatch.setattr(registry, "claims", Registry(entry_points(group="enhkit")).claims)

    yield add
    sys.modules.pop("enhkit_extra", None)
