"""Training targets and criteria."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn


@dataclass
class Scene:
    """The frames from which a `Target` computes its labels.

    Args:
        signals: The K signals that each get a label, `(B, K, [C,] T, F)`.
        others: The J other parts of the mixture, such as the noise, `(B, J, [C,] T, F)`.
        mixture: The mixture, `(B, 1, [C,] T, F)`.
        lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
    """

    signals: Tensor
    others: Tensor
    mixture: Tensor
    lengths: Tensor | None = None


class Target(nn.Module, ABC):
    """The base class of training targets, such as an ideal mask. A target makes the labels for a separator's extra.

    The constructor's arguments are its keys in a config. It is also given `space` if it names that argument.

    Attributes:
        bounds: The lowest and highest label, if known. A model whose output cannot reach them is refused.
        complex: Whether the labels are complex.

    Examples:
        >>> import torch
        >>> class WienerMask(Target):
        ...     bounds = (0.0, 1.0)
        ...
        ...     def forward(self, scene):
        ...         powers = torch.cat([scene.signals, scene.others], 1).abs().square()
        ...         return scene.signals.abs().square() / powers.sum(1, keepdim=True).clamp(min=1e-12)
        >>> speech = noise = torch.ones(1, 1, 1, 2)
        >>> WienerMask()(Scene(speech, noise, speech + noise))
        tensor([[[[0.5000, 0.5000]]]])
    """

    bounds: tuple[float, float] | None = None
    complex: bool = False

    @abstractmethod
    def forward(self, scene: Scene) -> Tensor:
        """Compute the labels.

        Args:
            scene: The frames of the signals and of the rest of the mixture.

        Returns:
            Labels in the shape of the extra that they train, usually that of `scene.signals`.
        """

    def fit(self, scenes: Iterable[Scene]) -> None:
        """Measure statistics of the data before training, and keep them in buffers. By default it does nothing.

        Args:
            scenes: The training data. It may be endless, so take only as many as you need.
        """


class Criterion(nn.Module, ABC):
    """The base class of losses: how far estimates are from their references. Lower is better.

    Implement `forward` for estimates that are already in the references' order; the model finds that order.
    The constructor's arguments are its keys in a config. It is also given `rate` and `space` if it names them.

    Attributes:
        domain: What it takes: a `waveform` `(B, S, N)`, `frames` `(B, S, [C,] T, F)`, or `any` of the two.
        scale_invariant: It ignores the estimate's gain and sign. The level of a model that is trained with such
            criteria alone is restored afterwards.
        logits: It takes logits, and labels from 0 to 1.
        extras: Names of the separator's extras that `forward` takes as keywords, if the separator gives them.
            They are not permuted.

    Examples:
        >>> import torch
        >>> from enhkit.layers import masked_mean
        >>> class Cubic(Criterion):
        ...     domain = "waveform"
        ...
        ...     def forward(self, estimates, references, lengths=None):
        ...         return masked_mean((estimates - references).abs() ** 3, lengths, over=[2], dim=2)
        >>> Cubic()(torch.full((1, 2, 100), 2.0), torch.zeros(1, 2, 100))
        tensor([[8., 8.]])
    """

    domain: Literal["waveform", "frames", "any"] = "any"
    scale_invariant: bool = False
    logits: bool = False
    extras: tuple[str, ...] = ()

    @abstractmethod
    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compare each estimate with the reference at the same index.

        Args:
            estimates: Waveforms `(B, S, N)` or frames `(B, S, [C,] T, F)`, as `domain` says.
            references: References or labels of the same shape.
            lengths: Each item's number of samples or frames, `(B,)`, or `None` if none is padded.

        Returns:
            The loss of each source of each item, `(B, S)`. Padding must not affect it.
        """

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compare every estimate with every reference, for permutation-invariant training.

        The default calls `forward` S times. Override it if there is a cheaper way.

        Args:
            estimates: As for `forward`.
            references: As for `forward`.
            lengths: As for `forward`.

        Returns:
            Losses `(B, S, S)`, where `[b, r, e]` is that of estimate `e` against reference `r`.
        """
        count = references.shape[1]
        rotations = [self(estimates.roll(-shift, 1), references, lengths) for shift in range(count)]
        by_shift = torch.stack(rotations, 2)  # At [b, r, shift]: estimate (r + shift) % count against reference r.
        estimate_index = torch.arange(count, device=by_shift.device)
        reference_index = estimate_index[:, None]
        shifts = (estimate_index - reference_index) % count
        return by_shift[:, reference_index, shifts]
