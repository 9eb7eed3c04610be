"""Giving each of two talkers one output, when every frame was split in an order of its own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RNN, zero_padding
from enhkit.losses.frame_pit import same_order

STARTS = 6
ROUNDS = 6


def follow(contrast: Tensor) -> tuple[Tensor, Tensor]:
    """Signs, `(B, T, 1)`, that make each frame of `(B, T, F)` resemble the last, and how much it then does."""
    unit = contrast / (contrast.square().sum(-1, keepdim=True) + 1e-6).sqrt()
    likeness = (unit * F.pad(unit, (0, 0, 1, 0))[:, :-1]).sum(-1, keepdim=True)
    return 1 - 2 * ((likeness < 0).long().cumsum(1) % 2).to(unit.dtype), likeness.abs()


def agree(voices: Tensor, weights: Tensor) -> Tensor:
    """Half the logit, `(B, T, 1)`, that each frame is in the order which best fits the voices of all the others.

    `weights`, `(B, T, 1)`, add up to 1. It is a mean-field search from several frames, in time linear in T.
    """
    left, right = same_order(voices)
    with torch.no_grad():
        turns = (torch.arange(left.shape[1], device=left.device) // 10 % STARTS)[:, None]
        starts = (weights * (turns == torch.arange(STARTS, device=left.device))).argmax(1)
        signs = (left @ right.gather(1, starts[..., None].expand(-1, -1, right.shape[2])).mT).tanh()
        for _ in range(ROUNDS):
            signs = (3 * (left @ (right.mT @ (signs * weights)))).tanh()
        votes = signs * weights
        fit = (votes * (left @ (right.mT @ votes))).sum(1, keepdim=True)
        # Several starts often end in one answer or its mirror image: the earliest wins, whatever the rounding.
        best = (fit >= fit.amax(2, keepdim=True) - 1e-3).long().argmax(2, keepdim=True)
        votes = votes.gather(2, best.expand(-1, votes.shape[1], 1))
        votes = votes / (votes.abs().sum(1, keepdim=True) + 1e-12)
    return left @ (right.mT @ votes)


class PairRnn(nn.Module):
    """A BLSTM over each of two streams, `(B, 2, T, C)`, each of which also hears the other's result."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.rnn = RNN(size, hidden, bidirectional=True)
        self.own = nn.Linear(2 * hidden, size)
        self.other = nn.Linear(2 * hidden, size, bias=False)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        lengths = None if lengths is None else lengths.repeat_interleave(2)
        heard = self.rnn(F.layer_norm(x, x.shape[-1:]).flatten(0, 1), lengths).unflatten(0, (-1, 2))
        return x + self.own(heard) + self.other(heard).flip(1)


class Tracker(nn.Module):
    """Embeds the voice of two streams, groups the frames by those voices, and lets a second RNN correct the groups."""

    def __init__(self, in_size: int, size: int, hidden: int, voice_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_size, size)
        self.bend = nn.Linear(size, size)
        self.listen = PairRnn(size, hidden)
        self.embed = nn.Linear(size, voice_size + 1)
        self.verdict = nn.Linear(1, size)
        self.correct = PairRnn(size, hidden)
        self.out = nn.Linear(size, 1, bias=False)
        with torch.no_grad():
            self.out.weight.mul_(0.1)

    def forward(
        self, features: Tensor, energy: Tensor, weights: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`features` are `(B, 2, T, C)`, `energy` is `(B, 2, T, 1)`, and `weights` say how much each frame matters.

        Returns the belief, from -1 to 1, that a frame is in order, `(B, T, 1)`; the voices; and the streams' states.
        """
        x = self.linear(features)
        x = self.listen(x + self.bend(F.relu(x)), lengths)
        embedded = self.embed(x).to(energy.dtype)
        with torch.autocast(x.device.type, enabled=False):
            sureness = (embedded[..., :1] + (energy / energy.sum(1, keepdim=True)).log() / 2 + 1).sigmoid()
            voices = sureness * F.normalize(embedded[..., 1:], dim=-1)
            weights = zero_padding(weights, lengths)
            verdict = agree(voices, weights / (weights.sum(1, keepdim=True) + 1e-12))
        x = self.correct(x + self.verdict(torch.stack([verdict, -verdict], 1)), lengths)
        return (verdict + self.out(x[:, 0] - x[:, 1])).tanh(), voices, x
