"""The networks that imports fill, and reading torch files. These need neither Asteroid nor SpeechBrain."""

import os

import pytest
import torch

import enhkit
from enhkit.audio import write_audio
from enhkit.config import write_config
from enhkit.metrics import score_arrays
from enhkit.testing import check_separator

CONV = {"name": "conv", "size": 12, "window": 32, "hop": 16, "activation": "linear", "align": "valid"}
ROUNDED = {"name": "rounded-conv", "size": 12, "window": 41, "hop": 20}
STACK = {"layers": 1, "heads": 2, "hidden": 8}
NETWORKS = [
    (CONV, {"name": "asteroid-dprnn", "size": 8, "hidden": 4, "chunk": 20, "hop": 10, "blocks": 1, "gated": True}),
    (CONV, {"name": "asteroid-dptnet", "hidden": 4, "chunk": 20, "hop": 10, "blocks": 1}),
    (CONV | {"size": 34}, {"name": "asteroid-dccrn", "channels": [2, 2]}),
    (ROUNDED, {"name": "asteroid-sudormrf", "size": 8, "blocks": 1}),
    (ROUNDED, {"name": "asteroid-sudormrf", "size": 8, "blocks": 1, "improved": False, "activation": "softmax"}),
    (CONV, {"name": "speechbrain-sepformer", "size": 8, "chunk": 20, "blocks": 1, "intra": STACK, "inter": STACK}),
]


@pytest.mark.parametrize(("encoder", "separator"), NETWORKS)
def test_the_checks_pass(encoder, separator):
    check_separator(separator, encoder=encoder, rate=8000, num_sources=2)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_file_that_would_run_code_is_not_read(refusal, tmp_path):
    torch.save({"infos": MakesFolder(tmp_path / "made")}, tmp_path / "model.pth")
    assert "mkdir, and is not read" in refusal("import-asteroid", tmp_path / "model.pth")
    assert not (tmp_path / "made").exists()


def test_files_that_are_not_weights(refusal, tmp_path):
    path = tmp_path / "model.pth"
    assert "does not exist" in refusal("import-asteroid", path)
    assert "holds none of" in refusal("import-asteroid", tmp_path)
    torch.save({"weight": torch.ones(500)}, path)
    path.write_bytes(path.read_bytes()[:1000])
    assert "damaged" in refusal("import-asteroid", path)
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 20130704\n")
    assert "git lfs pull" in refusal("import-asteroid", path)


@pytest.fixture
def folder(imported, tmp_path):
    """A small Asteroid model of two talkers, imported."""
    models = pytest.importorskip("asteroid.models")
    theirs = models.SuDORMRFImprovedNet(2, bn_chan=8, num_blocks=1, n_filters=16)
    torch.save(theirs.serialize(), tmp_path / "best_model.pth")
    return imported("import-asteroid", tmp_path / "best_model.pth")


def test_an_import_can_be_fine_tuned(folder, cli, sample, tmp_path):
    mixing = {"name": "mixing", "speech": str(sample / "speech/train"), "seconds": 0.5}
    config = {
        "init": str(folder),
        "data": {"train": mixing, "valid": mixing | {"count": 4}, "batch_size": 2, "workers": 0},
        "optimizer": {"lr": 0.01},
        "trainer": {"max_steps": 10},
    }
    write_config(config, tmp_path / "tune.yaml")
    status, _, errors = cli("train", tmp_path / "tune.yaml", "-o", tmp_path / "exp")
    assert status == 0, errors
    before, after = (enhkit.load_model(path).separator.head.weight for path in (folder, tmp_path / "exp"))
    assert 0 < (after - before).norm() < before.norm()


def test_an_import_can_teach(folder, cli, sample, noisy, tmp_path):
    """From recordings without references, the student comes nearer to the teacher."""
    student = {"rate": 8000, "num_sources": 2, "encoder": CONV, "separator": {"name": "rnn", "hidden": 8, "layers": 1}}
    enhkit.save_model(enhkit.build_model(student), tmp_path / "student")
    mixture = noisy(8000)[8000:12000]
    for index in range(4):
        write_audio(tmp_path / f"recordings/{index}.wav", mixture, 8000)
    recordings = {"name": "folders", "path": str(tmp_path / "recordings")}
    config = {
        "init": str(tmp_path / "student"),
        "task": {"name": "distil", "teacher": str(folder)},
        "data": {"train": recordings, "valid": recordings, "batch_size": 2, "workers": 0},
        "optimizer": {"lr": 0.03},
        "trainer": {"max_steps": 20},
    }
    write_config(config, tmp_path / "teach.yaml")
    status, _, errors = cli("train", tmp_path / "teach.yaml", "-o", tmp_path / "exp")
    assert status == 0, errors
    taught = enhkit.load(folder).separate(mixture, 8000)
    before, after = (
        score_arrays(["si_snr"], enhkit.load(tmp_path / name).separate(mixture, 8000), taught, 8000)["si_snr"]
        for name in ("student", "exp")
    )
    assert after > before + 3
