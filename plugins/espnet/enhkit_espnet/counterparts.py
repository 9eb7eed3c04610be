"""enhkit's separator of the same paper in place of ESPnet's. The defaults here are ESPnet's."""

import math
from collections.abc import Callable

from enhkit_espnet.kept_model import conv_section, stft_section
from enhkit_espnet.settings import Section, Settings

#: These take the waveform in ESPnet, and state their STFT in `separator_conf`.
_OWN_STFT = ("tfgridnet", "tfgridnetv2")


def _size(encoder: Section) -> int:
    """The number of values in each of the encoder's frames."""
    return encoder["fft"] // 2 + 1 if "fft" in encoder else encoder["size"]


def _rnn(conf: Settings, encoder: Section) -> Section:
    cell = conf.take("rnn_type", "blstm")
    return {
        "name": "rnn",
        "hidden": conf.take("unit", 512),
        "layers": conf.take("layer", 3),
        "cell": "lstm" if "lstm" in cell else "gru",
        "causal": not cell.startswith("b"),
        "dropout": conf.take("dropout", 0.0),
        "activation": conf.take("nonlinear", "sigmoid"),
    }


def _tcn(conf: Settings, encoder: Section) -> Section:
    causal = conf.take("causal", False)
    conf.accept(norm_type="cLN" if causal else "gLN", pre_mask_nonlinear="prelu", masking=True)
    return {
        "name": "tcn",
        "size": conf.take("bottleneck_dim", 128),
        "hidden": conf.take("hidden_dim", 512),
        "skip": 0,
        "kernel": conf.take("kernel", 3),
        "blocks": conf.take("layer", 8),
        "repeats": conf.take("stack", 3),
        "causal": causal,
        "activation": conf.take("nonlinear", "relu"),
    }


def _dprnn(conf: Settings, encoder: Section) -> Section:
    conf.accept(rnn_type="lstm", dropout=0)
    return {
        "name": "dprnn",
        "size": _size(encoder),
        "hidden": conf.take("unit", 512),
        "chunk": conf.take("segment_size", 20),
        "blocks": conf.take("layer", 3),
        "causal": not conf.take("bidirectional", True),
        "activation": conf.take("nonlinear", "relu"),
    }


def _transformer(conf: Settings, encoder: Section) -> Section:
    conf.accept(positionwise_layer_type="linear", positionwise_conv_kernel_size=1, concat_after=False)
    return {
        "name": "transformer",
        "size": conf.take("adim", 384),
        "hidden": conf.take("linear_units", 1536),
        "heads": conf.take("aheads", 4),
        "layers": conf.take("layers", 6),
        "dropout": conf.take("dropout_rate", 0.1),
        "activation": conf.take("nonlinear", "relu"),
    }


def _conformer(conf: Settings, encoder: Section) -> Section:
    return _transformer(conf, encoder) | {"name": "conformer", "kernel": conf.take("conformer_enc_kernel_size", 7)}


def _tfgridnet(conf: Settings, encoder: Section) -> Section:
    conf.accept(n_imics=1, activation="prelu", eps=1e-5)
    return {
        "name": "tfgridnet",
        "size": conf.take("emb_dim", 48),
        "blocks": conf.take("n_layers", 6),
        "kernel": conf.take("emb_ks", 4),
        "stride": conf.take("emb_hs", 1),
        "hidden": conf.take("lstm_hidden_units", 192),
        "heads": conf.take("attn_n_head", 4),
        "query_size": math.ceil(conf.take("attn_approx_qk_dim", 512) / _size(encoder)),
    }


def _tfgridnet_v3(conf: Settings, encoder: Section) -> Section:
    return _tfgridnet(conf, encoder) | {"query_size": conf.take("attn_qk_output_channel", 4)}


