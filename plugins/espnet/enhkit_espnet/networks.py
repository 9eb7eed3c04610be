"""Networks with ESPnet's separator interface, made of several of ESPnet's parts."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor, nn

from enhkit_espnet.catalog import construct, load_class

Result = tuple[list[Tensor], Tensor, dict]
Transform = Literal["stft", "conv", "same"]

_CLASSES = {"stft": ("stft", "STFT"), "conv": ("conv", "Conv"), "same": ("null", "Null")}


@dataclass
class FrontEnd:
    """ESPnet's own encoder and decoder, for settings that enhkit's lack. The keys are those of an ESPnet config.

    With `scale_stft`, the STFT's sizes hold at its `default_fs` and are scaled to the model's rate.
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
        self.settings, self.ref_channel = settings, ref_channel
        self.encoder, self.separator, self.decoder = encoder, separator, settings.build("decoder")
        self.rate = rate if settings.scale_stft else None

    def forward(self, mixture: Tensor, lengths: Tensor, additional: dict) -> Result:
        level = mixture.new_ones([len(mixture)] + [1] * (mixture.ndim - 1))
        if self.settings.normalize_variance_per_ch:
            level = mixture.std(1, keepdim=True).clamp(min=1e-12)
        elif self.settings.normalize_variance:
            level = mixture.std(tuple(range(1, mixture.ndim)), keepdim=True)
        sources, _, _ = self.separator(*self.encoder(mixture / level, lengths, fs=self.rate), additional)
        if isinstance(sources[0], list | tuple):
            sources = sources[-1]
        if level.ndim == 3:
            level = level.expand(-1, -1, mixture.shape[2])[:, :, self.ref_channel]
        waveforms = [self.decoder(source, lengths, fs=self.rate)[0] for source in sources]
        return [level * (x[..., self.ref_channel] if x.ndim == 3 else x) for x in waveforms], lengths, {}


class WithMaskModule(nn.Module):
    """`tcn_nomask` gives features, which ESPnet's `multi_mask` turns into a chosen number of masks."""

    def __init__(self, separator: nn.Module, conf: dict[str, Any], size: int, num_sources: int) -> None:
        super().__init__()
        self.separator, self.num_sources = separator, num_sources
        conf = {"bottleneck_dim": separator.output_dim, "max_num_spk": max(3, num_sources), **conf}
        if conf["max_num_spk"] < num_sources:
            raise ValueError(f"mask_module.max_num_spk is less than num_sources ({num_sources})")
        self.mask_module: nn.Module = construct(load_class("diar.layers.multi_mask:MultiMask"), conf, size)

    def forward(self, frames: Tensor, lengths: Tensor, additional: dict) -> Result:
        return self.mask_module(frames, lengths, self.separator(frames, lengths)[0], self.num_sources)
