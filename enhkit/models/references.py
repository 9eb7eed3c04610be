"""A batch's references in each form that a loss term can ask for."""

from collections.abc import Iterator

import torch
from torch import Tensor

from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Encoder, Scene, Target
from enhkit.layers import pick_channel, zero_padding

ADVICE = {
    "mixture": "add a noisy/ or mix/ folder, or wav.scp",
    "references": "add a clean/ folder, s1/, s2/, ..., or spk1.scp, spk2.scp, ...",
    "noises": "the separator predicts noise masks: add noise1.scp or a noise1/ folder, and so on for each noise type",
    "dereverberated": "the separator predicts dereverberation masks: add dereverb1.scp or a dereverb1/ folder",
}


class References:
    """A batch's signals as waveforms, frames or labels. It encodes each field at most once.

    Each method takes the `name` of a field. With `per_channel` it keeps all channels; otherwise it takes `ref_channel`.
    """

    def __init__(self, batch: Batch, encoder: Encoder, ref_channel: int, out_channels: int | None = None) -> None:
        self.batch = batch
        self.encoder = encoder
        self.ref_channel = ref_channel
        self.out_channels = out_channels
        self.lengths = batch.lengths("mixture")
        self.frame_lengths = encoder.space.framing.frame_lengths(self.lengths)
        self._frames: dict[tuple[str, bool], Tensor] = {}

    def waveforms(self, name: str, per_channel: bool = False) -> Tensor:
        """A field's signals, `(B, count, [C,] N)`, with zeros as their padding."""
        if name not in self.batch:
            raise ConfigError(f"the data has no {name}: {ADVICE[name]}")
        signal = self.batch[name][:, None] if name == "mixture" else self.batch[name]
        if signal.ndim not in (3, 4) or signal.shape[-1] != self.batch["mixture"].shape[-1]:
            raise ConfigError(f"{name} must be (batch, count, [channels,] samples), as long as the mixture")
        if signal.ndim == 3:
            if per_channel and self.batch["mixture"].shape[1:-1].numel() > 1:
                raise ConfigError(f"masks for each channel need {name} with all the channels of the mixture")
            signal = signal[:, :, None] if per_channel else signal
        elif not per_channel:
            signal = pick_channel(signal, self.ref_channel if signal.shape[2] > 1 else 0)
        return zero_padding(signal, self.lengths, -1)

    def goal_waveforms(self, name: str = "references") -> Tensor:
        """What estimates are compared with: `(B, count, N)`, or `(B, count, C, N)` if they have channels."""
        if self.out_channels is None:
            return self.waveforms(name)
        if name in self.batch and (found := self.batch[name].shape[2:-1].numel()) != self.out_channels:
            raise ConfigError(f"the separator gives {self.out_channels} channels, and the data's {name} have {found}")
        return self.waveforms(name, per_channel=True)

    def goal_frames(self, name: str = "references") -> Tensor:
        """The frames of `goal_waveforms`."""
        key = (name, self.out_channels is not None)
        if key not in self._frames:
            self._frames[key] = self.encoder(self.goal_waveforms(name), self.lengths)
        return self._frames[key]

    def frames(self, name: str, per_channel: bool = False) -> Tensor:
        """The frames of `waveforms`, `(B, count, [C,] T, F)`."""
        if (name, per_channel) not in self._frames:
            self._frames[name, per_channel] = self.encoder(self.waveforms(name, per_channel), self.lengths)
        return self._frames[name, per_channel]

    def scenes(self, name: str, per_channel: bool = False) -> Iterator[Scene]:
        """A field's signals beside the rest of the mixture. Each dereverberated signal gets a scene of its own."""
        signals = self.frames(name, per_channel)
        mixture = self.frames("mixture", per_channel)
        if name == "dereverberated":
            for index in range(signals.shape[1]):
                rest = self._rest(self.waveforms(name, per_channel)[:, index : index + 1], per_channel)
                yield Scene(signals[:, index : index + 1], rest, mixture, self.frame_lengths)
        elif name == "noises":
            yield Scene(signals, self.frames("references", per_channel), mixture, self.frame_lengths)
        elif "noises" in self.batch:
            yield Scene(signals, self.frames("noises", per_channel), mixture, self.frame_lengths)
        else:
            rest = self._rest(self.waveforms(name, per_channel), per_channel)
            yield Scene(signals, rest, mixture, self.frame_lengths)

    def _rest(self, signals: Tensor, per_channel: bool) -> Tensor:
        """The frames of the mixture less the sum of `signals`."""
        return self.encoder(self.waveforms("mixture", per_channel) - signals.sum(1, keepdim=True), self.lengths)

    @torch.no_grad()
    def labels(self, target: Target, name: str, per_channel: bool = False) -> Tensor:
        """The target's labels for a field, `(B, count, [C,] T, F)`."""
        return torch.cat([target(scene) for scene in self.scenes(name, per_channel)], 1)
