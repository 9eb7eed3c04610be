"""A plugin author's way through the scaffold and the docs, with the stock commands."""

import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile

import enhkit
from enhkit.config import read_config, write_config

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


@pytest.fixture
def run(cli):
    def run(*arguments):
        status, out, error = cli(*arguments)
        assert status == 0, f"{arguments}\n{out}{error}"
        return out

    return run


def test_the_tutorial_then_separating_and_streaming(run, site, restart, sample, monkeypatch):
    monkeypatch.setattr("enhkit.metrics.speed._BUDGET_SECONDS", 1e-6)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    brief = ["trainer.max_steps=2", "data.workers=0", "data.train.count=4", "data.train.seconds=0.5"]
    shorter = {"train": brief, "mix": ["--count", "2", "--seconds", "2"]}
    for language, text in blocks("tutorial.md"):
        if language == "python":  # Where an editable install would read it from.
            (site / "enhkit_my_net/separator.py").write_text(text, encoding="utf-8")
            restart()
            shorter["check"] = ["--skip", "onnx"]  # The export further down covers it.
            continue
        for line in text.replace("$AUDIO", shlex.quote(str(sample))).splitlines():
            program, *arguments = shlex.split(line)
            if program == "cd":
                monkeypatch.chdir(*arguments)
            elif program == "pip":
                offline = ["--no-index", "--no-build-isolation", "--no-compile", "--target", site, "."]
                subprocess.run([sys.executable, "-m", "pip", "install", *offline], check=True)
                restart()
            else:
                out = run(*arguments, *shorter.get(arguments[0], []))
                assert arguments[0] != "check" or re.search(r"\n(10|11) passed\n$", out)
    assert read_config("exp/model/config.yaml")["plugins"]["enhkit-my-net"] == "0.1.0"
    on_torch, on_onnx = (soundfile.read(name)[0] for name in ("enhanced/mix000000.wav", "clean.wav"))
    assert on_torch.std() > 1e-3 and np.abs(on_torch - on_onnx).max() < 1e-4

    run("train", "train.yaml", "-o", "two", f"data.train.speech={sample}/speech/train", "data.train.noise=null",
        "model.num_sources=2", *brief)  # fmt: skip
    run("separate", "dev/noisy/mix000000.wav", "-o", "talkers", "--model", "two/model")
    talkers = np.stack([soundfile.read(f"talkers/mix000000_s{n}.wav")[0] for n in (1, 2)], 1)
    command = [sys.executable, "-P", "-m", "enhkit", "stream", "--rate", "16000", "--model", "two/model"]
    raw = soundfile.read("dev/noisy/mix000000.wav", dtype="int16")[0].tobytes()
    streamed = subprocess.run(command, input=raw, capture_output=True, check=True).stdout
    assert talkers.std() > 1e-3 and np.abs(np.frombuffer(streamed, "<i2").reshape(-1, 2) / 32768 - talkers).max() < 2e-4


def test_the_reference_has_a_working_example_of_every_kind(install, site, run, cli, sample):
    hook, *parts = (text for language, text in blocks("plugins.md") if language == "python")
    install("mine", hook, parts="\n\n".join(parts))
    import enhkit_mine.parts

    pages = "".join(text for page in ("mixing.md", "training-plugins.md", "engines.md") for _, text in blocks(page))
    elsewhere = {*re.findall(r'enhkit\.register\("(\w+)"', pages), "discriminator"}  # tasks.md describes that one.
    assert {record.kind for record in enhkit_mine.enhkit_records()} | elsewhere == set(enhkit.registry.KINDS)
    enhkit_mine.parts.test_mapper()
    loss = [{"output": "mask", "criterion": "mse", "target": "wiener"}, {"criterion": "cubic"}]
    for folder, model in {
        "a": {"name": "level"},
        "b": {"separator": {"name": "rnn", "hidden": 4}, "loss": loss},
    }.items():
        data = {"train": "tones", "valid": "tones", "batch_size": 2, "workers": 0}
        write_config({"model": model, "data": data, "trainer": {"max_steps": 2, "average": 0}}, "train.yaml")
        run("train", "train.yaml", "-o", folder)
    assert enhkit.load_model("a/model").gain < 1 and "parameters" in run("info", "a/model")
    enhkit.save_model(enhkit.load_model("b/model"), site / "enhkit_mine/bundled/my-model", half=True)
    speech = sample / "speech/dev/librivox/austen-0880.flac"
    run("enhance", speech, "-o", "clean.flac", "--model", "my-model")
    (before, _), (after, _) = soundfile.read(speech), soundfile.read("clean.flac")
    assert f"{abs(before - after).max():.3f} (1)" in run(
        "score", "--ref", speech, "--est", "clean.flac", "--metrics", "peak_error"
    )
    run("peak", speech, "-o", "peaks")
    assert float(Path("peaks/austen-0880.txt").read_text()) == pytest.approx(abs(before).max())


@pytest.mark.parametrize("name", ["My_Net2", "null", "state", "none"])
def test_the_scaffold_is_valid_under_an_awkward_name(run, site, name, monkeypatch):
    run("new", name, "-o", "a folder/here")
    monkeypatch.chdir("a folder/here")
    (package,) = tomllib.loads(Path("pyproject.toml").read_text())["project"]["entry-points"]["enhkit"].values()
    (record,) = runpy.run_path(f"{package}/__init__.py")["enhkit_records"]()
    separator = runpy.run_path(f"{package}/separator.py")[record.target.partition(":")[2]]
    assert issubclass(separator, enhkit.MaskSeparator) and separator.causal
    assert read_config("train.yaml")["model"]["separator"]["name"] == record.name == name.lower()
    checked = []
    monkeypatch.setattr("enhkit.testing.check_separator", checked.append)
    runpy.run_path("tests/test_separator.py")["test_passes_the_checks"]()
    assert checked[0]["name"] == record.name


@pytest.mark.parametrize("name", ["../up", "2fast", "a b", "naïve", "a\n", "", "RNN", "tts", "site"])
def test_new_refuses_a_bad_or_taken_name_and_writes_nothing(cli, site, name):
    (site / "keep.txt").touch()
    assert cli("new", name)[0] == 2
    assert [path.name for path in site.parent.rglob("*")] == ["site", "keep.txt"]
