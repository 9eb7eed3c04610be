"""A loss for two sources whose order may change from frame to frame, and for the voices that put them back in order.

Frame-level assignment is that of Deep CASA (Liu and Wang, 2019).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Criterion
from enhkit.layers import zero_padding
from enhkit_talkers.tracking import same_order

#: Each frame is compared with this many at most, those that matter most, so that memory is linear in the length.
MAX_PARTNERS = 512
_EPS = 1e-12


class FramePit(Criterion):
    """The squared error over the references' energy, in dB, with each frame's two sources in their better order.

    If the separator gives the extra `voices`, an embedding of each estimate's talker in each frame, a second part
    trains it: the cross-entropy of whether two frames have their talkers in the same order.

    Args:
        max_db: The error counts down to this far below the references.
        voice_weight: The weight of the cross-entropy.
    """

    domain = "frames"
    extras = ("voices",)

    def __init__(self, max_db: float = 30.0, voice_weight: float = 10.0) -> None:
        super().__init__()
        if not (max_db > 0 and voice_weight >= 0):
            raise ValueError("max_db must be above 0, and voice_weight at least 0")
        self.floor = 10 ** (-max_db / 10)
        self.voice_weight = voice_weight

    def forward(
        self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None, voices: Tensor | None = None
    ) -> Tensor:
        """Complex frames `(B, 2, T, F)`, and `voices` `(B, 2, T, D)`, to one loss for both sources, `(B, 2)`."""
        if estimates.ndim != 4 or estimates.shape[1] != 2 or not (estimates.is_complex() and references.is_complex()):
            raise ValueError(
                "frame_pit needs the complex frames of two sources, with one channel each, as its labels too"
            )
        estimates = zero_padding(torch.view_as_real(estimates).flatten(-2), lengths, 2)
        references = zero_padding(torch.view_as_real(references).flatten(-2), lengths, 2)

        # Swapping two sources leaves their sum as it is, and flips the sign of their difference.
        difference = estimates[:, 0] - estimates[:, 1]
        true_difference = references[:, 0] - references[:, 1]
        agreement = (difference * true_difference).sum(-1).detach()
        order = torch.where(agreement < 0, -1.0, 1.0)[..., None]
        difference_error = (difference - order * true_difference).square().sum((1, 2))
        sum_error = (estimates.sum(1) - references.sum(1)).square().sum((1, 2))

        energy = references.square().sum((1, 2, 3))
        ratio = (difference_error + sum_error) / (2 * energy + _EPS)
        loss = torch.where(energy > 0, 10 * (ratio + self.floor).log10(), 0)
        if voices is not None:
            entropy = _order_entropy(zero_padding(voices, lengths, 2), order, agreement.abs().sqrt())
            loss = loss + self.voice_weight * entropy
        return loss[:, None].expand(-1, 2)

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Zeros: no order of the whole is better than another."""
        return torch.zeros(len(estimates), 2, 2, device=estimates.device)


def _order_entropy(voices: Tensor, order: Tensor, weights: Tensor) -> Tensor:
    """The mean cross-entropy of `same_order` over pairs of frames, `(B,)`.

    Args:
        voices: `(B, 2, T, D)`.
        order: 1 where a frame is in the references' order and -1 where it is swapped, `(B, T, 1)`.
        weights: How much each frame's order matters, `(B, T)`.
    """
    left, right = same_order(voices)
    partner_weights, index = weights.topk(min(MAX_PARTNERS, weights.shape[1]))
    partners = (right * order).take_along_dim(index[..., None], 1)
    entropies = F.softplus(-2 * (left * order) @ partners.mT)
    total = weights[:, None] @ entropies @ partner_weights[..., None]
    return total.flatten() / (weights.sum(1) * partner_weights.sum(1) + _EPS)
