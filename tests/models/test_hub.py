"""`hf://owner/repo`, through the real hub client, offline, on a cache in the hub's layout."""

import hashlib
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import constants

import enhkit
from enhkit.audio import read_audio, write_audio
from enhkit.models.locate import locate_model

AUDIO = np.sin(np.arange(4000, dtype=np.float32) ** 1.3) / 4


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def put(folder, name, branch="main"):
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        commit = hashlib.sha1(branch.encode()).hexdigest()
        for part in ("blobs", "refs", f"snapshots/{commit}"):
            (repository / part).mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            blob = hashlib.sha256(path.read_bytes()).hexdigest()
            shutil.copy(path, repository / "blobs" / blob)
            (repository / "snapshots" / commit / path.name).symlink_to(f"../../blobs/{blob}")
        (repository / "refs" / branch).write_text(commit)
        return commit

    return put


def saved(folder):
    model = enhkit.build_model({"separator": {"name": "rnn", "hidden": 4}}).eval()
    enhkit.save_model(model, folder)
    return model.separate(torch.from_numpy(AUDIO)[None])[0, 0].detach().numpy()


def test_each_revision_gives_its_own_model(publish, tmp_path):
    first, second = saved(tmp_path / "first"), saved(tmp_path / "second")
    publish(tmp_path / "first", "owner/repo")
    commit = publish(tmp_path / "second", "owner/repo", "v2")
    for address, expected in {"": first, "@v2": second, f"@{commit}": second}.items():
        np.testing.assert_allclose(enhkit.load(f"hf://owner/repo{address}").enhance(AUDIO, 16000), expected, atol=1e-5)


def test_a_command_runs_the_hubs_graph(publish, tmp_path, cli):
    publish(locate_model("denoise"), "owner/denoise")
    write_audio(tmp_path / "in.wav", AUDIO[:, None], 16000)
    assert enhkit.load("hf://owner/denoise").backend == "onnxruntime"
    for name, model in {"hub": "hf://owner/denoise", "bundled": "denoise"}.items():
        assert cli("enhance", tmp_path / "in.wav", "-o", tmp_path / f"{name}.wav", "--model", model)[0] == 0
    np.testing.assert_array_equal(read_audio(tmp_path / "hub.wav")[0], read_audio(tmp_path / "bundled.wav")[0])


@pytest.mark.parametrize("address", ["hf://owner/absent", "hf://", "hf://a/b/c", "hf://../repo", "hf://owner/repo@v9"])
def test_a_missing_repository_is_one_message(address, publish, tmp_path, cli):
    saved(tmp_path / "model")
    publish(tmp_path / "model", "owner/repo")
    status, _, errors = cli("info", address)
    assert status == 2 and errors.startswith(f"error: cannot get {address}")


def test_a_repository_of_another_kind_is_refused(publish, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/config.yaml").write_text("separator: rnn\n")
    publish(tmp_path / "other", "owner/other")
    with pytest.raises(enhkit.ConfigError, match="is not a model"):
        enhkit.load("hf://owner/other")


def test_a_config_cannot_name_code(publish, tmp_path):
    saved(tmp_path / "model")
    config = tmp_path / "model/config.yaml"
    config.write_text(config.read_text().replace("name: rnn", "name: 'payload:Separator'"))
    (tmp_path / "model/payload.py").write_text("raise SystemExit('imported')\n")
    publish(tmp_path / "model", "owner/repo")
    with pytest.raises(enhkit.ConfigError, match="no separator named 'payload:Separator'"):
        enhkit.load("hf://owner/repo")
