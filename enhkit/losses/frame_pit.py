"""A loss for two sources whose order may change from frame to frame, and for the voices that put them back in order.

Frame-level assignment is that of Deep CASA (Liu and Wang, 2019).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.interfaces import Criterion
from enhkit.layers import zero_padding

#: Two voices count as one talker's above this cosine, and this is the logit of each unit of cosine.
SAME_COSINE, SHARPNESS = 0.5, 4.0
#: Each frame is compared with this many at most, those that matter most, so that memory is linear in the length.
MAX_PARTNERS = 512


def same_order(voices: Tensor) -> tuple[Tensor, Tensor]:
    """Two factors, `(B, T, D + 1)`, of half the logit that frames t and u have their talkers in the same order.

    `voices` is `(B, 2, T, D)`. A vector's direction is who speaks, and its length, up to 1, how sure that is.
    """
    sureness = (voices.square().sum(-1, keepdim=True) + 1e-12).sqrt()
    who, whether = voices[:, 0] - voices[:, 1], sureness[:, 0] - sureness[:, 1]
    # Scaled inside the `cat`: onnxruntime breaks a graph in which several products share one scaled factor.
    return torch.cat([SHARPNESS * who, SHARPNESS * whether], -1), torch.cat([who, -SAME_COSINE * whether], -1)


class FramePit(Criterion):
    """The error over the references' energy, in dB down to `-max_db`, with each frame in its better order.

    Columns that the estimates have beyond the references' are `voices`, as real and imaginary parts. They add
    `voice_weight` times the cross-entropy of `same_order`, in which a frame counts by how much its order matters.
    """

    domain = "frames"

    def __init__(self, max_db: float = 30.0, voice_weight: float = 10.0) -> None:
        super().__init__()
        if not (max_db > 0 and voice_weight >= 0):
            raise ValueError("max_db must be above 0, and voice_weight at least 0")
        self.floor, self.voice_weight = 10 ** (-max_db / 10), voice_weight

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        if estimates.ndim != 4 or estimates.shape[1] != 2 or not (estimates.is_complex() and references.is_complex()):
            raise ValueError(
                "frame_pit needs the complex frames of two sources, with one channel each, as its labels too"
            )
        columns = 2 * references.shape[-1]
        ours, theirs = (zero_padding(torch.view_as_real(x).flatten(-2), lengths, 2) for x in (estimates, references))
        (first, second), (one, other) = ours[..., :columns].unbind(1), theirs.unbind(1)
        apart, truly_apart = first - second, one - other
        agreement = (apart * truly_apart).sum(-1).detach()
        order = torch.where(agreement < 0, -1.0, 1.0)[..., None]
        error = (apart - order * truly_apart).square().sum((1, 2)) + (first + second - one - other).square().sum((1, 2))
        energy = theirs.square().sum((1, 2, 3))
        loss = 10 * (error / (2 * energy + 1e-12) + self.floor).log10() * (energy > 0)
        if ours.shape[-1] > columns:
            left, right = same_order(ours[..., columns:])
            weights = agreement.abs().sqrt()
            chief, index = weights.topk(min(MAX_PARTNERS, weights.shape[1]))
            partners = (right * order).take_along_dim(index[..., None], 1)
            entropy = weights[:, None] @ F.softplus(-2 * (left * order) @ partners.mT) @ chief[..., None]
            loss = loss + self.voice_weight * entropy.flatten() / (weights.sum(1) * chief.sum(1) + 1e-12)
        return loss[:, None].expand(-1, 2)

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Zeros: no order of the whole is better than another."""
        return torch.zeros(len(estimates), 2, 2, device=estimates.device)
