"""Training targets and criteria."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn


@dataclass
class Scene:
    """The frames that labels are made from, each `(B, count, [C,] T, F)`.

    `signals` get a label each. They compete with each other and with `others`, which is all else in the mixture.
    `mixture` has a count of 1, and `lengths` counts frames.
    """

    signals: Tensor
    others: Tensor
    mixture: Tensor
    lengths: Tensor | None = None


class Target(nn.Module, ABC):
    """Makes the labels for one of a separator's extras."""

    bounds: tuple[float, float] | None = None
    complex: bool = False

    @abstractmethod
    def forward(self, scene: Scene) -> Tensor:
        """Labels in the shape of `scene.signals`."""

    def fit(self, scenes: Iterable[Scene]) -> None:
        """Fit statistics into buffers before training. `scenes` may be endless: take what you need."""


class Criterion(nn.Module, ABC):
    """How far estimates are from references; lower is better. The constructor is given `rate` if it names it."""

    #: `waveform` is `(B, S, N)`; `frames` is `(B, S, [C,] T, F)`.
    domain: Literal["waveform", "frames", "any"] = "any"
    #: It ignores the estimate's gain and sign, so a model trained by it alone has its level restored.
    scale_invariant: bool = False
    #: It takes logits, which reach any label from 0 to 1.
    logits: bool = False
    #: Further extras that `forward` takes as keywords, where the separator gives them. They are not permuted.
    extras: tuple[str, ...] = ()

    @abstractmethod
    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The loss of each source of each item, `(B, S)`."""

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """`(B, S, S)`: at `[b, r, e]`, the loss of estimate `e` against reference `r`."""
        count = references.shape[1]
        by_shift = torch.stack([self(estimates.roll(-shift, 1), references, lengths) for shift in range(count)], 2)
        index = torch.arange(count, device=by_shift.device)
        return by_shift[:, index[:, None], (index - index[:, None]) % count]
