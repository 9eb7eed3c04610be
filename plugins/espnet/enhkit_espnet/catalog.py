"""ESPnet's separators by name. A config chooses from this table, so it can name nothing else to import or call."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

from enhkit.registry import hint


@dataclass(frozen=True)
class Kind:
    """One of ESPnet's separators.

    Attributes:
        target: Its class, as `module:Class` under `espnet2`.
        takes: Any encoder's `frames`, only complex `spectra`, or the `waveform`.
        masks: Whether it returns a mask for each source.
        count_key: Its name for `num_sources`.
    """

    target: str
    takes: Literal["frames", "spectra", "waveform"] = "frames"
    masks: bool = False
    count_key: str = "num_spk"


_HOME = "enh.separator."
KINDS = {
    "asteroid": Kind(_HOME + "asteroid_models:AsteroidModel_Converter", "waveform"),
    "bsrnn": Kind(_HOME + "bsrnn_separator:BSRNNSeparator", "spectra"),
    "conformer": Kind(_HOME + "conformer_separator:ConformerSeparator", masks=True),
    "dan": Kind(_HOME + "dan_separator:DANSeparator", masks=True),
    "dc_crn": Kind(_HOME + "dc_crn_separator:DC_CRNSeparator", "spectra", masks=True),
    "dccrn": Kind(_HOME + "dccrn_separator:DCCRNSeparator", "spectra", masks=True),
    "dpcl": Kind(_HOME + "dpcl_separator:DPCLSeparator"),
    "dpcl_e2e": Kind(_HOME + "dpcl_e2e_separator:DPCLE2ESeparator", masks=True),
    "dprnn": Kind(_HOME + "dprnn_separator:DPRNNSeparator", masks=True),
    "dptnet": Kind(_HOME + "dptnet_separator:DPTNetSeparator", masks=True),
    "fasnet": Kind(_HOME + "fasnet_separator:FaSNetSeparator", "waveform"),
    "ineube": Kind(_HOME + "ineube_separator:iNeuBe", "waveform", count_key="n_spk"),
    "rnn": Kind(_HOME + "rnn_separator:RNNSeparator", masks=True),
    "skim": Kind(_HOME + "skim_separator:SkiMSeparator", masks=True),
    "svoice": Kind(_HOME + "svoice_separator:SVoiceSeparator", "waveform"),
    "tcn": Kind(_HOME + "tcn_separator:TCNSeparator", masks=True),
    "tcn_nomask": Kind("diar.separator.tcn_separator_nomask:TCNSeparatorNomask", masks=True),
    "tfgridnet": Kind(_HOME + "tfgridnet_separator:TFGridNet", "waveform", count_key="n_srcs"),
    "tfgridnetv2": Kind(_HOME + "tfgridnetv2_separator:TFGridNetV2", "waveform", count_key="n_srcs"),
    "tfgridnetv3": Kind(_HOME + "tfgridnetv3_separator:TFGridNetV3", "spectra", count_key="n_srcs"),
    "transformer": Kind(_HOME + "transformer_separator:TransformerSeparator", masks=True),
    "uses": Kind(_HOME + "uses_separator:USESSeparator", "spectra"),
    "uses2": Kind(_HOME + "uses2_separator:USES2Separator", "spectra"),
    "wpe_beamformer": Kind(_HOME + "neural_beamformer:NeuralBeamformer", "spectra", masks=True),
}
#: Those whose `num_sources` is 1 unless their config says otherwise; for the rest it is 2.
ONE_SOURCE = ("bsrnn", "dccrn", "ineube", "wpe_beamformer")
#: Those that ESPnet runs at any rate, by scaling the STFT.
ANY_RATE = ("bsrnn", "tfgridnetv3", "uses")
#: Those that train on more than the mixture and their estimates.
RUN_ONLY = {"dan": "it needs the references to find its attractors", "dpcl": "it needs the deep clustering loss"}


def find_kind(name: str) -> Kind:
    """The entry of `KINDS`. Raises `ValueError`, with a hint, for a name that it lacks."""
    if name not in KINDS:
        raise ValueError(f"ESPnet has no separator named {name!r}. {hint(name, KINDS)}")
    return KINDS[name]


def microphones(name: str, conf: Mapping[str, Any]) -> int | None:
    """How many channels the separator takes; `None` for any number."""
    if name in ("fasnet", "uses", "uses2", "wpe_beamformer"):
        return None
    if name == "dc_crn":
        return conf.get("input_channels", [2])[0] // 2  # It counts real and imaginary parts.
    return conf.get("mic_channels" if name == "ineube" else "n_imics", 1)


def mask_names(name: str, conf: Mapping[str, Any]) -> list[str]:
    """The masks that a loss can train. `conf` has its defaults filled in."""
    has_beamformer = conf.get("use_beamformer", True)
    present = {
        "mask": KINDS[name].masks and has_beamformer,
        "noise_mask": conf.get("use_noise_mask") and has_beamformer,
        "dereverb_mask": conf.get("use_wpe") and conf.get("use_dnn_mask_for_wpe"),
    }
    return [mask for mask, is_present in present.items() if is_present]


def load_class(target: str) -> Any:
    """A class of ESPnet's. `target` is a constant of this package, never text from a config."""
    if find_spec("espnet2") is None:
        raise ValueError("this separator runs ESPnet's code, and ESPnet is not installed: see docs/espnet.md")
    module, _, member = target.partition(":")
    with _failures("ESPnet"):
        return getattr(import_module(f"espnet2.{module}"), member)


