"""The recipes' configs, and the parts of each network against plainly written forms of the papers' equations."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import enhkit
from enhkit.config import read_config
from enhkit.errors import ConfigError
from enhkit.layers import RelativeAttention, State
from enhkit.separators.bsrnn import VOCALS, band_widths
from enhkit.separators.dccrn import ComplexConv
from enhkit.separators.dprnn import DilatedGru
from enhkit.separators.tfgridnet import UnfoldedLstm
from enhkit.training.config import TrainingConfig

EGS = Path(__file__).parents[2] / "egs"
CONFIGS = sorted([*EGS.glob("separators/conf/*/*.yaml"), *EGS.glob("two_talker/conf/*.yaml")])


def paper_model(name):
    return enhkit.build_model(read_config(EGS / f"separators/conf/paper/{name}.yaml")["model"])


@pytest.mark.parametrize(
    "name, millions, tolerance",
    [
        ("tcn", 5.1, 0.025),  # The paper's figure includes the last block's residual projection, which nothing reads.
        ("dprnn", 2.6, 0.01),
        ("sepformer", 26, 0.015),
        ("tfgridnet", 14.5, 0.01),
        ("dccrn", 3.7, 0.01),
        ("transformer", 21.9, 0.035),  # The paper's takes seven channels and gives three masks.
    ],
)
def test_parameter_count_is_the_papers(name, millions, tolerance):
    count = sum(parameter.numel() for parameter in paper_model(name).parameters())
    assert count == pytest.approx(millions * 1e6, rel=tolerance)


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_config_is_valid_and_its_model_runs(path):
    config = TrainingConfig.parse(read_config(path))
    if config.model is not None:
        model = enhkit.build_model(config.model).eval()
        with torch.no_grad():
            estimates = model.separate(torch.randn(1, 100))
        assert estimates.shape == (1, model.num_sources, 100) and estimates.isfinite().all()


def test_the_vocals_scheme_has_41_bands():
    space = enhkit.build_model({"rate": 44100, "encoder": {"name": "stft", "window": 2048}, "separator": "rnn"}).space
    widths = band_widths(space, VOCALS)
    assert (len(widths), sum(widths)) == (41, 1025)


@pytest.mark.parametrize("rate, window", [(8000, 16), (16000, 512), (48000, 960), (96000, 64)])
def test_bands_cover_every_bin_once(rate, window):
    encoder = {"name": "stft", "window": window, "hop": window // 2}
    space = enhkit.build_model({"rate": rate, "encoder": encoder, "separator": "rnn"}).space
    widths = band_widths(space, VOCALS)
    assert sum(widths) == space.size and min(widths) >= 1


@pytest.mark.parametrize("kernel, stride", [(4, 1), (4, 2), (3, 3)])
def test_unfolded_lstm_is_unfold_lstm_and_transposed_convolution(kernel, stride):
    layer, x = UnfoldedLstm(5, kernel, stride, 7, causal=False), torch.randn(2, 12, 5)
    torch.nn.init.zeros_(layer.deconv.bias)
    normed = layer.norm(x.reshape(2, -1, 5 * stride)).reshape(x.shape)
    windows = F.pad(normed, (0, 0, kernel - stride, 0)).unfold(1, kernel, stride).mT.flatten(2)
    taps = layer.deconv.weight.reshape(kernel // stride, stride, 5, 14).flip(0).flatten(0, 1)
    expected = F.conv_transpose1d(layer.lstm(windows).mT, taps.permute(2, 1, 0), stride=stride).mT
    torch.testing.assert_close(layer(x), expected[:, kernel - stride :])


def test_complex_convolution_is_torchs():
    layer, x = ComplexConv(4, 6, 5), torch.randn(2, 7, 16, 4)
    image = F.pad(torch.complex(*x.chunk(2, -1)).permute(0, 3, 1, 2), (2, 2, 1, 0))
    expected = F.conv2d(image, torch.complex(layer.real, layer.imag), stride=(1, 2)).permute(0, 2, 3, 1)
    torch.testing.assert_close(torch.complex(*layer(x, None, None).chunk(2, -1)), expected)


def test_the_published_dccrn_streams_with_its_look_ahead():
    traits = paper_model("dccrn").traits
    assert traits.causal and traits.delay == 300 + 0.0375 * 16000


@torch.no_grad()
def test_dccrns_late_decoder_is_the_one_that_sees_ahead():
    """Without the norms, which differ between the forms, the same weights give the same masks."""
    separator = {"name": "dccrn", "channels": [4, 4, 4], "hidden": 4}
    whole, late = (enhkit.build_model({"separator": separator | {"look_ahead": ahead}}) for ahead in (False, True))
    late.load_state_dict(whole.state_dict())
    for model in (whole, late):
        for block in model.modules():
            if hasattr(block, "norm"):
                block.norm.forward = lambda x, lengths, state: x
        model.separator.level.forward = lambda frames, lengths, state: torch.ones(1, 1, 1)
    x = torch.randn(1, 4000) / 10
    expected, actual = (model.analyse(x).extras["mask"][:, :, :-3] for model in (whole, late))
    torch.testing.assert_close(actual, expected)


def test_dilated_gru_is_a_gru_over_every_nth_frame():
    layer, x = DilatedGru(3, 4, 5), torch.randn(2, 23, 3)
    for start in range(5):
        torch.testing.assert_close(layer(x, None)[:, start::5], layer.gru(x[:, start::5]))


def test_relative_attention_sees_order_but_not_how_long_a_stream_has_run():
    x, whole = torch.randn(1, 12, 8), RelativeAttention(8, 2)
    assert not torch.allclose(whole(x.flip(1)).flip(1), whole(x), atol=1e-3)
    layer, state = RelativeAttention(8, 2, window=4), State()
    expected = layer(x, None, state)
    late = [torch.zeros_like(tensor) for tensor in state.tensors]
    late[0] += layer.PERIOD - 5
    torch.testing.assert_close(layer(x, None, State(late)), expected)


@pytest.mark.parametrize("name", ["tfgridnet", "bsrnn", "dccrn"])
def test_a_quieter_mixture_gives_the_same_estimates_quieter(name):
    separator = {"name": name, "hidden": 4} | ({"channels": [4]} if name == "dccrn" else {"size": 4, "blocks": 1})
    model, x = enhkit.build_model({"separator": separator, "num_sources": 2}).eval(), torch.randn(1, 3000) / 10
    with torch.no_grad():
        torch.testing.assert_close(model.separate(x / 100) * 100, model.separate(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "separator, encoder, message",
    [
        ({"name": "tcn", "blocks": 0}, "conv", "blocks must be at least 1"),
        ({"name": "tcn", "skip": -1}, "conv", "skip must be at least 0"),
        ({"name": "dprnn", "chunk": 25}, "conv", "even number"),
        ({"name": "sepformer", "causal": True}, "conv", "causal: unknown key"),
        ({"name": "transformer", "size": 12, "heads": 4}, "stft", "twice the number of heads"),
        ({"name": "tfgridnet", "kernel": 4, "stride": 3}, "stft", "multiple of the stride"),
        ({"name": "tfgridnet"}, "conv", "complex frames"),
        ({"name": "bsrnn", "bands": [[4000, 500], [1000, 100]]}, "stft", "rising"),
        ({"name": "dccrn", "look_ahead": 7}, "stft", "0 to 6 frames"),
        ({"name": "dccrn", "channels": [3]}, "stft", "even numbers"),
    ],
)
def test_a_wrong_option_is_named(separator, encoder, message):
    with pytest.raises(ConfigError, match=message):
        enhkit.build_model({"separator": separator, "encoder": encoder})
