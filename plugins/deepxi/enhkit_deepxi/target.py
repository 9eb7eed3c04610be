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
# μ and σ before they are fitted: the author's typical values.
_TYPICAL_MEAN_DB = -6.5
_TYPICAL_DEVIATION_DB = 24.0
# The range and the fineness of the table from logits to normal quantiles.
_MAX_LOGIT = 64
_POINTS_PER_LOGIT = 128


def _probit_of_logit(logit: np.ndarray) -> np.ndarray:
    """The normal quantile of sigmoid(logit), from the smaller tail, which does not round to 1."""
    return -np.sign(logit) * ndtri_exp(log_expit(-np.abs(logit)))


class MappedSnr(Target):
    """The target `mapped_snr`: ξ = |S|² / |D|² in dB, mapped to 0..1 by a normal CDF.

    S is the source, and D everything else in the mixture. Each bin's CDF has its own `mean` and `deviation` (μ and σ),
    which `fit` measures.

    Args:
        size: The number of bins.
    """

    bounds = (0.0, 1.0)
    #: How many mixtures `fit` looks at.
    MIXTURES = 1000
    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((size,), _TYPICAL_MEAN_DB))
        self.register_buffer("deviation", torch.full((size,), _TYPICAL_DEVIATION_DB))
        logits = grid(_MAX_LOGIT, _POINTS_PER_LOGIT)
        self.probit = Table(_probit_of_logit(logits), _MAX_LOGIT, _POINTS_PER_LOGIT)

    def forward(self, scene: Scene) -> Tensor:
        speech = power(scene.signals)
        noise = power(scene.mixture - scene.signals)
        return self.from_db(10 * (speech.log10() - noise.clamp(min=SILENCE).log10()))

    def from_db(self, xi_db: Tensor) -> Tensor:
        """Map ξ in dB, `(..., F)`, to 0..1."""
        return torch.special.ndtr((xi_db - self.mean) / self.deviation)

    def to_db(self, logits: Tensor) -> Tensor:
        """ξ in dB from logits of the mapped value; finite for any logit."""
        return (self.mean + self.deviation * self.probit(logits)).clamp(-LIMIT_DB, LIMIT_DB)

    def fit(self, scenes: Iterable[Scene]) -> None:
        """Measure μ and σ. Padding, and bins where speech or noise is digitally silent, are left out."""
        moments = torch.zeros(3, len(self.mean), dtype=torch.float64)  # On the CPU: Apple's mps has no doubles.
        seen = 0
        for scene in scenes:
            speech = power(scene.signals)
            noise = power(scene.mixture - scene.signals)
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
