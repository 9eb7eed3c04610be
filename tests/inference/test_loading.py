"""Which engine runs a folder, and copies of a loaded model."""

import copy
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import enhkit
from enhkit.dsp import magnitude
from enhkit.export import export_onnx
from enhkit.layers import RNN

OLD_FOLDER = Path(__file__).parents[1] / "stored/models/with-graph"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = shutil.copytree(OLD_FOLDER, tmp_path_factory.mktemp("exported") / "model")
    export_onnx(enhkit.load_model(folder), folder / "model.onnx")
    return folder


@pytest.fixture(params=["with a digest", "of release 0.1.0"])
def folder(request, tmp_path):
    source = request.getfixturevalue("exported") if request.param == "with a digest" else OLD_FOLDER
    return shutil.copytree(source, tmp_path / "model", copy_function=shutil.copy)


def assert_runs_on_torch(folder, noise):
    with pytest.warns(UserWarning, match="not known to come from this folder"):
        model = enhkit.load(folder)
    x = noise(2000)
    assert model.backend == "torch"
    np.testing.assert_array_equal(model.separate(x, 16000), enhkit.load(enhkit.load_model(folder)).separate(x, 16000))


def test_a_true_graph_runs_unless_torch_is_asked_for(folder):
    assert enhkit.load(folder).backend == "onnxruntime"
    assert enhkit.load(folder, ["engine=torch"]).backend == "torch"


def test_a_change_to_any_one_tensor_retires_the_graph(folder, noise):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    for name, value in weights.items():
        safetensors.torch.save_file(weights | {name: value + 1e-3}, folder / "model.safetensors")
        assert_runs_on_torch(folder, noise)


@pytest.mark.parametrize("old, new, seconds_later", [("rate: 16000", "rate: 8000", 0), ("sqrt_hann", "hann", 60)])
def test_a_change_to_the_config_retires_the_graph(folder, noise, old, new, seconds_later):
    config = folder / "config.yaml"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    os.utime(config, (0, (folder / "model.onnx").stat().st_mtime + seconds_later))
    assert_runs_on_torch(folder, noise)


def test_a_folder_of_a_graph_alone_names_its_engine(exported, tmp_path):
    shutil.copy(exported / "model.onnx", tmp_path)
    (tmp_path / "config.yaml").write_text("format: 1\nengine: onnxruntime\n")
    assert enhkit.load(tmp_path).traits == enhkit.load(exported).traits
    (tmp_path / "config.yaml").write_text("format: 9\nengine: onnxruntime\n")
    with pytest.raises(enhkit.ConfigError, match="upgrade enhkit"):
        enhkit.load(tmp_path)


@pytest.mark.parametrize("engine", ["onnxruntime", "torch"])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_needs_no_folder(exported, tmp_path, noise, engine, duplicate):
    folder = shutil.copytree(exported, tmp_path / "model")
    model, x = enhkit.load(folder, [f"engine={engine}"]), noise(2000)
    expected = model.separate(x, 16000)
    shutil.rmtree(folder)
    twin = duplicate(model)
    assert twin.backend == engine
    np.testing.assert_array_equal(twin.separate(x, 16000), expected)


class Forgetful(enhkit.MaskSeparator):
    causal = True

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.rnn = RNN(space.size, 8)
        self.head = self.mask_head(8)

    def masks(self, frames, lengths, state):
        return self.head(self.rnn(magnitude(frames), lengths))


def test_a_causal_network_that_ignores_its_state_gives_its_whole_result_and_does_not_stream(noise, snr):
    enhkit.register("separator", "forgetful", Forgetful)
    module, x = enhkit.build_model({"separator": "forgetful"}).eval(), noise(9 * 16000)
    model = enhkit.load(module)
    assert snr(model.enhance(x, 16000), module.separate(torch.from_numpy(x)[None])[0, 0].detach().numpy()) > 120
    with pytest.raises(enhkit.ConfigError, match="another result in blocks"):
        model.stream(16000)


def test_any_module_with_traits_and_separate_runs(noise):
    class Halve(torch.nn.Module):
        traits = enhkit.Traits(16000, 160, 0, 10, causal=True, num_sources=1, multichannel=False)

        def separate(self, mixture, lengths=None, state=None):
            return mixture[:, None] / 2

    model, x = enhkit.load(Halve().eval()), noise(5000, 2)
    np.testing.assert_array_equal(model.enhance(x, model.rate), x / 2)
