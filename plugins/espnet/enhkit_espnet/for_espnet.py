"""enhkit's separators and generic model behind ESPnet's interfaces. They also work without ESPnet installed."""

from collections import OrderedDict
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch_complex.tensor import ComplexTensor

from enhkit import Batch, ConfigError, EnhancementModel, FeatureSpace, Part, Separator
from enhkit.dsp import Framing
from enhkit.layers import zero_padding
from enhkit_espnet.border import MASK_KEYS, stack_numbered, swap_channels, to_complex_tensor, to_native

if not TYPE_CHECKING and find_spec("espnet2"):  # ESPnet checks the classes of the parts that it is given.
    from espnet2.enh.separator.abs_separator import AbsSeparator
    from espnet2.train.abs_espnet_model import AbsESPnetModel
else:
    AbsSeparator = nn.Module
    AbsESPnetModel = nn.Module

_FIELDS = {"references": "speech_ref", "noises": "noise_ref", "dereverberated": "dereverb_ref"}


def _if_padded(lengths: Tensor | None, steps: int) -> Tensor | None:
    return None if lengths is None or bool((lengths == steps).all()) else lengths


class SeparatorForEspnet(AbsSeparator):
    """`separator` is a name, a config section, or a built separator.

    ESPnet tells a separator only the size of its frames. For one that is built here, `complex` (false after a `conv`
    encoder), `rate` and `hop` tell the rest.
    """

    def __init__(
        self,
        input_dim: int,
        separator: str | Mapping[str, Any] | Separator,
        num_spk: int = 2,
        complex: bool = True,
        rate: int = 16000,
        hop: int = 128,
        ref_channel: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(separator, Separator):
            framing = Framing(max(hop, 2 * (input_dim - 1)) if complex else 2 * hop, hop, "reflect")
            space = FeatureSpace(rate, input_dim, framing, complex=complex, learned=not complex)
            part = Part(separator, "separator")
            separator = part.build("separator", space=space, num_sources=num_spk, ref_channel=ref_channel)
        assert isinstance(separator, Separator)
        if separator.space.size != input_dim:
            raise ConfigError(f"the separator takes frames of {separator.space.size} values, not {input_dim}")
        self.separator, self.ref_channel = separator, ref_channel

    @property
    def num_spk(self) -> int:
        return self.separator.num_sources

    def forward(
        self, input: Tensor | ComplexTensor, ilens: Tensor, additional: dict | None = None
    ) -> tuple[list[Tensor | ComplexTensor], Tensor, OrderedDict]:
        """`(B, T, [C,] F)` to a list of `(B, T, F)` of the input's type, the lengths, and `mask_spk1`, ..."""
        frames = swap_channels(to_native(input), 3)
        if frames.is_complex() != self.separator.space.complex:
            raise ConfigError(
                f"ESPnet's encoder gives {frames.dtype}: set complex to {str(frames.is_complex()).lower()}"
            )
        if self.separator.multichannel and frames.ndim == 3:
            frames = frames[:, None]
        elif not self.separator.multichannel and frames.ndim == 4:
            frames = frames[:, self.ref_channel]
        lengths = _if_padded(ilens, frames.shape[-2])
        separation = self.separator(zero_padding(frames, lengths, -2), lengths, None)

        def listed(stacked: Tensor) -> list[Tensor | ComplexTensor]:
            parts = [swap_channels(part, 3) for part in zero_padding(stacked, lengths, -2).unbind(1)]
            return [to_complex_tensor(part) if isinstance(input, ComplexTensor) else part for part in parts]

        others = OrderedDict(
            (f"{MASK_KEYS.get(name, name)}{number}", part)
            for name, extra in separation.extras.items()
            for number, part in enumerate(listed(extra), 1)
        )
        return listed(separation.estimates), ilens, others


class ModelForEspnet(AbsESPnetModel):
    """An enhancement model, with its loss, called as ESPnet's trainer calls one. Audio is `(B, N[, C])`."""

    def __init__(self, model: EnhancementModel) -> None:
        super().__init__()
        self.model, self.num_spk = model, model.num_sources

    def forward(
        self, speech_mix: Tensor, speech_mix_lengths: Tensor | None = None, **signals: Any
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Loss, stats and weight, each of shape `(1,)`, from `speech_ref1`, `noise_ref1`, `dereverb_ref1`, ..."""
        fields = {"mixture": swap_channels(speech_mix, 2)}
        for name, prefix in _FIELDS.items():
            if (stacked := stack_numbered(signals, prefix, 2)) is not None:
                fields[name] = stacked
            elif name in self.model.fields:
                raise ConfigError(f"the model's loss needs {prefix}1")
        steps = speech_mix.shape[1] if speech_mix_lengths is None else int(speech_mix_lengths.max())
        fields = {name: signal[..., :steps] for name, signal in fields.items()}
        step = self.model(Batch(fields, {"mixture": _if_padded(speech_mix_lengths, steps)}))
        stats = {name: value.detach().reshape(1) for name, value in (step.stats | {"loss": step.loss}).items()}
        return step.loss.reshape(1), stats, torch.as_tensor(step.weight, device=step.loss.device).reshape(1)

    def collect_feats(self, speech_mix: Tensor, speech_mix_lengths: Tensor, **signals: Any) -> dict[str, Tensor]:
        return {"feats": speech_mix[:, : int(speech_mix_lengths.max())], "feats_lengths": speech_mix_lengths}


def register_in_espnet() -> None:
    """Let ESPnet's configs say `separator: enhkit` in this process. ESPnet has no hook, so this edits its table."""
    from espnet2.tasks.enh import separator_choices

    separator_choices.classes["enhkit"] = SeparatorForEspnet
