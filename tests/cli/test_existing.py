"""No file is lost, or opened to others, by a command's defaults."""

import os
import stat
import sys
from pathlib import Path

import pytest
import soundfile
import typer
from typer.testing import CliRunner

import enhkit
from enhkit.cli import Inputs, OutputFolder, Shard, plan_jobs, run_jobs
from enhkit.cli.flags import with_existing_flags

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def peak():
    """A plugin's command that knows nothing of --overwrite or permissions."""

    def peak(inputs: Inputs, output: OutputFolder, shard: Shard = None) -> None:
        def work(job, reader):
            with enhkit.atomic_path(job.output) as partial:
                partial.write_text(str(max(abs(block).max() for block in reader.blocks())))

        run_jobs(plan_jobs(inputs, output, [".txt"], shard=shard), work)

    application = typer.Typer()
    application.command()(with_existing_flags(peak))
    return lambda *arguments: CliRunner().invoke(application, arguments)


@pytest.mark.parametrize("command", ["enhance", "dereverb"])
def test_references_are_replaced_only_on_request(cli, record, names, command):
    record("noisy/a.wav")
    record("noisy/b.wav")
    reference = record("clean/b.wav", seed=1)
    before = reference.read_bytes()
    status, _, errors = cli(command, "noisy", "-o", "clean")
    assert status == 2 and "b.wav already exists" in errors and "--overwrite" in errors
    assert cli(command, "noisy", "-o", "clean", "--overwrite", "--skip-existing")[0] == 2
    assert names("clean") == ["b.wav"]

    status, _, errors = cli(command, "noisy", "-o", "clean", "--skip-existing")
    assert status == 0 and "skipped 1 of 2" in errors
    assert names("clean") == ["a.wav", "b.wav"] and reference.read_bytes() == before
    assert cli(command, "noisy", "-o", "clean", "--skip-existing")[0] == 0
    assert cli(command, "noisy", "-o", "clean", "--overwrite")[0] == 0
    assert reference.read_bytes() == Path("clean/a.wav").read_bytes()


def test_only_a_name_given_in_full_is_replaced(cli, record):
    record("a.wav")
    Path("b.wav").write_text("old")
    assert cli("enhance", "a.wav", "-o", "b.wav", "--skip-existing")[0] == 0
    assert Path("b.wav").read_text() == "old"
    assert cli("enhance", "a.wav", "-o", "b.wav")[0] == 0
    assert soundfile.info("b.wav").frames == 4000
    assert [cli("enhance", "a.wav")[0] for _ in range(2)] == [0, 2]
    assert [cli("enhance", "a.wav", "-o", "out")[0] for _ in range(2)] == [0, 2]


def test_a_job_with_some_outputs_gets_only_the_missing_ones(cli, record, names):
    record("in/a.wav")
    before = record("out/a.wav", seed=1).read_bytes()
    assert cli("enhance", "in", "-o", "out", "--removed", "noise", "--skip-existing")[0] == 0
    assert Path("out/a.wav").read_bytes() == before and names("noise") == ["a.wav"]


def test_a_run_into_the_input_folder_resumes(cli, record, names):
    record("a.wav")
    assert cli("enhance", ".", "-o", "cleaned")[0] == 0
    record("b.wav")
    assert cli("enhance", ".", "-o", "cleaned", "--skip-existing")[0] == 0
    assert names("cleaned") == ["a.wav", "b.wav"]


def test_shards_share_a_folder(cli, record):
    record("in/a.wav")
    record("in/b.wav")
    assert [cli("enhance", "in", "-o", "out", "--shard", shard)[0] for shard in ("1/2", "2/2", "2/2")] == [0, 0, 2]


@pytest.mark.parametrize(
    "arguments, stdin, stdout, message",
    [
        ("- -o a.wav", "a.wav", None, "would replace the input on stdin"),
        ("- -o hard.wav", "a.wav", None, "would replace the input on stdin"),
        ("- -o soft.wav", "a.wav", None, "would replace the input on stdin"),
        ("- -o c.wav --removed a.wav", "a.wav", None, "would replace the input on stdin"),
        ("- -o -", "a.wav", "a.wav", "would replace the input on stdin"),
        ("soft.wav -o -", None, "hard.wav", "would replace the input soft.wav"),
        ("a.wav -o - --removed b.wav", None, "b.wav", "would both be written"),
        ("a.wav -o - --removed -", None, None, "would both be written"),
        ("a.wav -o c.wav --removed ./c.wav", None, None, "would both be written"),
        ("a.wav -o out --removed out/a.wav", None, None, "would both be written"),
        ("a.wav -o c.wav --removed hard.wav", None, None, "would replace the input"),
        ("a.wav -o c.wav --removed .", None, None, "would replace the input"),
        ("a.wav b.wav -o out --removed c.wav", None, None, "needs one file"),
        ("a.wav -o folder", None, None, "is a folder"),
        ("- - -o out", "a.wav", None, "only once"),
    ],
)
def test_no_flag_lets_an_input_or_another_output_go(cli, record, names, monkeypatch, arguments, stdin, stdout, message):
    before = record("a.wav").read_bytes()
    record("b.wav")
    os.link("a.wav", "hard.wav")
    os.symlink("a.wav", "soft.wav")
    os.makedirs("folder/a.wav")
    files = names()
    with open(stdin or os.devnull) as source, open(stdout or os.devnull, "a") as sink, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", source)
        patch.setattr(sys, "stdout", sink)
        status, _, errors = cli("enhance", *arguments.split(), "--overwrite")
    assert status == 2 and message in errors
    assert names() == files and Path("a.wav").read_bytes() == before


def test_a_command_that_does_not_declare_the_flags_is_safe_and_gets_them(peak, record):
    record("a.wav")
    assert peak("a.wav", "-o", "out").exit_code == 0
    Path("out/a.txt").write_text("mine")
    assert isinstance(peak("a.wav", "-o", "out").exception, enhkit.ConfigError)
    assert peak("a.wav", "-o", "out", "--skip-existing").exit_code == 0
    assert Path("out/a.txt").read_text() == "mine"
    assert peak("a.wav", "-o", "out", "--overwrite").exit_code == 0
    assert 0.2 < float(Path("out/a.txt").read_text()) < 1
    assert isinstance(peak("a.wav", "-o", "out").exception, enhkit.ConfigError)


@posix
def test_outputs_and_their_folders_are_as_private_as_the_inputs(cli, peak, record, usual_umask):
    record("in/a private/a.wav").parent.chmod(0o700)
    record("in/open.wav")
    record("in/secret.wav").chmod(0o600)
    assert cli("enhance", "in", "-o", "new/out", "--removed", "noise")[0] == 0
    assert peak("in", "-o", "peaks").exit_code == 0
    for folder, suffix in {"new/out": ".wav", "noise": ".wav", "peaks": ".txt"}.items():
        assert (mode(folder), mode(f"{folder}/a private")) == (0o755, 0o700)
        assert [mode(f"{folder}/{name}{suffix}") for name in ("a private/a", "open", "secret")] == [0o600, 0o644, 0o600]


@posix
def test_a_replaced_private_file_stays_private(cli, record, usual_umask):
    record("a.wav")
    record("b.wav").chmod(0o600)
    assert cli("enhance", "a.wav", "-o", "b.wav")[0] == 0
    assert mode("b.wav") == 0o600
