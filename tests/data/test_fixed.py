import csv
import os
import shutil
import signal
import sys

import numpy as np
import pytest

from enhkit import Part


@pytest.fixture
def mix(cli, sample, tmp_path):
    def mix(*arguments, output="set", count=3):
        common = ["--speech", sample / "speech/train", "--noise", sample / "noise/dev", "--seconds", 0.3]
        return cli("mix", *common, "--count", count, "-o", tmp_path / output, *arguments)

    return mix


def content(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def interrupt(folder):
    for name in (
        "mixtures.csv",
        "noise1/mix000001.wav",
        *(f"{kind}/mix000002.wav" for kind in ("noisy", "clean", "noise1")),
    ):
        (folder / name).unlink()


def test_the_same_command_finishes_a_killed_set(mix, tmp_path):
    mix()
    whole = content(tmp_path / "set")
    interrupt(tmp_path / "set")
    (tmp_path / "set/noise1/.0123456789ab.partial").write_bytes(b"RIFF")
    assert mix()[0] == 0 and content(tmp_path / "set") == whole


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGHUP")
@pytest.mark.parametrize("suffix", [".pcm", "mix000001.wav"])
def test_a_closed_terminal_leaves_no_partial_file(mix, tmp_path, monkeypatch, suffix):
    """The signal comes when the cache, or a mixture, is about to get its name."""
    monkeypatch.setenv("ENHKIT_CACHE", str(tmp_path / "cache"))
    replace = os.replace

    def hang_up(source, target):
        if str(target).endswith(suffix):
            signal.raise_signal(signal.SIGHUP)
        replace(source, target)

    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # It is ignored under nohup.
    try:
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", hang_up)
            assert mix()[0] == 128 + signal.SIGHUP
    finally:
        signal.signal(signal.SIGHUP, before)
    assert not list(tmp_path.rglob("*.partial"))
    assert mix()[0] == 0 and len(content(tmp_path / "set")) == 10


@pytest.mark.parametrize("flags", [[], ["--skip-existing"]])
def test_another_set_is_never_touched(mix, tmp_path, flags):
    mix()
    interrupt(tmp_path / "set")
    before = content(tmp_path / "set")
    status, _, error = mix("--seed", 1, *flags)
    assert status == 2 and "--overwrite" in error and content(tmp_path / "set") == before


def test_a_folder_of_other_files_is_refused(mix, tmp_path, write):
    write(tmp_path / "set/clean/mine.wav", np.ones(9))
    status, _, error = mix()
    assert status == 2 and "mine.wav" in error and len(content(tmp_path / "set")) == 1


def test_a_set_is_replaced_or_made_longer_on_request(mix, tmp_path):
    mix("--seed", 1, output="other", count=4)
    mix()
    assert mix("--seed", 1, "--overwrite")[0] == 0
    assert mix("--seed", 1, "--skip-existing", count=4)[0] == 0
    assert content(tmp_path / "set") == content(tmp_path / "other")
    assert "no part of the set" in mix("--overwrite", count=2)[2]


def test_a_set_never_replaces_its_own_sources(mix, tmp_path):
    mix()
    status, _, error = mix("--speech", tmp_path / "set/clean", "--overwrite")
    assert status == 2 and "would replace the input" in error


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes any bytes as a name")
def test_a_name_in_latin_1(cli, tmp_path, write):
    write(tmp_path / "speech/a.wav", np.sin(np.arange(9000)))
    shutil.move(tmp_path / "speech/a.wav", tmp_path / os.fsdecode(b"speech/caf\xe9.wav"))
    assert (
        cli("mix", "--speech", tmp_path / "speech", "--set", "augment.hiss=1", "--count", 1, "-o", tmp_path / "set")[0]
        == 0
    )
    (row,) = csv.DictReader((tmp_path / "set/mixtures.csv").read_text("utf-8").splitlines())
    assert row["files"].endswith("caf\\xe9.wav")


@pytest.mark.parametrize(("name", "kind"), [("enrolment", "once"), ("far_end", "aligned")])
def test_a_set_with_an_input_can_be_trained_on(mix, tmp_path, model_with, name, kind):
    assert mix("--input", name)[0] == 0
    dataset = Part({"name": "folders", "path": tmp_path / "set"}).build("dataset", model=model_with(**{name: kind}))
    item = dataset.item(0, np.random.default_rng(0))
    np.testing.assert_allclose(item["mixture"], (item["references"] + item["noises"])[0], atol=1e-4)
    assert (len(item[name]) == 4800) == (kind == "aligned")
