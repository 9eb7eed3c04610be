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
from enhkit_espnet.border import (
    FRAMES_NDIM,
    MASK_KEYS,
    WAVEFORM_NDIM,
    stack_numbered,
    swap_channels,
    to_complex_tensor,
    to_native,
)

if not TYPE_CHECKING and find_spec("espnet2"):  # ESPnet checks the classes of the parts that it is given.
    from espnet2.enh.separator.abs_separator import AbsSeparator
    from espnet2.train.abs_espnet_model import AbsESPnetModel
else:
    AbsSeparator = nn.Module
    AbsESPnetModel = nn.Module

_FIELDS = {"references": "speech_ref", "noises": "noise_ref", "dereverberated": "dereverb_ref"}


def _if_padded(lengths: Tensor | None, steps: int) -> Tensor | None:
    """Lengths as enhkit passes them: `None` when every item has all `steps`."""
    return None if lengths is None or bool((lengths == steps).all()) else lengths


class SeparatorForEspnet(AbsSeparator):
    """An enhkit separator behind ESPnet's `AbsSeparator` interface.

    ESPnet tells a separator only the size of its frames. For a separator that is built here, `complex`, `rate` and
    `hop` tell the rest.

    Args:
        input_dim: The number of values in each frame of ESPnet's encoder.
        separator: A registered name, a config section, or a built separator.
        num_spk: How many sources to estimate.
        complex: Whether the frames are complex; false after a `conv` encoder.
        rate: The sample rate, in Hz.
        hop: The encoder's hop, in samples.
        ref_channel: The channel that a single-channel separator gets of multichannel input.

    Raises:
        ConfigError: If a built separator takes frames of another size.

    Examples:
        >>> separator = SeparatorForEspnet(65, {"name": "rnn", "hidden": 8}, num_spk=2)
        >>> spectra = torch.randn(1, 20, 65, dtype=torch.cfloat)
        >>> estimates, lengths, others = separator(spectra, torch.tensor([20]))
        >>> len(estimates), estimates[0].shape, list(others)
        (2, torch.Size([1, 20, 65]), ['mask_spk1', 'mask_spk2'])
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
            # The window is taken to be as long as the FFT, or two hops of a learned encoder.
            window = max(hop, 2 * (input_dim - 1)) if complex else 2 * hop
            framing = Framing(window, hop, "reflect")
            space = FeatureSpace(rate, input_dim, framing, complex=complex, learned=not complex)
            part = Part(separator, "separator")
            separator = part.build("separator", space=space, num_sources=num_spk, ref_channel=ref_channel)
        assert isinstance(separator, Separator)
        if separator.space.size != input_dim:
            raise ConfigError(f"the separator takes frames of {separator.space.size} values, not {input_dim}")
        self.separator = separator
        self.ref_channel = ref_channel

    @property
    def num_spk(self) -> int:
        """The number of sources."""
        return self.separator.num_sources

    def forward(
        self, input: Tensor | ComplexTensor, ilens: Tensor, additional: dict | None = None
    ) -> tuple[list[Tensor | ComplexTensor], Tensor, OrderedDict]:
        """Separate frames, as ESPnet calls a separator.

        Args:
            input: `(B, T, [C,] F)`.
            ilens: Each item's frames, `(B,)`.
            additional: Not used.

        Returns:
            A list of each source's `(B, T, F)`, of the input's type; `ilens`; and the separator's extras under
            numbered keys, such as `mask_spk1`.
        """
        frames = swap_channels(to_native(input), FRAMES_NDIM)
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
            parts = [swap_channels(part, FRAMES_NDIM) for part in zero_padding(stacked, lengths, -2).unbind(1)]
            return [to_complex_tensor(part) if isinstance(input, ComplexTensor) else part for part in parts]

        others = OrderedDict()
        for name, extra in separation.extras.items():
            prefix = MASK_KEYS.get(name, name)
            for number, part in enumerate(listed(extra), 1):
                others[f"{prefix}{number}"] = part
        return listed(separation.estimates), ilens, others


class ModelForEspnet(AbsESPnetModel):
    """An enhancement model, with its loss, behind ESPnet's `AbsESPnetModel` interface.

    Args:
        model: What `enhkit.build_model` or `enhkit.load_model` gave.
    """

    def __init__(self, model: EnhancementModel) -> None:
        super().__init__()
        self.model = model
        self.num_spk = model.num_sources

    def forward(
        self, speech_mix: Tensor, speech_mix_lengths: Tensor | None = None, **signals: Any
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Compute the loss, as ESPnet's trainer asks for it.

        Args:
            speech_mix: The mixtures, `(B, N[, C])`.
            speech_mix_lengths: Each item's samples, `(B,)`; `None` if nothing is padded.
            **signals: `speech_ref1`, `speech_ref2` and so on, each `(B, N[, C])`. If the loss needs them, also
                `noise_ref1`, ... and `dereverb_ref1`, ... Other keys are ignored.

        Returns:
            The loss, the statistics by name, and the batch's weight. Each tensor has the shape `(1,)`.

        Raises:
            ConfigError: If a signal that the loss needs is missing.
        """
        fields = {"mixture": swap_channels(speech_mix, WAVEFORM_NDIM)}
        for name, prefix in _FIELDS.items():
            if (stacked := stack_numbered(signals, prefix, WAVEFORM_NDIM)) is not None:
                fields[name] = stacked
            elif name in self.model.fields:
                raise ConfigError(f"the model's loss needs {prefix}1")
        steps = speech_mix.shape[1] if speech_mix_lengths is None else int(speech_mix_lengths.max())
        fields = {name: signal[..., :steps] for name, signal in fields.items()}
        step = self.model(Batch(fields, {"mixture": _if_padded(speech_mix_lengths, steps)}))
        stats = step.stats | {"loss": step.loss}
        stats = {name: value.detach().reshape(1) for name, value in stats.items()}
        weight = torch.as_tensor(step.weight, device=step.loss.device)
        return step.loss.reshape(1), stats, weight.reshape(1)

    def collect_feats(self, speech_mix: Tensor, speech_mix_lengths: Tensor, **signals: Any) -> dict[str, Tensor]:
        """Give ESPnet's statistics stage the mixtures as its features.

        Args:
            speech_mix: The mixtures, `(B, N[, C])`.
            speech_mix_lengths: Each item's samples, `(B,)`.
            **signals: Not used.

        Returns:
            `feats`, the mixtures cut to the longest length, and `feats_lengths`.
        """
        return {"feats": speech_mix[:, : int(speech_mix_lengths.max())], "feats_lengths": speech_mix_lengths}


def register_in_espnet() -> None:
    """Let ESPnet's configs say `separator: enhkit` in this process.

    `separator_conf` then holds the arguments of `SeparatorForEspnet`. ESPnet has no hook for this, so its table of
    separators is edited, and ESPnet must be installed.
    """
    from espnet2.tasks.enh import separator_choices

    separator_choices.classes["enhkit"] = SeparatorForEspnet
