"""The commands and programs of the how-to pages, as they are printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import soundfile

from enhkit.audio import read_audio, write_audio

ROOT = Path(__file__).parents[2]
RATE = 16000


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def commands(page):
    """The arguments of each `enhkit` command on a page."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("enhkit ")]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def succeed(*arguments):
        status, output, errors = cli(*arguments)
        assert status == 0, errors
        return output

    return succeed


@pytest.fixture
def voices(sample):
    """Four seconds each of a man and a woman."""
    names = "librivox/austen-0870.flac", "june/vm-review.flac"
    return [read_audio(sample / "speech/dev" / name, RATE)[0][: 4 * RATE, 0] for name in names]


def test_getting_started(run):
    Path("egs").symlink_to(ROOT / "egs")
    mix, enhance, score = commands("README.md")
    run(*mix)
    run(*enhance)
    run(*score, "--metrics", "si_snr")
    clean, noisy, enhanced = (soundfile.read(f"try/{name}/mix000000.wav")[0] for name in ("clean", "noisy", "enhanced"))
    assert np.std(enhanced - clean) < 0.7 * np.std(noisy - clean)


def test_cleaning(run, voices):
    Path("recordings").mkdir()
    write_audio("recordings/take.flac", voices[0], RATE)
    write_audio("film.mp4", voices[0], RATE)
    for command in commands("cleaning.md"):
        run(*command)
    for name in "clean.mp4", "removed.wav", "sound.wav", "cleaned/take.flac":
        assert len(read_audio(name)[0]) == len(voices[0])

    Path("clean.mp4").unlink()
    (program,) = blocks("media.md", "python")
    exec(program, {})
    assert len(read_audio("clean.mp4")[0]) == len(voices[0])


def test_conversations(run, voices):
    for name in "call.wav", "meeting.wav", "interview.mp4":
        write_audio(name, np.concatenate(voices), RATE)
    write_audio("anna.wav", voices[1], RATE)
    for command in commands("conversations.md"):
        run(*command)
    turns = [line.split() for line in Path("talkers/meeting.rttm").read_text().splitlines()]
    assert turns[0][7] == "s1" and float(turns[0][3]) < 1

    names = {}
    (program,) = blocks("conversations.md", "python")
    exec(program, names)
    for output in names["second"], names["anna"], read_audio("cleaned/call_s2.wav")[0]:
        his_turn, her_turn = np.split(output, 2)
        assert his_turn.std() < 0.1 * her_turn.std()


def test_fine_tuning(run, sample):
    Path("corpus").symlink_to(sample)
    (config,) = blocks("fine-tuning.md", "yaml")
    Path("tune.yaml").write_text(config)
    mix, train, before, after, score, _export = commands("fine-tuning.md")  # tests/export covers the slow last step.
    run(*mix, "--count", 2)
    run(*train, "trainer.max_steps=1", "data.batch_size=2", "data.valid.count=2", "data.workers=0")
    run(*before)
    run(*after)
    table = run(*score, "--metrics", "si_snr", "--jobs", 1)
    assert "before" in table and "after" in table and Path("report.html").exists()
