"""The attention GRU and its attention over the text, either free or steered by durations."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import masked_mean, valid_mask, zero_padding

#: The length of the filters over earlier weights, in symbols, as in Tacotron 2 (Shen et al., 2018).
LOCATION_KERNEL = 31
#: How soft the edges between symbols are, in frames: where the decoder reads them, and in the prior of attention.
READING_BLUR = 0.25
PRIOR_BLUR = 1.0
_MIN_PRIOR = 1e-20
#: A frame's place in its symbol is three numbers: the frames elapsed, the frames remaining, and the duration.
_NUM_TIMINGS = 3
#: About the mean of log(1 + frames) over symbols, which networks read and predict relative to.
TYPICAL_LOG_DURATION = 1.5
#: In `alignment_score`: the most symbols that a jump ahead counts for, and the weight of a move back.
_MAX_JUMP = 5
_BACKWARD_WEIGHT = 2


@dataclass
class AttentionConfig:
    """The `attention` section of a `tacotron` model.

    Args:
        kind: `content` is the paper's. `location` also sees its earlier weights. `durations` is steered by
            predicted durations, and needs forced alignments to train.
        size: The size of the space in which queries and keys are compared.
        window: While speaking, free attention stays between one symbol before its last peak and this many after it;
            `None` for no limit.
    """

    kind: Literal["content", "location", "durations"] = "location"
    size: int = 128
    window: int | None = None

    def __post_init__(self) -> None:
        if self.size < 1 or (self.window is not None and self.window < 1):
            raise ValueError("size and window must be at least 1")


@dataclass
class Memory:
    """The encoded text `(B, N, C)`, its `lengths`, and for steered attention each symbol's frames `(B, N)`."""

    values: Tensor
    lengths: Tensor
    durations: Tensor | None = None


@dataclass
class AttentionState:
    """What attention carries from one decoder step to the next.

    Attributes:
        keys: The projected text, `(B, N, size)`.
        padding: Added to the energies: 0 for a symbol and minus infinity for padding, `(B, 1, N)`.
        query: The attention GRU's state, `(B, 1, hidden)`.
        context: The last context vector, `(B, 1, C)`.
        history: The last weights and the sum of all so far, `(B, 2, N)`.
        step: The number of decoder steps so far, for steered attention.
    """

    keys: Tensor
    padding: Tensor
    query: Tensor
    context: Tensor
    history: Tensor
    step: int = 0


