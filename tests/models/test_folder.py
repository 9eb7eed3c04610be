import pytest
import torch

import enhkit
from enhkit.losses import Mse
from enhkit.registry import get_registry


@pytest.fixture
def saved(tmp_path):
    model = enhkit.build_model({"separator": {"name": "rnn", "hidden": 8}, "num_sources": 2}).eval()
    model.gain.fill_(0.5)
    enhkit.save_model(model, tmp_path / "model")
    return model, tmp_path / "model"


def test_a_folder_gives_back_the_model(saved):
    model, folder = saved
    mixture, seed = torch.randn(1, 999), torch.get_rng_state()
    for place in folder, folder.parent, str(folder):
        assert torch.equal(enhkit.load_model(place).separate(mixture), model.separate(mixture))
    assert torch.equal(torch.get_rng_state(), seed)


def test_half_precision_storage(saved, tmp_path):
    model, folder = saved
    enhkit.save_model(model, tmp_path / "half", half=True)
    mixture = torch.randn(1, 999)
    torch.testing.assert_close(
        enhkit.load_model(tmp_path / "half").separate(mixture), model.separate(mixture), atol=1e-3, rtol=0
    )
    assert (tmp_path / "half/model.safetensors").stat().st_size < 0.7 * (folder / "model.safetensors").stat().st_size


def test_saving_removes_a_graph_of_older_weights(saved):
    model, folder = saved
    (folder / "model.onnx").write_bytes(b"old")
    enhkit.save_model(model, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["config.yaml", "model.safetensors"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "upgrade enhkit"),
        ("format: 1", "", "not an enhkit model"),
        ("hidden: 8", "hidden: 9", "does not fit"),
    ],
)
def test_a_wrong_config_is_explained(saved, old, new, message):
    config = saved[1] / "config.yaml"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(enhkit.ConfigError, match=message):
        enhkit.load_model(saved[1])


def test_damaged_weights_and_unknown_names_are_explained(saved):
    (saved[1] / "model.safetensors").write_bytes(b"version https://git-lfs")
    with pytest.raises(enhkit.ConfigError, match="damaged"):
        enhkit.load_model(saved[1])
    with pytest.raises(enhkit.ConfigError, match="Did you mean 'denoise'"):
        enhkit.load_model("denoiser")


def test_a_folder_loads_without_the_plugin_of_its_criterion(tmp_path, monkeypatch):
    class Weighted(Mse):
        def __init__(self):
            super().__init__()
            self.register_buffer("weights", torch.rand(3))

    enhkit.register("criterion", "weighted", Weighted)
    config = {"separator": {"name": "rnn", "hidden": 8}, "loss": [{"criterion": "weighted"}]}
    model, mixture = enhkit.build_model(config).eval(), torch.randn(1, 999)
    enhkit.save_model(model, tmp_path / "first")
    with monkeypatch.context() as uninstalled:
        uninstalled.delitem(get_registry().claims, ("criterion", "weighted"))
        loaded = enhkit.load_model(tmp_path / "first")
        assert torch.equal(loaded.separate(mixture), model.separate(mixture))
        enhkit.save_model(loaded, tmp_path / "second")
        batch = enhkit.Batch({"mixture": mixture, "references": mixture[None]})
        for train in (lambda: loaded(batch), lambda: enhkit.build_model(config)):
            with pytest.raises(enhkit.ConfigError, match="model.loss.0.criterion: no criterion named 'weighted'"):
                train()
    torch.testing.assert_close(enhkit.load_model(tmp_path / "second").state_dict(), model.state_dict())


def test_a_model_that_could_not_be_stored_says_what_to_pass(saved, tmp_path):
    with pytest.raises(enhkit.ConfigError, match="enhkit.register.*enhkit.build_model"):
        enhkit.EnhancementModel(separator=saved[0].separator)
    with pytest.raises(enhkit.ConfigError, match="no config to store.*enhkit.build_model"):
        enhkit.save_model(enhkit.EnhancementModel(enhkit.Part("rnn")), tmp_path / "direct")
    assert not (tmp_path / "direct").exists()


def test_a_folder_may_name_its_engine(saved):
    model, folder = saved
    with (folder / "config.yaml").open("a") as config:
        config.write("engine: torch\n")
    torch.testing.assert_close(enhkit.load_model(folder).state_dict(), model.state_dict())
