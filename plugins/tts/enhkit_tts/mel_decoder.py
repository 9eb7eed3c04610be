"""Tacotron's first decoder: encoded text to mel frames, `reduction` of them a step."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit_tts.attention import Attention, AttentionConfig, AttentionState, Memory, SteeredAttention
from enhkit_tts.cbhg import prenet
from enhkit_tts.spectra import standardise, unstandardise


@dataclass
class MelDecoderConfig:
    """The `mel_decoder` section of a `tacotron` model.

    Args:
        reduction: The mel frames that each step gives (r in the paper).
        prenet: The sizes of the two layers that read the frame which is fed back.
        prenet_dropout: Their dropout rate.
        hidden: The size of the attention GRU and of the residual GRUs.
        layers: The number of residual GRUs.
        dropout: The dropout rate before those GRUs, and on each one's output.
    """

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
        return cls(
            mel=torch.cat([part.mel for part in parts], 1),
            stop=torch.cat([part.stop for part in parts], 1),
            alignment=torch.cat([part.alignment for part in parts], 1),
        )


#: The states of the attention and of each residual GRU.
DecoderState = tuple[AttentionState, list[Tensor | None]]


class MelDecoder(nn.Module):
    """Pre-net, attention GRU and residual GRUs. Teacher forcing, sampling and speaking all go through `_advance`."""

    def __init__(self, bands: int, memory_size: int, config: MelDecoderConfig, attention: AttentionConfig) -> None:
        super().__init__()
        self.bands = bands
        self.reduction = config.reduction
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

    def _start(self, memory: Memory) -> DecoderState:
        return self.attention.start(memory), [None] * len(self.grus)

    def _advance(
        self, fed: Tensor, memory: Memory, state: DecoderState, speaking: bool = False
    ) -> tuple[Decoded, DecoderState]:
        """Run a step for each of the fed-back frames `(B, S, bands)`."""
        attention_state, gru_states = state
        inputs = self.prenet(standardise(fed))
        attended, alignment, attention_state = self.attention(inputs, memory, attention_state, speaking)
        x = self.mix(self.dropout(attended))
        next_gru_states = []
        for gru, gru_state in zip(self.grus, gru_states, strict=True):
            update, gru_state = gru(x, gru_state)
            x = x + self.dropout(update)
            next_gru_states.append(gru_state)
        mel = unstandardise(self.frames(x).float()).reshape(len(x), -1, self.bands)
        context = attended[..., -memory.values.shape[-1] :]
        stop = self.stop(torch.cat([x, context], -1))[..., 0].float()
        return Decoded(mel, stop, alignment), (attention_state, next_gru_states)

    def forward(self, memory: Memory, mel: Tensor, teacher_forcing: float = 1.0) -> Decoded:
        """Decode along the true `mel`, `(B, T, bands)`.

        At each step, an item is fed the true last frame with the probability `teacher_forcing`, and otherwise its own.
        """
        last_of_each_step = mel[:, self.reduction - 1 : -1 : self.reduction]
        true_frames = F.pad(last_of_each_step, (0, 0, 1, 0))  # The first step is fed zeros.
        state = self._start(memory)
        if teacher_forcing >= 1:
            decoded, _ = self._advance(true_frames, memory, state)
            return decoded
        forced = torch.rand_like(true_frames[..., :1]) < teacher_forcing
        parts = []
        predicted = true_frames[:, :1]
        for true_frame, is_forced in zip(true_frames.split(1, 1), forced.split(1, 1), strict=True):
            part, state = self._advance(torch.where(is_forced, true_frame, predicted), memory, state)
            predicted = part.mel[:, -1:].detach()
            parts.append(part)
        return Decoded.join(parts)

    def speak(self, memory: Memory, limits: Tensor) -> tuple[Decoded, Tensor, Tensor]:
        """Decode from the model's own frames, for at most `limits`, `(B,)`, steps.

        With durations, the limit is their end and the stop output is ignored.

        Returns:
            The frames, each item's number of steps, and whether it stopped by itself.
        """
        state = self._start(memory)
        parts: list[Decoded] = []
        fed = memory.values.new_zeros(len(limits), 1, self.bands)
        steps = limits
        stopped = torch.zeros_like(limits, dtype=torch.bool)
        while len(parts) < int(steps.max()):
            part, state = self._advance(fed, memory, state, speaking=True)
            fed = part.mel[:, -1:]
            parts.append(part)
            if memory.durations is None:
                stops = (part.stop[:, 0] > 0) & (steps >= len(parts))
                steps = torch.where(stops, len(parts), steps)
                stopped = stopped | stops
        return Decoded.join(parts), steps, stopped | (memory.durations is not None)
