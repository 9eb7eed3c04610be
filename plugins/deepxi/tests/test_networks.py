import numpy as np
import pytest
import torch

import enhkit
from enhkit import ConfigError, State
from enhkit.testing import check_separator
from enhkit_deepxi.gains import gain

SMALL = {
    "resnet": {"name": "deepxi", "depth": 2, "width": 8, "bottleneck": 4, "features": "relative"},
    "reslstm": {"name": "deepxi-reslstm", "depth": 2, "width": 8, "context": 2, "gain": "mmse-stsa"},
    "mhanet": {"name": "deepxi-mhanet", "depth": 1, "width": 8, "heads": 2, "window": 5, "positions": 7, "gain": "wf"},
}
OTHERS = {
    "non-causal resnet": SMALL["resnet"] | {"causal": False},
    "resblstm": {"name": "deepxi-resblstm", "depth": 2, "width": 8},
    "concatenated": {"name": "deepxi-resblstm", "depth": 2, "width": 8, "directions": "concat", "residual": "concat"},
    "projected": {"name": "deepxi-resblstm", "width": 8, "projection": 4, "layer_norm": True, "context": 1},
    "plain": {"name": "deepxi-reslstm", "depth": 2, "width": 8, "residual": None, "dropout": 0.2},
}


@pytest.mark.parametrize("name", SMALL)
def test_causal_networks_stream_and_export_with_their_gain(name):
    assert enhkit.build_model({"separator": SMALL[name]}).causal
    check_separator(SMALL[name])


@pytest.mark.parametrize("name", OTHERS)
def test_options(name):
    check_separator(OTHERS[name], skip=["onnx"])


@pytest.mark.parametrize(
    ("name", "millions"),
    [("deepxi-resblstm", 21.26), ("deepxi-reslstm", 10.76), ("deepxi", 1.95), ("deepxi-mhanet", 4.6)],
)
def test_defaults_have_the_published_sizes(name, millions):
    model = enhkit.build_model({"separator": name})
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(millions * 1e6, rel=2e-3)


def test_mhanet_goes_past_its_table_of_positions():
    model = enhkit.build_model({"separator": SMALL["mhanet"] | {"positions": 2048}}).eval()
    audio, state, blocks = torch.randn(1, 2100 * 256), State(), []
    with torch.no_grad():
        for block in audio.split(1024 * 256, 1):
            blocks.append(model.separate(block, None, state))
            state = state.next()
        torch.testing.assert_close(torch.cat(blocks, -1)[..., 256:], model.separate(audio)[..., :-256])


@pytest.mark.parametrize("name", ["ibm", "wf", "srwf", "mmse-stsa", "mmse-lsa"])
def test_the_gain_is_chosen_at_load(name, tmp_path):
    enhkit.save_model(enhkit.build_model({"separator": SMALL["resnet"]}), tmp_path)
    with torch.no_grad():
        extras = enhkit.load_model(tmp_path, [f"separator.gain={name}"]).analyse(torch.randn(1, 4000)).extras
    np.testing.assert_allclose(extras["mask"], gain(name, 10 ** (extras["xi_db"].double() / 10)), rtol=1e-5)


def test_relative_features_ignore_level():
    model, audio = enhkit.build_model({"separator": SMALL["resnet"]}), torch.randn(1, 8000)
    audio[:, 2000:4000] = 0
    torch.testing.assert_close(1e3 * model.separate(1e-3 * audio), model.separate(audio), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"separator": "deepxi", "encoder": "conv"}, "stft encoder"),
        ({"separator": {"name": "deepxi", "gain": "lsa"}}, "one of ibm"),
        ({"separator": {"name": "deepxi", "dilations": []}}, "dilations must be at least 1"),
        ({"separator": {"name": "deepxi-reslstm", "directions": "concat"}}, "one direction"),
    ],
)
def test_wrong_configs(config, message):
    with pytest.raises(ConfigError, match=message):
        enhkit.build_model(config)
