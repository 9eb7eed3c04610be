from copy import deepcopy

import pytest
import torch
import yaml

from enhkit.audio import read_audio

STFT = {"n_fft": 64, "hop_length": 32}
CONV = {"channel": 8, "kernel_size": 16, "stride": 8}
GRID = {"n_layers": 1, "lstm_hidden_units": 4, "emb_dim": 4, "attn_n_head": 2}
ATTENTION = {"adim": 8, "aheads": 2, "layers": 1, "linear_units": 8}
USES = {"enc_channels": 4, "bottleneck_size": 4, "num_blocks": 1, "num_spatial_blocks": 1, "hidden_size": 4}
USES |= {"att_heads": 2, "ch_att_dim": 4, "memory_size": 2, "ref_channel": 1}
FASNET = {"enc_dim": 4, "feature_dim": 4, "hidden_dim": 4, "layer": 1, "segment_size": 8, "num_spk": 2, "win_len": 4}
UNET = {"hid_chans": 4, "hid_chans_dense": 4, "tcn_repeats": 1, "tcn_blocks": 1, "tcn_channels": 4}
ASTEROID = {"model_name": "ConvTasNet", "num_spk": 2, "n_src": 2, "n_blocks": 1, "n_repeats": 1, "n_filters": 8}

#: Each of ESPnet's separators, tiny: its encoder, the encoder's options, its own options, and its channels.
SEPARATORS = {
    "rnn": ("stft", STFT, {"layer": 1, "unit": 8}, 1),
    "tcn": ("conv", CONV, {"layer": 2, "stack": 1, "bottleneck_dim": 4, "hidden_dim": 8}, 1),
    "dprnn": ("conv", CONV, {"layer": 1, "unit": 4, "num_spk": 3}, 1),
    "skim": ("conv", CONV, {"layer": 2, "unit": 4}, 1),
    "dccrn": ("stft", STFT, {"rnn_layer": 1, "rnn_units": 4, "kernel_num": [4, 4]}, 1),
    "bsrnn": ("stft", {"n_fft": 960, "hop_length": 480}, {"num_channels": 2, "num_layers": 1}, 1),
    "tfgridnet": ("same", {}, GRID | {"n_fft": 32, "stride": 16}, 1),
    "tfgridnetv2": ("same", {}, GRID | {"n_fft": 32, "stride": 16, "n_imics": 2}, 2),
    "tfgridnetv3": ("stft", STFT, GRID, 1),
    "transformer": ("stft", STFT, ATTENTION, 1),
    "conformer": ("stft", STFT, ATTENTION, 1),
    "dptnet": ("conv", CONV, {"layer": 1, "unit": 4, "att_heads": 2}, 1),
    "dan": ("stft", STFT, {"layer": 1, "unit": 4, "emb_D": 2}, 1),
    "dpcl": ("stft", STFT, {"layer": 1, "unit": 4, "emb_D": 2}, 1),
    "dpcl_e2e": ("stft", STFT, {"layer": 1, "unit": 4, "emb_D": 2, "max_iteration": 2}, 1),
    "dc_crn": ("stft", STFT, {"input_channels": [4, 4, 4], "enc_layers": 2, "glstm_layers": 1, "ref_channel": 1}, 2),
    "svoice": ("same", {}, {"enc_dim": 16, "kernel_size": 4, "hidden_size": 4, "num_layers": 2}, 1),
    "fasnet": ("same", {}, FASNET | {"context_len": 4, "fasnet_type": "fasnet"}, 2),
    "ineube": ("same", {}, UNET | {"n_fft": 256, "stride": 128, "mic_channels": 2}, 2),
    "uses": ("stft", STFT, USES, 2),
    "uses2": ("stft", STFT, USES | {"segment_size": 16, "swin_block_depth": 1, "input_resolution": [40, 64]}, 2),
    "wpe_beamformer": (
        "stft",
        STFT | {"use_builtin_complex": False},
        {"blayers": 1, "bunits": 4, "bprojs": 4, "badim": 4, "ref_channel": 1, "num_spk": 2},
        3,
    ),
    "asteroid": ("same", {}, ASTEROID | {"bn_chan": 4, "hid_chan": 4, "skip_chan": 4}, 1),
}


def pytest_generate_tests(metafunc):
    if "any_separator" in metafunc.fixturenames:
        metafunc.parametrize("any_separator", SEPARATORS)


@pytest.fixture
def espnet():
    return pytest.importorskip("espnet2")


@pytest.fixture
def tiny():
    """The ESPnet config of a tiny model, and the number of channels that it takes."""

    def config(name, **changes):
        if name == "asteroid":
            pytest.importorskip("asteroid")
        coder, coder_conf, conf, channels = deepcopy(SEPARATORS[name])
        decoder_conf = {key: value for key, value in coder_conf.items() if key != "use_builtin_complex"}
        parts = {"encoder": coder, "encoder_conf": coder_conf, "decoder": coder, "decoder_conf": decoder_conf}
        return parts | {"separator": name, "separator_conf": conf} | changes, channels

    return config


@pytest.fixture
def experiment(espnet, tmp_path):
    """Have ESPnet build a model, and leave its config and weights as its trainer does."""
    from espnet2.tasks.enh import EnhancementTask

    def write(config, change=lambda model: None):
        args = EnhancementTask.get_parser().parse_args([])
        vars(args).update(config)
        model = EnhancementTask.build_model(args)
        with torch.no_grad():
            for name, tensor in model.state_dict().items():  # So that a norm's weights cannot go astray unseen.
                if tensor.is_floating_point() and "running_var" not in name:
                    tensor += 0.05 * torch.randn_like(tensor)
            change(model)
        paths = tmp_path / "config.yaml", tmp_path / "valid.loss.best.pth"
        paths[0].write_text(yaml.safe_dump(vars(args), indent=4, sort_keys=False))
        torch.save(model.state_dict(), paths[1])
        return paths

    return write


@pytest.fixture
def speech(sample):
    """Two seconds of two talkers at 16 kHz, `(2, samples)`."""
    paths = sample / "speech/dev/june/vm-review.flac", sample / "speech/dev/librivox/austen-0870.flac"
    return torch.stack([torch.from_numpy(read_audio(path, start=8000, stop=40000)[0][:, 0]) for path in paths])
