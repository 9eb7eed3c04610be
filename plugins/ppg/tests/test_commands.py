import kaldiio
import numpy as np
import parselmouth as praat
import pytest
import soundfile
from matplotlib.image import imread

import enhkit
from enhkit_ppg import Corpus, Extractor, Labels


@pytest.fixture
def ppg(cli, model, tmp_path):
    enhkit.save_model(model, tmp_path / "model")
    return lambda *arguments: cli("ppg", *arguments, "-o", tmp_path / "out", "--model", tmp_path / "model")


def test_a_tree_with_one_bad_file(ppg, model, tones, tmp_path):
    (tmp_path / "audio/bad.wav").write_text("not audio")
    status, _, errors = ppg(tmp_path / "audio", "--mfcc", "--textgrid", "--ark")
    out = tmp_path / "out"
    assert status == 1 and "bad.wav" in errors and not list(out.glob("bad*"))
    assert (out / "phones.txt").read_text() == "SIL\nAA\nIY\n"
    archive, index = dict(kaldiio.load_ark(str(out / "ppg.ark"))), kaldiio.load_scp(str(out / "mfcc.scp"))
    segments = Corpus(tmp_path / "audio", Labels(out / "0"), model.space, model.phones).utterances
    assert len(archive) == 8 and len(segments) == 4
    for utterance in segments:
        key = f"0/7/{utterance.name}"
        posteriors, mfcc = np.load(out / f"{key}.npy"), np.load(out / f"{key}.mfcc.npy")
        np.testing.assert_array_equal(posteriors, Extractor(model).posteriors(*soundfile.read(utterance.source)))
        np.testing.assert_array_equal(archive[key], posteriors)
        np.testing.assert_array_equal(index[key], mfcc)
        assert len(utterance.phones) == len(posteriors)
        assert mfcc.shape == (len(tones[utterance.name]), 39)


@pytest.mark.parametrize(("size", "frames"), [(0, 0), (48000, 101)])
def test_every_output_of_empty_and_silent_files(ppg, tmp_path, size, frames):
    soundfile.write(tmp_path / "a.wav", np.zeros((size, 2)), 48000)
    assert ppg(tmp_path / "a.wav", "--picture", "--textgrid", "--mfcc", "--ark")[0] == 0
    assert np.load(tmp_path / "out/a.npy").shape == (frames, 3) and imread(tmp_path / "out/a.png").std() > 0


def test_praat_opens_the_textgrid_and_its_edits_are_kept(ppg, tones, tmp_path):
    ppg(source := tmp_path / "audio/0/7/0-7-0000.flac", "--textgrid")
    grid = praat.read(path := str(tmp_path / "out/0-7-0000.TextGrid"))
    assert grid.xmax == pytest.approx(soundfile.info(source).duration)
    grid.save(path)
    assert ppg(source, "--textgrid", "--overwrite")[0] == 2


@pytest.mark.parametrize("name", ["phones.txt", "0-7-0000.TextGrid"])
def test_only_its_own_files_are_replaced(ppg, tones, tmp_path, name):
    arguments = tmp_path / "audio/0/7/0-7-0000.flac", "--textgrid", "--overwrite"
    assert ppg(*arguments)[0] == ppg(*arguments)[0] == 0
    (tmp_path / "out" / name).write_text("a week of work")
    status, _, errors = ppg(*arguments)
    assert status == 2 and name in errors and (tmp_path / "out" / name).read_text() == "a week of work"


def test_a_resumed_run_leaves_what_exists_and_archives_everything(ppg, tones, tmp_path):
    folder, out = tmp_path / "audio/0/7", tmp_path / "out"
    assert ppg(folder / "0-7-0000.flac", "--ark")[0] == 0
    np.save(out / "0-7-0000.npy", np.ones((2, 3), np.float32))
    for inputs, existing in [(folder, "0-7-0000.npy"), (folder / "0-7-0001.flac", "ppg.ark")]:
        status, _, errors = ppg(inputs, "--ark")
        assert status == 2 and existing in errors
    assert ppg(folder, "--ark", "--mfcc", "--skip-existing")[0] == 0
    archive = dict(kaldiio.load_ark(str(out / "ppg.ark")))
    assert len(archive) == len(list(out.glob("*.mfcc.npy"))) == 4 and archive["0-7-0000"].shape == (2, 3)


def test_archive_ids_hold_no_spaces(ppg, tmp_path):
    soundfile.write(tmp_path / "a b.wav", np.zeros(100), 16000)
    status, _, errors = ppg(tmp_path / "a b.wav", "--ark")
    assert status == 2 and "spaces" in errors and not (tmp_path / "out").exists()


def test_check_lists_every_offender(cli, tones, tmp_path):
    check = "ppg-check", tmp_path / "audio", tmp_path / "ali.1.txt"
    status, report, _ = cli(*check, "--hop-ms", 10)
    assert status == 0 and report.startswith("8 usable")
    status, report, _ = cli(*check, "--hop-ms", 5, "--classes", 2)
    assert status == 1 and [line.split(":")[0] for line in report.splitlines()[:-1]] == list(tones)
    assert report.count("max_gap") == report.count("range 1 to 2: '3'") == 8
    (tmp_path / "c.yaml").write_text("model: {name: ppg, classes: 2}\ndata: {train: {labels: {hop_ms: 10}}}")
    status, report, _ = cli(*check, "--config", tmp_path / "c.yaml")
    assert status == 1 and "max_gap" not in report and "8 at fault" in report
    assert cli(*check)[0] == 2
