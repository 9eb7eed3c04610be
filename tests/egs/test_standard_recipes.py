"""Each recipe's run.sh on a miniature of its corpus. Its enhkit commands are noted and then run in this process."""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import enhkit
from enhkit.audio import audio_info, find_audio, read_audio, write_audio
from enhkit.config import read_config
from enhkit.training import TrainingConfig

EGS = Path(__file__).parents[2] / "egs"
RECIPES = ["quickstart", "voicebank_demand", "librimix", "wsj0_2mix", "dns"]
TINY = ["model.separator={name: rnn, hidden: 4, layers: 1}", "trainer.max_steps=2", "trainer.precision=32"]
TINY += ["data.batch_size=2", "data.workers=0", "data.train.seconds=0.5"]


@pytest.fixture
def work(tmp_path):
    return tmp_path / "it's #1 work"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "Bob's corpus: [a=1]"


@pytest.fixture
def shell(tmp_path, work):
    """Run a run.sh; gives the finished process and the enhkit commands that it asked for."""
    noted, stand_in = tmp_path / "commands", tmp_path / "bin/enhkit"
    stand_in.parent.mkdir()
    stand_in.write_text(f"#!/bin/sh\n{{ printf '%s\\0' \"$@\"; echo; }} >> '{noted}'\n")
    stand_in.chmod(0o755)
    path = os.pathsep.join([str(stand_in.parent), str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(recipe, *arguments):
        noted.write_text("")
        command = [EGS / recipe / "run.sh", "--work", work, *arguments]
        done = subprocess.run(command, env=os.environ | {"PATH": path}, cwd=tmp_path, capture_output=True, text=True)
        return done, [line.split("\0")[:-1] for line in noted.read_text().splitlines()]

    return run


@pytest.fixture
def recipe(shell, cli, work, tmp_path, monkeypatch):
    """Run all stages; gives the number of files with a score, by test set."""
    monkeypatch.setenv("ENHKIT_CACHE", str(tmp_path / "cache"))

    def run(name, *arguments):
        done, commands = shell(name, *arguments, *TINY)
        assert done.returncode == 0, done.stderr
        for command in commands:
            shortened = {"mix": ["--count", "2", "--seconds", "1"], "score": ["--metrics", "si_snr"]}
            status, _, error = cli(*command, *shortened.get(command[0], []))
            assert status == 0, error
        reports = work.glob("*/*.html")
        return {file.stem: json.loads(file.with_suffix(".json").read_text())["count"]["si_snr"] for file in reports}

    return run


@pytest.fixture
def clips(sample):
    """Half a second of each of three voices, and of a noise, at a given rate."""
    files = [find_audio(folder)[0] for folder in sorted((sample / "speech/train").iterdir())[:3]]
    files.append(find_audio(sample / "noise/dev")[0])
    return lambda rate: np.stack([read_audio(file, rate, 16000, 24000)[0][:, 0] / 2 for file in files])


def test_quickstart(recipe):
    assert recipe("quickstart", "data.valid.count=2") == {"test": 2}


def test_voicebank_demand(recipe, clips, root, work):
    speech, *_, noise = clips(48000)
    names = {"trainset_28spk": ["p226_001", "p227_001", "p228_001", "p287_001"], "testset": ["p232_001", "p257_001"]}
    for part in names:
        for name in names[part]:
            write_audio(root / f"clean_{part}_wav/{name}.wav", speech, 48000)
            write_audio(root / f"noisy_{part}_wav/{name}.wav", speech + noise, 48000)
    assert recipe("voicebank_demand", root) == {"test": 2}
    stems = {split: [file.stem for file in find_audio(work / "data" / split / "clean")] for split in ("train", "valid")}
    assert stems == {"train": ["p227_001", "p228_001"], "valid": ["p226_001", "p287_001"]}
    assert audio_info(work / "dccrn/test/p232_001.wav").rate == 16000


def test_wsj0_2mix(recipe, clips, root):
    first, second, *_ = clips(8000)
    for split, (folder, signal) in product(
        ["tr", "cv", "tt"], [("s1", first), ("s2", second), ("mix", first + second)]
    ):
        write_audio(root / f"2speakers/wav8k/min/{split}/{folder}/011a0101_0.0611_401c020r_-0.0611.wav", signal, 8000)
    assert recipe("wsj0_2mix", root) == {"test": 1}


@pytest.mark.parametrize(("talkers", "khz", "mix"), [(2, 8, "mix_clean"), (3, 16, "mix_both")])
def test_librimix(recipe, clips, root, work, talkers, khz, mix):
    *voices, noise = clips(khz * 1000)
    signals = {f"s{number}": voice for number, voice in enumerate(voices[:talkers], 1)}
    clean = sum(signals.values())
    signals |= {"noise": noise, "mix_clean": clean, "mix_both": clean + noise, "mix_single": voices[0] + noise}
    for split, folder in product(["train-360", "dev", "test"], signals):
        write_audio(
            root / f"wav{khz}k/min/{split}/{folder}/19-198-0001_27-123349-0024.wav", signals[folder], khz * 1000
        )
    assert recipe("librimix", root, "--khz", str(khz), f"--mix={mix}") == {"test": 1}
    model = enhkit.load_model(next(work.iterdir()))
    assert (model.num_sources, model.rate) == (talkers, khz * 1000)


def test_dns(recipe, clips, root, work):
    *voices, noise = clips(16000)
    for reader, part in product(range(3), range(2)):
        write_audio(root / f"datasets/clean/book_0000{part}_chp_0009_reader_0670{reader}_0.wav", voices[reader], 16000)
        write_audio(root / f"datasets/noise/--{reader}_cCGK4M.wav", noise, 16000)
    for name, number in product(["no_reverb", "with_reverb"], [1, 12]):
        folder = root / "datasets/test_set/synthetic" / name
        write_audio(folder / f"clean/clean_fileid_{number}.wav", voices[0], 16000)
        write_audio(folder / f"noisy/clnsp1_bus_3_snr0_tl-21_fileid_{number}.wav", voices[0] + noise, 16000)
    assert recipe("dns", root, "data.valid.count=2", "data.valid.seconds=1") == {"no_reverb": 2, "with_reverb": 2}
    readers = [sorted(os.listdir(work / "data" / split / "speech")) for split in ("valid", "train")]
    assert readers == [["reader_06700"], ["reader_06701", "reader_06702"]]


def test_stages_and_wrong_usage(shell, root):
    root.mkdir()
    assert [command[0] for command in shell("wsj0_2mix", root, "--stage", "2", "--stop-stage", "3")[1]] == [
        "train",
        "separate",
    ]
    for arguments, message in [
        ([root], "lacks the folders: wav8k/min/tr/mix"),
        ([], "name the corpus folder"),
        ([root, "--stages", "2"], "there is no option --stages"),
        ([root, "--config", "lstm"], "one of: dprnn sepformer tcn tfgridnet"),
    ]:
        done, commands = shell("wsj0_2mix", *arguments)
        assert (done.returncode, commands) == (2, []) and message in done.stderr


@pytest.mark.parametrize("name", RECIPES)
def test_the_configs_build_at_full_size(name):
    files = list((EGS / name / "conf").glob("*.yaml"))
    assert files
    for file in files:
        model = enhkit.build_model(TrainingConfig.parse(read_config(file)).model)
        assert name == "quickstart" or sum(parameter.numel() for parameter in model.parameters()) > 2e6
