"""Networks with ESPnet's separator interface, made of several of ESPnet's parts."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor, nn

from enhkit_espnet.catalog import construct, load_class

Result = tuple[list[Tensor], Tensor, dict]
Transform = Literal["stft", "conv", "same"]

#: How ESPnet's module and class names start, for each transform.
_CLASSES = {"stft": ("stft", "STFT"), "conv": ("conv", "Conv"), "same": ("null", "Null")}
_MIN_DEVIATION = 1e-12
_DEFAULT_MAX_SOURCES = 3  # ESPnet's `max_num_spk`.


@dataclass
class FrontEnd:
    """ESPnet's own encoder and decoder, for settings that enhkit's lack. The keys are those of an ESPnet config.

    Args:
        encoder: `stft`, `conv` or `same`.
        encoder_conf: Its options.
        decoder: `stft`, `conv` or `same`.
        decoder_conf: Its options.
        normalize_variance: Whether the mixture is divided by its standard deviation, and the estimates multiplied.
        normalize_variance_per_ch: The same for each channel on its own.
        scale_stft: Whether the STFT's sizes hold at its `default_fs`, and are scaled to the model's rate.
    """

    encoder: Transform = "stft"
    encoder_conf: dict[str, Any] = field(default_factory=dict)
    decoder: Transform = "stft"
    decoder_conf: dict[str, Any] = field(default_factory=dict)
    normalize_variance: bool = False
    normalize_variance_per_ch: bool = False
    scale_stft: bool = False

    def build(self, role: Literal["encoder", "decoder"]) -> Any:
        module, prefix = _CLASSES[getattr(self, role)]
        factory = load_class(f"enh.{role}.{module}_{role}:{prefix}{role.title()}")
        return construct(factory, getattr(self, f"{role}_conf"))


class WithFrontEnd(nn.Module):
    """Waveform to waveforms, as ESPnet's inference runs a model."""

    def __init__(
        self, settings: FrontEnd, encoder: nn.Module, separator: nn.Module, rate: int, ref_channel: int
    ) -> None:
        super().__init__()
        self.settings = settings
        self.ref_channel = ref_channel
        self.encoder = encoder
        self.separator = separator
        self.decoder = settings.build("decoder")
        self.rate = rate if settings.scale_stft else None

    def forward(self, mixture: Tensor, lengths: Tensor, additional: dict) -> Result:
        level = mixture.new_ones([len(mixture)] + [1] * (mixture.ndim - 1))
        if self.settings.normalize_variance_per_ch:
            level = mixture.std(1, keepdim=True).clamp(min=_MIN_DEVIATION)
        elif self.settings.normalize_variance:
            level = mixture.std(tuple(range(1, mixture.ndim)), keepdim=True)
        frames, frame_lengths = self.encoder(mixture / level, lengths, fs=self.rate)
        sources, _, _ = self.separator(frames, frame_lengths, additional)
        if isinstance(sources[0], list | tuple):  # One list for each layer.
            sources = sources[-1]
        if level.ndim == 3:
            level = level.expand(-1, -1, mixture.shape[2])[:, :, self.ref_channel]
        waveforms = []
        for source in sources:
            waveform, _ = self.decoder(source, lengths, fs=self.rate)
            if waveform.ndim == 3:
                waveform = waveform[..., self.ref_channel]
            waveforms.append(level * waveform)
        return waveforms, lengths, {}


class WithMaskModule(nn.Module):
    """`tcn_nomask` gives features, which ESPnet's `multi_mask` turns into a chosen number of masks."""

    def __init__(self, separator: nn.Module, conf: dict[str, Any], size: int, num_sources: int) -> None:
        super().__init__()
        self.separator = separator
        self.num_sources = num_sources
        conf = {"bottleneck_dim": separator.output_dim, "max_num_spk": max(_DEFAULT_MAX_SOURCES, num_sources), **conf}
        if conf["max_num_spk"] < num_sources:
            raise ValueError(f"mask_module.max_num_spk is less than num_sources ({num_sources})")
        self.mask_module: nn.Module = construct(load_class("diar.layers.multi_mask:MultiMask"), conf, size)

    def forward(self, frames: Tensor, lengths: Tensor, additional: dict) -> Result:
        features = self.separator(frames, lengths)[0]
        return self.mask_module(frames, lengths, features, self.num_sources)
