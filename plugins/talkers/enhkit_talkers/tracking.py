"""Giving each of two talkers one output, when every frame was split into two halves in an order of its own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import RNN, delay, zero_padding

#: Two voices count as one talker's above this cosine.
SAME_COSINE = 0.5
#: The logit that each unit of cosine adds.
SHARPNESS = 4.0

#: The search for the order has this many starts. They take turns at runs of `START_RUN` frames to start from.
STARTS = 6
START_RUN = 10
#: Its mean-field updates, and their inverse temperature.
ROUNDS = 6
ROUND_GAIN = 3
#: Starts whose fits differ by less than this are tied.
TIE = 1e-3
_EPS = 1e-12


def follow(contrast: Tensor) -> tuple[Tensor, Tensor]:
    """Undo swaps between neighbouring frames.

    Args:
        contrast: How the first half of each frame differs from the second, `(B, T, F)`. A swap flips its sign.

    Returns:
        Signs, `(B, T, 1)`, that make each frame resemble the last; and the cosine between the two then, `(B, T, 1)`.
    """
    unit = contrast / (contrast.square().sum(-1, keepdim=True) + 1e-6).sqrt()
    cosine = (unit * delay(unit, 1, None)).sum(-1, keepdim=True)
    num_swaps = (cosine < 0).long().cumsum(1)
    return 1 - 2 * (num_swaps % 2).to(unit.dtype), cosine.abs()


def same_order(voices: Tensor) -> tuple[Tensor, Tensor]:
    """Half the logit that frames t and u have their talkers in the same order, as two factors `(B, T, D + 1)`.

    `voices` is `(B, 2, T, D)`. A vector's direction is who speaks, and its length, up to 1, is the confidence in that.
    """
    confidence = (voices.square().sum(-1, keepdim=True) + _EPS).sqrt()
    voice_contrast = voices[:, 0] - voices[:, 1]
    confidence_contrast = confidence[:, 0] - confidence[:, 1]
    # Scaled inside the `cat`: onnxruntime breaks a graph in which several products share one scaled factor.
    left = torch.cat([SHARPNESS * voice_contrast, SHARPNESS * confidence_contrast], -1)
    right = torch.cat([voice_contrast, -SAME_COSINE * confidence_contrast], -1)
    return left, right


def agree(voices: Tensor, weights: Tensor) -> Tensor:
    """Half the logit, `(B, T, 1)`, that each frame is in the order which best fits the voices of all the others.

    It is a mean-field search from several frames, in time linear in T.

    Args:
        voices: As for `same_order`.
        weights: How much each frame counts, `(B, T, 1)`. They add up to 1.
    """
    left, right = same_order(voices)

    def logits(votes: Tensor) -> Tensor:
        return left @ (right.mT @ votes)

    with torch.no_grad():
        owner = (torch.arange(left.shape[1], device=left.device) // START_RUN % STARTS)[:, None]
        owned = owner == torch.arange(STARTS, device=left.device)
        first_frames = torch.where(owned, weights, 0).argmax(1)
        anchors = right.gather(1, first_frames[..., None].expand(-1, -1, right.shape[2]))
        signs = (left @ anchors.mT).tanh()  # (B, T, STARTS)
        for _ in range(ROUNDS):
            signs = (ROUND_GAIN * logits(signs * weights)).tanh()
        votes = signs * weights
        fit = (votes * logits(votes)).sum(1, keepdim=True)
        # Several starts often end in one answer or its mirror image: the earliest wins, whatever the rounding.
        best = (fit >= fit.amax(2, keepdim=True) - TIE).long().argmax(2, keepdim=True)
        votes = votes.gather(2, best.expand(-1, votes.shape[1], 1))
        votes = votes / (votes.abs().sum(1, keepdim=True) + _EPS)
    return logits(votes)


class PairRnn(nn.Module):
    """A residual BLSTM over each of two halves, `(B, 2, T, size)`. Each half also gets the other's result."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.rnn = RNN(size, hidden, bidirectional=True)
        self.own = nn.Linear(2 * hidden, size)
        self.other = nn.Linear(2 * hidden, size, bias=False)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        lengths = None if lengths is None else lengths.repeat_interleave(2)
        rows = F.layer_norm(x, x.shape[-1:]).flatten(0, 1)
        context = self.rnn(rows, lengths).unflatten(0, (-1, 2))
        return x + self.own(context) + self.other(context).flip(1)


class Tracker(nn.Module):
    """Embeds the voice in each half, orders the frames by those voices, and lets a second RNN correct that order.

    Args:
        in_size: The features of a half.
        size: The width between the layers.
        hidden: The width of the BLSTMs.
        voice_size: The size of an embedding.
    """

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
            self.out.weight.mul_(0.1)  # The untrained correction is small.

    def forward(
        self, features: Tensor, energy: Tensor, weights: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Find each frame's order.

        Args:
            features: Of each half, `(B, 2, T, in_size)`.
            energy: Of each half, `(B, 2, T, 1)`.
            weights: How much each frame's order matters, `(B, T, 1)`.
            lengths: Each item's frames, or `None`.

        Returns:
            The order, `(B, T, 1)`, from -1 for a frame to swap to 1 for one to keep; the voices,
            `(B, 2, T, voice_size)`; and the last hidden features of each half, `(B, 2, T, size)`.
        """
        x = self.linear(features)
        x = self.listen(x + self.bend(F.relu(x)), lengths)
        embedded = self.embed(x).to(energy.dtype)
        with torch.autocast(x.device.type, enabled=False):
            share = energy / energy.sum(1, keepdim=True)
            confidence = (embedded[..., :1] + share.log() / 2 + 1).sigmoid()  # Lower in the quieter half.
            voices = confidence * F.normalize(embedded[..., 1:], dim=-1)
            weights = zero_padding(weights, lengths)
            logit = agree(voices, weights / (weights.sum(1, keepdim=True) + _EPS))
        x = self.correct(x + self.verdict(torch.stack([logit, -logit], 1)), lengths)
        order = (logit + self.out(x[:, 0] - x[:, 1])).tanh()
        return order, voices, x
