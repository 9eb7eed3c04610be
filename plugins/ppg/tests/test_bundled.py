"""The bundled model on real speech."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from enhkit.audio import find_audio, read_audio, resample
from enhkit.inference import open_graph
from enhkit_ppg import Extractor
from enhkit_ppg.graph import GRAPH, GraphExtractor
from enhkit_ppg.phones import ARPABET

RECIPE = Path(__file__).parents[3] / "egs/ppg"


@pytest.fixture(scope="module")
def extractor():
    return Extractor()


@pytest.fixture(scope="module")
def speech(sample):
    return read_audio(find_audio(sample / "speech/dev/librivox")[0], 16000)[0][:64000, 0]


def test_the_command_needs_no_options(cli, sample, tmp_path):
    source = find_audio(sample / "speech/dev/librivox")[0]
    assert cli("ppg", source, "-o", tmp_path)[0] == 0
    assert (tmp_path / "phones.txt").read_text().split() == list(ARPABET)
    assert len(set(np.load(tmp_path / f"{source.stem}.npy").argmax(1))) > 10


@pytest.mark.parametrize(("gain", "rate"), [(0.01, 16000), (30, 16000), (1, 44100)])
def test_level_and_rate_do_not_matter(extractor, speech, gain, rate):
    changed = extractor.posteriors(resample(speech * gain, 16000, rate), rate)
    assert np.abs(changed - extractor.posteriors(speech, 16000)).sum(1).mean() < 0.03


def test_a_stretch_is_the_same_across_a_chunk_boundary(extractor, speech):
    before = np.random.default_rng(0).standard_normal(28 * 16000)
    inside, alone = extractor.posteriors(np.r_[before, speech, before], 16000), extractor.posteriors(speech, 16000)
    margin = extractor.classifier.context
    np.testing.assert_allclose(inside[2800 : 2800 + len(alone)][margin:-margin], alone[margin:-margin], atol=1e-4)


@pytest.mark.parametrize("level", [0, 1e-4, 0.1])
def test_silence_and_hiss_are_silence(extractor, level):
    noise = level * np.random.default_rng(0).standard_normal(48000)
    assert np.mean(extractor.posteriors(noise, 16000).argmax(1) == 0) > 0.98


def test_the_recipe_aligns_unseen_speech_and_the_model_agrees(corpus, tmp_path):
    pytest.importorskip("pocketsphinx")
    audio = corpus / "speech/dev"
    (tmp_path / "text").write_text("\n".join((audio / "text").read_text().splitlines()[::25]))

    def run(script, *arguments):
        return subprocess.run([sys.executable, RECIPE / script, *arguments], capture_output=True, text=True, check=True)

    (tmp_path / "dev.ctm").write_text(run("align.py", audio, tmp_path / "text").stdout)
    report = run("evaluate.py", "ppg", audio, tmp_path / "dev.ctm").stdout
    assert float(report.removeprefix("clean: ").partition("%")[0]) > 78


@pytest.mark.parametrize("size", [1, 159, 2000, 40000])
def test_its_graph_gives_what_torch_does(extractor, sample, size):
    speech = read_audio(sample / "speech/dev/librivox/austen-0880.flac", 16000)[0][5000:][:size]
    actual = GraphExtractor(open_graph("ppg", GRAPH)).posteriors(speech, 16000)
    np.testing.assert_allclose(actual, extractor.posteriors(speech, 16000), atol=1e-4)


def test_the_command_imports_no_torch(sample, tmp_path):
    source = sample / "speech/dev/librivox/austen-0880.flac"
    command = [sys.executable, "-X", "importtime", "-m", "enhkit", "ppg", source, "-o", tmp_path, "--textgrid"]
    assert not re.search(
        r"\| +torch$", subprocess.run(command, check=True, capture_output=True, text=True).stderr, re.M
    )
    assert np.load(tmp_path / "austen-0880.npy").shape[1] == 40