def option_defaults(factory: Any, skip: int) -> dict[str, Any]:
    """The defaults of a constructor's arguments after the first `skip`."""
    parameters = list(inspect.signature(factory).parameters.values())[skip:]
    return {p.name: deepcopy(p.default) for p in parameters if p.default is not p.empty}


def construct(factory: Any, conf: Mapping[str, Any], *given: Any) -> Any:
    """Call one of ESPnet's constructors; whatever it raises becomes a `ValueError`."""
    names = list(inspect.signature(factory).parameters)[len(given) :]
    defaults = option_defaults(factory, len(given))
    if factory.__name__ == "AsteroidModel_Converter":  # It takes any keys, for Asteroid's model.
        _check_asteroid(conf)
    elif unknown := [key for key in conf if key not in names]:
        raise ValueError(f"ESPnet's {factory.__name__} has no option {unknown[0]!r}. {hint(unknown[0], names)}")
    # YAML has no tuples, and ESPnet checks the types of its options.
    tuples = {
        key: tuple(value)
        for key, value in conf.items()
        if isinstance(value, list) and isinstance(defaults.get(key), tuple)
    }
    with _failures(f"ESPnet's {factory.__name__}"):
        return factory(*given, **deepcopy({**conf, **tuples}))


def _check_asteroid(conf: Mapping[str, Any]) -> None:
    """ESPnet calls whatever `model_name` names in `asteroid.models`, and downloads and unpickles `pretrained_path`."""
    with _failures("ESPnet's asteroid separator"):
        from asteroid import models

    if conf.get("pretrained_path"):
        raise ValueError("pretrained_path would be unpickled; give the model's arguments in its place")
    names = [name for name, value in vars(models).items() if inspect.isclass(value) and name != "BaseModel"]
    if conf.get("model_name") not in names:
        raise ValueError(f"model_name must be one of Asteroid's models. {hint(conf.get('model_name'), names)}")


@contextmanager
def _failures(who: str) -> Iterator[None]:
    """Turn any exception into a `ValueError` that names `who` raised it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(f"{who} needs the module {error.name}, which is not installed") from error
    except Exception as error:  # ESPnet checks its options with assertions, dict look-ups and typeguard.
        raise ValueError(f"{who} failed: {type(error).__name__}: {error}") from error
