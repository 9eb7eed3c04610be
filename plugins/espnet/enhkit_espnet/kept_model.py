"""A `model` section that runs ESPnet's own separator, and so can take its weights."""

from enhkit_espnet.catalog import ANY_RATE
from enhkit_espnet.settings import Section, Settings

_SHAPES = ("hann", "hamming")


def stft_section(conf: Settings) -> Section:
    """The `stft` encoder for ESPnet's `encoder_conf`. A window shape that enhkit lacks becomes Hann."""
    fft = conf.take("n_fft", 512)
    conf.accept(center=True, normalized=False, onesided=True, spec_transform_type="none")
    conf.take("use_builtin_complex")
    conf.take("default_fs")
    section = {"name": "stft", "window": conf.take("win_length", fft), "hop": conf.take("hop_length", 128), "fft": fft}
    shape = conf.take("window", "hann") if conf.peek("window", "hann") in _SHAPES else "hann"
    return section | {"shape": shape}


def conv_section(conf: Settings) -> Section:
    """The `conv` encoder for ESPnet's `encoder_conf`."""
    keys = {"size": "channel", "window": "kernel_size", "hop": "stride"}
    for key in keys.values():
        if conf.peek(key) is None:
            raise ValueError(f"{conf.path}{key}: this key is required")
    return {"name": "conv"} | {ours: conf.take(theirs, None, int) for ours, theirs in keys.items()}


def _exact_encoder(settings: Settings, role: str) -> Section | None:
    """enhkit's encoder that gives the frames of ESPnet's encoder or decoder, if one does."""
    name = settings.peek(role, "stft").lower()
    values = settings.section(f"{role}_conf").values
    conf = Settings(values, f"{role}_conf.")
    if name == "same":
        section = {"name": "same"}
    elif name == "conv":
        section = conv_section(conf) | {"align": "valid"}
    elif name == "stft":
        section = stft_section(conf) | {"align": "reflect"}
        if conf.peek("spec_transform_type") is None:
            conf.take("spec_factor")
            conf.take("spec_abs_exponent")
        is_rectangular = "window" in values and conf.peek("window") is None
        has_odd_size = section["window"] % 2 or section["fft"] % 2
        if is_rectangular or has_odd_size:
            return None
    else:
        return None
    return None if any(conf.dropped()) else section


def kept_parts(settings: Settings, name: str, rate: int) -> Section:
    """The keys `encoder`, `separator` and `decoder`."""
    encoder = _exact_encoder(settings, "encoder")
    decoder = _exact_encoder(settings, "decoder")
    front_end: Section = {}
    for role in ("encoder", "decoder"):
        front_end[role] = settings.take(role, "stft")
        front_end[f"{role}_conf"] = settings.section(f"{role}_conf").take_all()
    switches = {
        key: settings.section("model_conf").take(key, False)
        for key in ("normalize_variance", "normalize_variance_per_ch")
    }
    switches["scale_stft"] = name in ANY_RATE and front_end["encoder_conf"].get("default_fs", rate) != rate
    separator: Section = {"name": "espnet", "type": name, "conf": settings.section("separator_conf").take_all()}
    if name == "tcn_nomask":
        settings.accept(mask_module="multi_mask")
        separator["mask_module"] = settings.section("mask_module_conf").take_all()
    if encoder is None or encoder != decoder or any(switches.values()):
        # enhkit's encoders cannot do the same, so ESPnet's own run inside the separator.
        return {"encoder": "same", "separator": separator | {"front_end": front_end | switches}, "decoder": "same"}
    if front_end["encoder_conf"].get("use_builtin_complex") is False:
        separator["complex_tensor"] = True
    return {"encoder": encoder, "separator": separator, "decoder": encoder["name"]}