def _dccrn(conf: Settings, encoder: Section) -> Section:
    conf.accept(masking_mode="E", use_clstm=True, bidirectional=False, use_noise_mask=False, use_builtin_complex=True)
    return {
        "name": "dccrn",
        "channels": conf.take("kernel_num", [32, 64, 128, 256, 256, 256], list[int]),
        "kernel": conf.take("kernel_size", 5),
        "hidden": conf.take("rnn_units", 256) // 2,  # ESPnet counts the real and the imaginary units together.
        "layers": conf.take("rnn_layer", 2),
    }


def _bsrnn(conf: Settings, encoder: Section) -> Section:
    size = conf.take("num_channels", 16)
    conf.take("target_fs")
    conf.notes.append(
        "ESPnet's bsrnn adds a residual to the masked spectrum; here its weights widen the mask's estimator"
    )
    return {
        "name": "bsrnn",
        "size": size,
        "hidden": 2 * size,
        "mask_hidden": 8 * size,  # ESPnet has two estimators of 4 * size.
        "blocks": conf.take("num_layers", 6),
        "bands": [[4000, 200], [7000, 500], [21000, 2000]],  # ESPnet's split: each limit and band width, in Hz.
        "causal": conf.take("causal", False),
    }


def _beamformer(conf: Settings, encoder: Section) -> Section:
    conf.accept(use_beamformer=True, use_dnn_mask_for_wpe=True, diagonal_loading=True)
    conf.take("loss_type")
    section = {
        "name": "beamformer",
        "method": conf.take("beamformer_type", "mvdr_souden").replace("wpd_souden", "wpd"),
        "hidden": conf.take("bunits", 300),
        "layers": conf.take("blayers", 3),
        "dropout": conf.take("bdropout_rate", 0.0),
        "activation": conf.take("bnonlinear", "sigmoid"),
        "num_noises": int(conf.take("use_noise_mask", True)),
        "wpe": conf.take("use_wpe", False),
        "taps": conf.take("taps", 5),
        "delay": conf.take("delay", 3),
    }
    if section["wpe"] and conf.take("multi_source_wpe", True):
        section["num_dereverb"] = 1
    return section


_COUNTERPARTS: dict[str, Callable[[Settings, Section], Section]] = {
    "bsrnn": _bsrnn,
    "conformer": _conformer,
    "dccrn": _dccrn,
    "dprnn": _dprnn,
    "rnn": _rnn,
    "tcn": _tcn,
    "tfgridnet": _tfgridnet,
    "tfgridnetv2": _tfgridnet,
    "tfgridnetv3": _tfgridnet_v3,
    "transformer": _transformer,
    "wpe_beamformer": _beamformer,
}


def no_counterpart(settings: Settings, name: str) -> str | None:
    """Why enhkit has no separator to stand in, or `None` if it has."""
    conf = settings.section("separator_conf")
    encoder = settings.peek("encoder", "stft").lower()
    if name not in _COUNTERPARTS or conf.peek("n_imics", 1) > 1 or not conf.peek("use_beamformer", True):
        return "enhkit has no such network"
    if name not in _OWN_STFT and encoder not in ("stft", "conv"):
        return f"enhkit's does not take the encoder {encoder!r}"
    return None


def counterpart_parts(settings: Settings, name: str) -> Section:
    """The keys `encoder` and `separator`."""
    conf = settings.section("separator_conf")
    encoder_conf = settings.section("encoder_conf")
    kind = settings.take("encoder", "stft").lower()
    if name in _OWN_STFT:
        fft = conf.take("n_fft", 128)
        own = {"n_fft": fft, "hop_length": conf.take("stride", 64), "window": conf.peek("window", "hann")}
        encoder = stft_section(Settings(own, conf.path))
        conf.accept(window=encoder["shape"])
    elif kind == "conv":
        encoder = conv_section(encoder_conf)
    else:
        encoder = stft_section(encoder_conf)
    settings.accept(decoder=kind)
    settings.section("decoder_conf").accept(**encoder_conf.values)
    return {"encoder": encoder, "separator": _COUNTERPARTS[name](conf, encoder)}
