"""The attention GRU and its attention over the text, either free or steered by durations."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import masked_mean, valid_mask


@dataclass
class AttentionConfig:
    """`content` is the paper's; `location` also sees where it has been; `durations` follows predicted durations.

    While synthesising, `window` keeps free attention from one symbol before its last peak to that many after it.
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
class Focus:
    """What attention carries from one decoder step to the next."""

    keys: Tensor
    padding: Tensor
    query: Tensor
    context: Tensor
    history: Tensor  # The last weights and the sum of all so far, (B, 2, N).
    step: int = 0


class Attention(nn.Module):
    """Additive attention (Bahdanau et al., 2015), location-sensitive on request (Chorowski et al., 2015)."""

    def __init__(self, in_size: int, memory_size: int, hidden: int, config: AttentionConfig) -> None:
        super().__init__()
        self.window = config.window
        self.gru = nn.GRU(in_size + memory_size, hidden, batch_first=True)
        self.query, self.key = nn.Linear(hidden, config.size), nn.Linear(memory_size, config.size, bias=False)
        self.location = nn.Conv1d(2, config.size, 31, padding=15, bias=False) if config.kind == "location" else None
        self.energy = nn.Linear(config.size, 1, bias=False)

    def start(self, memory: Memory) -> Focus:
        values = memory.values
        history = values.new_zeros(len(values), 2, values.shape[1])
        history[..., 0] = 1
        padding = torch.where(valid_mask(values, memory.lengths).mT, 0, -torch.inf)
        query = values.new_zeros(len(values), 1, self.gru.hidden_size)
        return Focus(self.key(values), padding, query, torch.zeros_like(values[:, :1]), history)

    def _weights(self, queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        energies = self.energy(torch.tanh(self.query(queries)[:, :, None] + keys[:, None]))[..., 0]
        return (energies.float() + bias).softmax(-1)

    def _queries(self, inputs: Tensor, contexts: Tensor, focus: Focus) -> Tensor:
        return self.gru(torch.cat([inputs, contexts], -1), focus.query.transpose(0, 1).contiguous())[0]

    def forward(self, inputs: Tensor, memory: Memory, focus: Focus, speaking: bool) -> tuple[Tensor, Tensor, Focus]:
        """For S steps `(B, S, in_size)`: their queries and contexts joined, weights `(B, S, N)`, and the focus."""
        outputs, alignment = [], []
        for frame in inputs.split(1, 1):
            query = self._queries(frame, focus.context, focus)
            keys = focus.keys if self.location is None else focus.keys + self.location(focus.history).mT
            weights = self._weights(query, keys, self._in_window(focus) if speaking and self.window else focus.padding)
            history = torch.cat([weights, focus.history[:, 1:] + weights], 1)
            focus = replace(focus, query=query, context=weights @ memory.values, history=history)
            outputs.append(torch.cat([query, focus.context], -1))
            alignment.append(weights)
        return torch.cat(outputs, 1), torch.cat(alignment, 1), focus

    def _in_window(self, focus: Focus) -> Tensor:
        assert self.window is not None
        last = focus.history[:, :1]
        ahead = torch.arange(last.shape[-1], device=last.device) - last.argmax(-1, keepdim=True)
        return focus.padding.masked_fill((ahead < -1) | (ahead > self.window), -torch.inf)


class SteeredAttention(Attention):
    """Attention around the symbols that the durations put at each step, so it can neither skip nor loop.

    The GRU reads those symbols in place of the last context, which lets all steps of a training batch run at once.
    """

    def __init__(self, in_size: int, memory_size: int, hidden: int, config: AttentionConfig, reduction: int) -> None:
        super().__init__(in_size, memory_size, hidden, config)
        self.reduction = reduction
        self.due = nn.Linear(reduction * (memory_size + 3), memory_size)

    def forward(self, inputs: Tensor, memory: Memory, focus: Focus, speaking: bool) -> tuple[Tensor, Tensor, Focus]:
        assert memory.durations is not None
        steps, durations = inputs.shape[1], memory.durations[:, None]
        times = torch.arange(steps * self.reduction, device=inputs.device) + focus.step * self.reduction
        left = durations.cumsum(-1) - times[:, None]
        past = durations - left
        shares = _shares(past, left, 0.25)
        clocks = torch.stack([(shares * x).sum(-1) for x in (past, left, durations)], -1).clamp(min=0).log1p() - 1.5
        due = self.due(torch.cat([shares @ memory.values, clocks], -1).reshape(len(inputs), steps, -1))
        queries = self._queries(inputs, due, focus)
        prior = _shares(past, left, 1.0).unflatten(1, (steps, -1)).mean(2)
        weights = self._weights(queries, focus.keys, prior.clamp(min=1e-20).log() + focus.padding)
        outputs = torch.cat([queries, due + weights @ memory.values], -1)
        return outputs, weights, replace(focus, query=queries[:, -1:], step=focus.step + steps)


def _shares(past: Tensor, left: Tensor, blur: float) -> Tensor:
    """How much of each frame is each symbol's, from the frames since the symbol's start and until its end."""
    return (torch.sigmoid(past / blur) - torch.sigmoid(-left / blur)).clamp(min=0)


def guided_attention_loss(alignment: Tensor, steps: Tensor, symbols: Tensor, width: float) -> Tensor:
    """The mean of A·W over each item's own T steps and N symbols (Tachibana, Uenoyama and Aihara, 2018)."""
    t, n = (
        torch.arange(size, device=alignment.device) / own[:, None]
        for size, own in zip(alignment.shape[1:], (steps, symbols), strict=True)
    )
    penalty = 1 - torch.exp(-(n[:, None] - t[:, :, None]).square() / (2 * width**2))
    return masked_mean((alignment * penalty * (n < 1)[:, None]).sum(-1) / symbols[:, None], steps, (1,)).mean()


def alignment_score(alignment: Tensor, steps: Tensor, symbols: Tensor) -> Tensor:
    """From 0 to 1 for each item: the mean peak weight, times the share of the text that the peak passes in order.

    A move back by more than one symbol counts against it, and a jump ahead counts for five symbols at most.
    """
    peak, place = alignment.max(-1)
    moves = F.pad(place, (1, 0)).diff() * valid_mask(place, steps)
    passed = torch.where(moves < -1, 2 * moves, moves.clamp(max=5)).sum(1) / (symbols - 1).clamp(min=1)
    return masked_mean(peak, steps, (1,)) * passed.clamp(0, 1)
