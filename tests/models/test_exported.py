"""Graphs with inputs, look-ahead, channels and noise, run as docs/export.md says, by onnxruntime alone."""

import base64
import shutil

import numpy as np
import onnx
import pytest
import torch

import enhkit
from enhkit.export import export_onnx
from enhkit.export.verify import agreement_snr
from enhkit.inference.runtime import onnxruntime
from enhkit.models.digest import folder_digest


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


def run_graph(path, audio, **inputs):
    session, meta = onnxruntime.InferenceSession(path), metadata(path)
    traits = enhkit.Traits.from_metadata(meta)
    feed = {"audio": audio.numpy()} | {name: value.numpy() for name, value in inputs.items()}
    for name in traits.named("once"):
        embedder = onnxruntime.InferenceSession(base64.b64decode(meta[f"embed_{name}"]))
        (feed[name],) = embedder.run(["embedding"], {"audio": feed[name]})
    assert [value.name for value in session.get_inputs()[: len(feed)]] == ["audio", *traits.inputs]
    feed |= {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()[len(feed) :]}
    return torch.from_numpy(session.run(None, feed)[0])[..., traits.delay :]


@pytest.mark.parametrize(
    ("name", "audio", "inputs", "stated"),
    [
        ("Informed", (1, 400), {"far_end": 400, "enrolment": 777}, {"enhkit_format": "2", "delay": "50"}),
        ("Enrolled", (1, 403), {"enrolment": 5}, {"enhkit_format": "2", "inputs": '{"enrolment": "once"}'}),
        ("Stereo", (1, 2, 400), {}, {"enhkit_format": "2", "out_channels": "2", "latency": "50"}),
        ("Drawing", (1, 400), {}, {"enhkit_format": "1", "stochastic": "1"}),
    ],
)
def test_the_graph_equals_torch(make, tmp_path, name, audio, inputs, stated):
    model, audio, path = make(name), torch.randn(audio), tmp_path / "graph.onnx"
    inputs = {name: torch.randn(1, size) for name, size in inputs.items()}
    assert export_onnx(model, path).max_hops != 1
    assert stated.items() <= metadata(path).items() and list(tmp_path.iterdir()) == [path]
    expected = model.separate(audio, **inputs).detach()[..., : audio.shape[-1] - model.delay]
    assert agreement_snr(run_graph(path, audio, **inputs), expected) > 80


def test_a_graph_states_the_folder_that_it_belongs_to(make, tmp_path):
    model, folder = make("Stereo"), tmp_path / "model"
    enhkit.save_model(model, folder, half=True)
    export_onnx(model, folder / "model.onnx")
    digest = metadata(folder / "model.onnx")["digest"]
    config = folder / "config.yaml"
    config.write_bytes(b"# Saved on Windows.\r\n" + config.read_bytes().replace(b"\n", b"\r\n"))
    assert digest == folder_digest(folder)

    other = make("Stereo")
    with pytest.raises(enhkit.ConfigError, match="in place of"):
        export_onnx(other, folder / "model.onnx")
    with pytest.raises(enhkit.ConfigError, match="takes 2 channels"):
        export_onnx(other, tmp_path / "other.onnx", channels=3)
    enhkit.save_model(other, tmp_path / "other", half=True)
    shutil.copy(tmp_path / "other/model.safetensors", folder)
    assert digest != folder_digest(folder) == folder_digest(tmp_path / "other")
    config.write_text(config.read_text().replace("rate: 4000", "rate: 8000"))
    assert folder_digest(folder) != folder_digest(tmp_path / "other")
