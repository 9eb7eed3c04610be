"""ESPnet's separators inside enhkit models."""

import pytest
import torch
from torch_complex.tensor import ComplexTensor

import enhkit
from enhkit.export import export_onnx
from enhkit.testing import check_separator
from enhkit_espnet import EspnetAdapter
from enhkit_espnet.catalog import RUN_ONLY
from enhkit_espnet.model_section import kept_model
from enhkit_espnet.settings import Settings


@pytest.fixture
def section(espnet, tiny):
    return lambda name, **changes: kept_model(Settings(tiny(name, **changes)[0]), 8000)


@pytest.mark.parametrize("name", ["rnn", "tcn", "dprnn", "skim", "dccrn", "bsrnn", "tfgridnet", "wpe_beamformer"])
def test_the_frameworks_checks(name, section):
    check_separator(**section(name))


def test_the_checks_with_espnets_front_end(section):
    check_separator(**section("tcn", model_conf={"normalize_variance": True}))


def test_every_separator_trains_on_a_padded_batch_with_silence(any_separator, section, tiny):
    model = enhkit.build_model(section(any_separator))
    mixture = torch.randn(3, tiny(any_separator)[1], 1000)
    mixture[2] = 0
    fields = {"mixture": mixture, "references": torch.randn(3, model.num_sources, 1000)}
    batch = enhkit.Batch(fields, {"mixture": torch.tensor([900, 1000, 900])})
    if any_separator in RUN_ONLY:
        with pytest.raises(enhkit.ConfigError, match="does not train here"):
            model(batch)
        return
    model(batch).loss.backward()
    gradients = torch.cat([p.grad.flatten() for p in model.separator.parameters() if p.grad is not None])
    assert gradients.isfinite().all() and gradients.any()


def test_items_keep_their_order_and_their_masks(section, device):
    model = enhkit.build_model(section("tcn")).to(device).eval()
    mixtures, lengths = torch.randn(4, 400, device=device), torch.tensor([300, 400, 100, 300], device=device)
    masks = model.analyse(mixtures, lengths).extras["mask"]
    for item, length in enumerate(lengths):
        alone = model.analyse(mixtures[item : item + 1, :length]).extras["mask"][0]
        torch.testing.assert_close(masks[item, :, : alone.shape[1]], alone, atol=1e-3, rtol=1e-3)


def test_a_beamformers_three_kinds_of_mask_are_trained(section):
    config = section("wpe_beamformer") | {"num_sources": 1, "loss": None, "loss_type": None, "mask_type": "irm"}
    config["separator"]["conf"] |= {"use_wpe": True, "wlayers": 1, "wunits": 4, "wprojs": 4}
    signals = {name: torch.randn(1, 1, 2, 2000) for name in ("references", "noises", "dereverberated")}
    step = enhkit.build_model(config)(enhkit.Batch(signals | {"mixture": torch.randn(1, 2, 2000)}))
    assert set(step.stats) == {"mask_mse", "noise_mask_mse", "dereverb_mask_mse"}


def test_espnets_tcn_exports(section, tmp_path):
    assert export_onnx(enhkit.build_model(section("tcn")), tmp_path / "model.onnx").snr >= 60


def test_a_folder_stores_espnets_defaults(espnet, tmp_path):
    model = enhkit.build_model({"separator": {"name": "espnet", "type": "rnn", "conf": {"unit": 4}}})
    enhkit.save_model(model, tmp_path)
    assert "rnn_type: blstm" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize(
    ("options", "encoder", "message"),
    [
        ({"type": "os:system"}, "stft", "no separator named"),
        ({"type": "dprn"}, "stft", "Did you mean 'dprnn'"),
        ({"type": "rnn", "conf": {"units": 4}}, "stft", "Did you mean 'unit'"),
        ({"type": "rnn", "conf": {"num_spk": 3}}, "stft", "num_sources"),
        ({"type": "dprnn", "conf": {"rnn_type": "x"}}, "stft", "Only support"),
        ({"type": "tfgridnet"}, "stft", "needs the encoder and the decoder same"),
        ({"type": "dccrn"}, "conv", "needs the encoder and the decoder stft"),
        ({"type": "rnn", "front_end": {"encoder": "os"}}, "same", "one of stft, conv, same"),
        ({"type": "asteroid", "conf": {"model_name": "save_publishable"}}, "same", "one of Asteroid's models"),
        ({"type": "asteroid", "conf": {"model_name": "ConvTasNet", "pretrained_path": "a.pth"}}, "same", "unpickled"),
    ],
)
def test_bad_configs_are_refused(options, encoder, message, espnet):
    if options["type"] == "asteroid":
        pytest.importorskip("asteroid")
    with pytest.raises(enhkit.ConfigError, match=message):
        enhkit.build_model({"encoder": encoder, "separator": {"name": "espnet", **options}})


def test_without_espnet_the_message_says_so(monkeypatch):
    monkeypatch.setattr("enhkit_espnet.catalog.find_spec", lambda name: None)
    with pytest.raises(enhkit.ConfigError, match="ESPnet is not installed"):
        enhkit.build_model({"separator": {"name": "espnet", "type": "rnn"}})


def test_the_wrong_number_of_channels_is_named(section):
    with pytest.raises(enhkit.InputError, match="takes 2 channel"):
        enhkit.build_model(section("tfgridnetv2")).separate(torch.randn(1, 3, 900))


class Legacy(torch.nn.Module):
    """Written for torch-complex, and blind to lengths."""

    def __init__(self, size):
        super().__init__()
        self.linear = torch.nn.Linear(size, size)

    def forward(self, spectrum, lengths, additional=None):
        assert isinstance(spectrum, ComplexTensor)
        mask = self.linear(abs(spectrum) - abs(spectrum).mean(1, keepdim=True)).sigmoid()
        return [spectrum * mask], lengths, {"mask_spk1": mask}


def test_a_users_own_espnet_style_separator():
    class Wrapped(EspnetAdapter):
        def __init__(self, space, num_sources):
            super().__init__(space, Legacy(space.size), num_sources, masks=["mask"], complex_tensor=True)

    check_separator(Wrapped, num_sources=1)
