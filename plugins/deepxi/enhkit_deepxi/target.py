"""DeepXi's training target, and the way back from the network's logits to ξ."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.special import log_expit, ndtri_exp
from torch import Tensor

from enhkit import ConfigError, Scene, Target
from enhkit.dsp import power
from enhkit.layers import valid_mask
from enhkit_deepxi.gains import LIMIT_DB, grid
from enhkit_deepxi.tables import Table

#: The power at and below which a bin is digital silence.
SILENCE = 1e-20
_PROBIT_GRID = (64, 128)  # The largest logit, and the points for each unit.


def _probit_of_logit(logit: np.ndarray) -> np.ndarray:
    """The normal quantile of sigmoid(logit), from the smaller tail, which does not round to 1."""
    return -np.sign(logit) * ndtri_exp(log_expit(-np.abs(logit)))


class MappedSnr(Target):
    """ξ = |S|² / |D|² in dB, mapped to 0..1 by a normal CDF with each bin's `mean` and `deviation` (μ and σ).

    D is everything in the mixture but S. Until `fit` has run, μ and σ are the author's typical values.
    """

    bounds = (0.0, 1.0)
    #: How many mixtures `fit` looks at.
    MIXTURES = 1000
    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((size,), -6.5))
        self.register_buffer("deviation", torch.full((size,), 24.0))
        self.probit = Table(_probit_of_logit(grid(*_PROBIT_GRID)), *_PROBIT_GRID)

    def forward(self, scene: Scene) -> Tensor:
        speech, noise = power(scene.signals), power(scene.mixture - scene.signals)
        return self.from_db(10 * (speech.log10() - noise.clamp(min=SILENCE).log10()))

    def from_db(self, xi_db: Tensor) -> Tensor:
        return torch.special.ndtr((xi_db - self.mean) / self.deviation)

    def to_db(self, logits: Tensor) -> Tensor:
        """ξ in dB from logits of the mapped value; finite for any logit."""
        return (self.mean + self.deviation * self.probit(logits)).clamp(-LIMIT_DB, LIMIT_DB)

    def fit(self, scenes: Iterable[Scene]) -> None:
        """Padding, and bins where speech or noise is digitally silent, are left out."""
        moments = torch.zeros(3, len(self.mean), dtype=torch.float64)  # On the CPU: Apple's mps has no doubles.
        seen = 0
        for scene in scenes:
            speech, noise = power(scene.signals), power(scene.mixture - scene.signals)
            counted = (speech > SILENCE) & (noise > SILENCE)
            if scene.lengths is not None:
                counted &= valid_mask(speech, scene.lengths, -2)
            xi_db = torch.where(counted, 10 * (speech.log10() - noise.log10()), 0)
            for moment, values in zip(moments, (counted, xi_db, xi_db**2), strict=True):
                moment += values.cpu().flatten(0, -2).sum(0, dtype=torch.float64)
            seen += len(speech)
            if seen >= self.MIXTURES:
                break
        count, total, squares = moments
        if not count.any():
            raise ConfigError("DeepXi needs training mixtures that hold both speech and noise, and these do not")
        mean = total / count
        deviation = (squares / count - mean**2).clamp(min=1).sqrt()
        self.mean.copy_(torch.where(count > 0, mean.float(), self.mean.cpu()))
        self.deviation.copy_(torch.where(count > 0, deviation.float(), self.deviation.cpu()))
