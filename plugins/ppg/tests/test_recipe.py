"""The scripts of egs/ppg that prepare a corpus."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import enhkit
from enhkit_ppg import Corpus, Labels

RECIPE = Path(__file__).parents[3] / "egs/ppg"


def run(script, *arguments):
    command = [sys.executable, RECIPE / script, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def test_common_voice_links_each_validated_clip_once(tmp_path):
    (tmp_path / "cv/clips").mkdir(parents=True)
    for name in ("one", "two", "rejected"):
        (tmp_path / f"cv/clips/{name}.mp3").write_text(name)
    rows = ["client_id\tpath\tsentence", 'ann\tone.mp3\t"No, she said', "bob\ttwo.mp3\tA|B", "bob\tlost.mp3\tGone"]
    (tmp_path / "cv/validated.tsv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert run("common_voice.py", tmp_path / "cv", tmp_path / "train").splitlines() == ['one "No, she said', "two A B"]
    links = {path.parent.name: path.read_text() for path in tmp_path.glob("train/*/*")}
    assert links == {"cv-ann": "one", "cv-bob": "two"}
    assert run("common_voice.py", tmp_path / "cv", tmp_path / "train") == ""


def test_a_ctm_and_its_kaldi_form_give_the_same_frames(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(9600), 16000)
    (tmp_path / "a.ctm").write_text("a 1 0.00 0.07 SIL\na 1 0.07 0.22 ZH\na 1 0.29 0.31 AA\n")
    (tmp_path / "ali.1.txt").write_text(run("ctm_to_ali.py", tmp_path / "a.ctm"))
    model = enhkit.build_model({"name": "ppg", "encoder": "mfcc"})
    for labels in (Labels(tmp_path / "a.ctm"), Labels(tmp_path / "ali.1.txt", hop_ms=5)):
        (utterance,) = Corpus(tmp_path, labels, model.space, model.phones).utterances
        assert [model.phones[index] for index in utterance.phones] == ["SIL"] * 14 + ["ZH"] * 44 + ["AA"] * 62


@pytest.mark.usefixtures("corpus")  # It downloads a model, so it runs only where the outside audio does.
def test_only_recordings_without_a_text_are_transcribed(sample, tmp_path):
    pytest.importorskip("transformers")
    for name in ("known", "new"):
        shutil.copy(sample / "speech/dev/librivox/austen-0880.flac", tmp_path / f"{name}.flac")
    (tmp_path / "text").write_text("known some words\n")
    (line,) = run("transcribe.py", tmp_path, "--model", "openai/whisper-tiny").splitlines()
    assert line.startswith("new ") and "young man" in line
