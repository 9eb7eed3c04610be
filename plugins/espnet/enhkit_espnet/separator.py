"""The separator `espnet`: any of ESPnet's, named in a config."""

from typing import Any

from torch import Tensor

from enhkit import ConfigError, FeatureSpace, InputError, Separation, State
from enhkit.config import to_plain
from enhkit_espnet import catalog
from enhkit_espnet.adapter import EspnetAdapter
from enhkit_espnet.networks import FrontEnd, WithFrontEnd, WithMaskModule
from enhkit_espnet.same import is_waveform

#: The encoders that fit each value of `Kind.takes`.
_ENCODERS = {"frames": ("stft", "conv"), "spectra": ("stft",), "waveform": ("same",)}


class EspnetSeparator(EspnetAdapter):
    """The separator `espnet`: any of ESPnet's separators, run by ESPnet's own code. ESPnet must be installed.

    Args:
        space: The encoder's frames.
        num_sources: How many sources to estimate.
        type: ESPnet's `separator`, such as `tfgridnet`.
        conf: ESPnet's `separator_conf`. Its defaults are filled in, so that a model folder stores them.
        complex_tensor: Whether spectra reach the network as torch-complex's `ComplexTensor`.
        front_end: ESPnet's own encoder and decoder, for settings that enhkit's lack. The model's are then `same`.
        mask_module: ESPnet's `mask_module_conf`, for the type `tcn_nomask`.
        ref_channel: The channel that is kept if the estimates have several.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        type: str,
        conf: dict[str, Any] = {},  # noqa: B006
        complex_tensor: bool = False,
        front_end: FrontEnd | None = None,
        mask_module: dict[str, Any] | None = None,
        ref_channel: int = 0,
    ) -> None:
        name = type.lower()
        kind = catalog.find_kind(name)
        _check_encoder(name, space, front_end)
        if conf.get(kind.count_key, num_sources) != num_sources:
            raise ValueError(f"conf.{kind.count_key} differs from the model's num_sources ({num_sources}); remove it")
        if mask_module is not None and name != "tcn_nomask":
            raise ValueError("mask_module belongs to the type tcn_nomask")

        factory = catalog.load_class(kind.target)
        defaults = to_plain(catalog.option_defaults(factory, skip=1))
        fixed: dict[str, Any] = {} if name in ("tcn_nomask", "ineube") else {kind.count_key: num_sources}
        if name == "wpe_beamformer":
            fixed["loss_type"] = "spectrum"  # With a mask loss it would give no estimates in training.
            if "ref_channel" not in conf and ref_channel:
                conf["ref_channel"] = ref_channel
        # This dict is the one that a model folder stores, so the folder means the same when ESPnet's defaults change.
        conf.update({key: value for key, value in defaults.items() if key not in conf and key not in fixed})
        encoder = front_end.build("encoder") if front_end else None
        size = space.size if encoder is None else encoder.output_dim
        options = {key: value for key, value in conf.items() if key != kind.count_key} | fixed
        first_argument = num_sources if name == "ineube" else size
        network = catalog.construct(factory, options, first_argument)
        if name == "tcn_nomask":
            network = WithMaskModule(network, mask_module or {}, size, num_sources)
        if front_end and encoder is not None:
            network = WithFrontEnd(front_end, encoder, network, space.rate, ref_channel)

        microphones = catalog.microphones(name, conf)
        masks = [] if front_end else catalog.mask_names(name, conf)
        multichannel = microphones != 1 or name == "ineube"
        super().__init__(space, network, num_sources, masks, multichannel, ref_channel, complex_tensor)
        self.type_name = name
        self.microphones = microphones

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        if self.training and (reason := catalog.RUN_ONLY.get(self.type_name)):
            raise ConfigError(f"ESPnet's {self.type_name} runs in enhkit but does not train here: {reason}")
        if self.multichannel and self.microphones not in (None, frames.shape[1]):
            raise InputError(f"this model takes {self.microphones} channel(s), and the audio has {frames.shape[1]}")
        return super().forward(frames, lengths, state)


def _check_encoder(name: str, space: FeatureSpace, front_end: FrontEnd | None) -> None:
    """Raise `ValueError` unless the separator `name` gets the kind of frames that it takes."""
    if front_end and not is_waveform(space):
        raise ValueError("front_end takes the waveform: set the model's encoder and decoder to same")
    if front_end:
        encoder = front_end.encoder
    elif is_waveform(space):
        encoder = "same"
    else:
        encoder = "stft" if space.complex else "conv"
    allowed = _ENCODERS[catalog.find_kind(name).takes]
    if encoder not in allowed:
        raise ValueError(f"ESPnet's {name} needs the encoder and the decoder {' or '.join(allowed)}")
