"""Tacotron's first decoder: encoded text to mel frames, `reduction` of them a step."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit_tts.attention import Attention, AttentionConfig, Focus, Memory, SteeredAttention
from enhkit_tts.cbhg import prenet
from enhkit_tts.spectra import standardise, unstandardise


@dataclass
class MelDecoderConfig:
    reduction: int = 5
    prenet: tuple[int, int] = (256, 128)
    prenet_dropout: float = 0.5
    hidden: int = 256
    layers: int = 2
    dropout: float = 0.0

    def __post_init__(self) -> None:
        if min(self.reduction, self.hidden, self.layers, *self.prenet) < 1:
            raise ValueError("reduction, prenet, hidden and layers must be at least 1")


@dataclass
class Decoded:
    """For S steps: `mel` `(B, S * reduction, bands)`, `stop` logits `(B, S)` and `alignment` `(B, S, N)`."""

    mel: Tensor
    stop: Tensor
    alignment: Tensor

    @classmethod
    def join(cls, parts: list["Decoded"]) -> "Decoded":
        return cls(*(torch.cat(column, 1) for column in zip(*(vars(part).values() for part in parts), strict=True)))


Carried = tuple[Focus, list[Tensor | None]]


class MelDecoder(nn.Module):
    """Pre-net, attention GRU and residual GRUs. Teacher forcing, sampling and speaking all go through `_advance`."""

    def __init__(self, bands: int, memory_size: int, config: MelDecoderConfig, attention: AttentionConfig) -> None:
        super().__init__()
        self.bands, self.reduction = bands, config.reduction
        self.prenet = prenet(bands, config.prenet, config.prenet_dropout)
        sizes = (config.prenet[1], memory_size, config.hidden, attention)
        self.attention = (
            SteeredAttention(*sizes, self.reduction) if attention.kind == "durations" else Attention(*sizes)
        )
        self.mix = nn.Linear(config.hidden + memory_size, config.hidden)
        self.grus = nn.ModuleList(nn.GRU(config.hidden, config.hidden, batch_first=True) for _ in range(config.layers))
        self.dropout = nn.Dropout(config.dropout)
        self.frames = nn.Linear(config.hidden, self.reduction * bands)
        self.stop = nn.Linear(config.hidden + memory_size, 1)

    def _start(self, memory: Memory) -> Carried:
        return self.attention.start(memory), [None] * len(self.grus)

    def _advance(
        self, fed: Tensor, memory: Memory, carried: Carried, speaking: bool = False
    ) -> tuple[Decoded, Carried]:
        """Run a step for each of the fed-back frames `(B, S, bands)`."""
        attended, alignment, focus = self.attention(self.prenet(standardise(fed)), memory, carried[0], speaking)
        x, states = self.mix(self.dropout(attended)), []
        for gru, state in zip(self.grus, carried[1], strict=True):
            update, state = gru(x, state)
            x = x + self.dropout(update)
            states.append(state)
        mel = unstandardise(self.frames(x).float()).reshape(len(x), -1, self.bands)
        stop = self.stop(torch.cat([x, attended[..., -memory.values.shape[-1] :]], -1))[..., 0].float()
        return Decoded(mel, stop, alignment), (focus, states)

    def forward(self, memory: Memory, mel: Tensor, truth_probability: float = 1.0) -> Decoded:
        """Follow the true `mel`. At each step, each item gets its true last frame with that probability, or its own."""
        truth = F.pad(mel[:, self.reduction - 1 : -1 : self.reduction], (0, 0, 1, 0))
        carried = self._start(memory)
        if truth_probability >= 1:
            return self._advance(truth, memory, carried)[0]
        coins = torch.rand_like(truth[..., :1]) < truth_probability
        parts, own = [], truth[:, :1]
        for frame, coin in zip(truth.split(1, 1), coins.split(1, 1), strict=True):
            part, carried = self._advance(torch.where(coin, frame, own), memory, carried)
            own = part.mel[:, -1:].detach()
            parts.append(part)
        return Decoded.join(parts)

    def speak(self, memory: Memory, limits: Tensor) -> tuple[Decoded, Tensor, Tensor]:
        """Run free. Also gives each item's steps, and whether it stopped by itself within its `limits` of steps.

        With durations the limit is their end, and the stop output is not asked.
        """
        carried = self._start(memory)
        parts: list[Decoded] = []
        fed = memory.values.new_zeros(len(limits), 1, self.bands)
        steps, stopped = limits, torch.zeros_like(limits, dtype=torch.bool)
        while len(parts) < int(steps.max()):
            part, carried = self._advance(fed, memory, carried, speaking=True)
            fed = part.mel[:, -1:]
            parts.append(part)
            if memory.durations is None:
                stops = (part.stop[:, 0] > 0) & (steps >= len(parts))
                steps, stopped = torch.where(stops, len(parts), steps), stopped | stops
        return Decoded.join(parts), steps, stopped | (memory.durations is not None)