class Attention(nn.Module):
    """Additive attention (Bahdanau et al., 2015), location-sensitive on request (Chorowski et al., 2015)."""

    def __init__(self, in_size: int, memory_size: int, hidden: int, config: AttentionConfig) -> None:
        super().__init__()
        self.window = config.window
        self.gru = nn.GRU(in_size + memory_size, hidden, batch_first=True)
        self.query = nn.Linear(hidden, config.size)
        self.key = nn.Linear(memory_size, config.size, bias=False)
        self.location = None
        if config.kind == "location":
            self.location = nn.Conv1d(2, config.size, LOCATION_KERNEL, padding=LOCATION_KERNEL // 2, bias=False)
        self.energy = nn.Linear(config.size, 1, bias=False)

    def start(self, memory: Memory) -> AttentionState:
        """The state before the first step, with all weight on the first symbol."""
        values = memory.values
        history = values.new_zeros(len(values), 2, values.shape[1])
        history[..., 0] = 1
        padding = torch.where(valid_mask(values, memory.lengths).mT, 0, -torch.inf)
        query = values.new_zeros(len(values), 1, self.gru.hidden_size)
        return AttentionState(self.key(values), padding, query, torch.zeros_like(values[:, :1]), history)

    def _weights(self, queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        combined = self.query(queries)[:, :, None] + keys[:, None]
        energies = self.energy(torch.tanh(combined))[..., 0]
        return (energies.float() + bias).softmax(-1)

    def _queries(self, inputs: Tensor, contexts: Tensor, state: AttentionState) -> Tensor:
        hidden = state.query.transpose(0, 1).contiguous()
        queries, _ = self.gru(torch.cat([inputs, contexts], -1), hidden)
        return queries

    def forward(
        self, inputs: Tensor, memory: Memory, state: AttentionState, speaking: bool
    ) -> tuple[Tensor, Tensor, AttentionState]:
        """For S steps `(B, S, in_size)`: their queries and contexts joined, weights `(B, S, N)`, and the state."""
        outputs = []
        alignment = []
        for frame in inputs.split(1, 1):
            query = self._queries(frame, state.context, state)
            keys = state.keys if self.location is None else state.keys + self.location(state.history).mT
            bias = self._in_window(state) if speaking and self.window else state.padding
            weights = self._weights(query, keys, bias)
            history = torch.cat([weights, state.history[:, 1:] + weights], 1)
            state = replace(state, query=query, context=weights @ memory.values, history=history)
            outputs.append(torch.cat([query, state.context], -1))
            alignment.append(weights)
        return torch.cat(outputs, 1), torch.cat(alignment, 1), state

    def _in_window(self, state: AttentionState) -> Tensor:
        """The bias that hides padding, and the symbols outside the window around the last peak."""
        assert self.window is not None
        last = state.history[:, :1]
        ahead = torch.arange(last.shape[-1], device=last.device) - last.argmax(-1, keepdim=True)
        return state.padding.masked_fill((ahead < -1) | (ahead > self.window), -torch.inf)


class SteeredAttention(Attention):
    """Attention around the symbols that the durations put at each step, so it can neither skip nor loop.

    The GRU reads those symbols in place of the last context, which lets all steps of a training batch run at once.
    """

    def __init__(self, in_size: int, memory_size: int, hidden: int, config: AttentionConfig, reduction: int) -> None:
        super().__init__(in_size, memory_size, hidden, config)
        self.reduction = reduction
        self.due = nn.Linear(reduction * (memory_size + _NUM_TIMINGS), memory_size)

    def forward(
        self, inputs: Tensor, memory: Memory, state: AttentionState, speaking: bool
    ) -> tuple[Tensor, Tensor, AttentionState]:
        assert memory.durations is not None
        steps = inputs.shape[1]
        durations = memory.durations[:, None]
        times = torch.arange(steps * self.reduction, device=inputs.device) + state.step * self.reduction
        # For each frame and symbol, (B, frames, N): the frames until the symbol's end, and since its start.
        remaining = durations.cumsum(-1) - times[:, None]
        elapsed = durations - remaining

        # What is due at each step: its frames' symbols, and where in them the frames lie.
        occupancy = _occupancy(elapsed, remaining, READING_BLUR)
        timings = torch.stack([(occupancy * frames).sum(-1) for frames in (elapsed, remaining, durations)], -1)
        timings = timings.clamp(min=0).log1p() - TYPICAL_LOG_DURATION
        per_frame = torch.cat([occupancy @ memory.values, timings], -1)
        due = self.due(per_frame.reshape(len(inputs), steps, -1))

        queries = self._queries(inputs, due, state)
        prior = _occupancy(elapsed, remaining, PRIOR_BLUR).unflatten(1, (steps, -1)).mean(2)
        bias = prior.clamp(min=_MIN_PRIOR).log() + state.padding
        weights = self._weights(queries, state.keys, bias)
        outputs = torch.cat([queries, due + weights @ memory.values], -1)
        return outputs, weights, replace(state, query=queries[:, -1:], step=state.step + steps)


def _occupancy(elapsed: Tensor, remaining: Tensor, blur: float) -> Tensor:
    """How far each frame belongs to each symbol, from 0 to 1, with edges that are `blur` frames soft."""
    has_started = torch.sigmoid(elapsed / blur)
    has_ended = torch.sigmoid(-remaining / blur)
    return (has_started - has_ended).clamp(min=0)


def guided_attention_loss(alignment: Tensor, steps: Tensor, symbols: Tensor, width: float) -> Tensor:
    """The mean of A·W over each item's own T steps and N symbols (Tachibana, Uenoyama and Aihara, 2018)."""
    _, max_steps, max_symbols = alignment.shape
    time = torch.arange(max_steps, device=alignment.device) / steps[:, None]  # t / T
    position = torch.arange(max_symbols, device=alignment.device) / symbols[:, None]  # n / N
    off_diagonal = position[:, None] - time[:, :, None]
    penalty = 1 - torch.exp(-off_diagonal.square() / (2 * width**2))
    is_symbol = position[:, None] < 1
    per_step = torch.where(is_symbol, alignment * penalty, 0).sum(-1) / symbols[:, None]
    return masked_mean(per_step, steps, (1,)).mean()


def alignment_score(alignment: Tensor, steps: Tensor, symbols: Tensor) -> Tensor:
    """From 0 to 1 for each item: the mean peak weight, times the share of the text that the peak passes in order.

    A move back by more than one symbol counts against it, and a jump ahead counts for five symbols at most.
    """
    peak, position = alignment.max(-1)
    moves = zero_padding(F.pad(position, (1, 0)).diff(), steps)
    progress = torch.where(moves < -1, _BACKWARD_WEIGHT * moves, moves.clamp(max=_MAX_JUMP))
    covered = progress.sum(1) / (symbols - 1).clamp(min=1)
    return masked_mean(peak, steps, (1,)) * covered.clamp(0, 1)
