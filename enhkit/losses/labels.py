"""The seven ideal masks. S is a signal's spectrum, X the mixture's, and θ their phase difference."""

import torch
from torch import Tensor

from enhkit.dsp import power
from enhkit.interfaces import Scene, Target

_TINY = 1e-20


def _ratio(scene: Scene) -> Tensor:
    """S / X, and 0 where the mixture is silent."""
    return scene.signals * scene.mixture.conj() / power(scene.mixture).clamp(min=_TINY)


def _all_magnitudes(scene: Scene) -> Tensor:
    return torch.cat([scene.signals, scene.others], 1).abs()


class Ibm(Target):
    """1 where |S| is at least as large as every competitor, the noise included."""

    bounds = (0.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        magnitudes = _all_magnitudes(scene)
        return (magnitudes >= magnitudes.amax(1, keepdim=True))[:, : scene.signals.shape[1]].to(magnitudes.dtype)


class Irm(Target):
    """|S| over the sum of the magnitudes of S and all competitors."""

    bounds = (0.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        return scene.signals.abs() / _all_magnitudes(scene).sum(1, keepdim=True).clamp(min=_TINY)


class Iam(Target):
    """|S| / |X|."""

    bounds = (0.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        return _ratio(scene).abs().clamp(*self.bounds)


class Psm(Target):
    """|S| / |X| · cos θ."""

    bounds = (-1.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        return _ratio(scene).real.clamp(*self.bounds)


class Npsm(Psm):
    """The phase-sensitive mask without its negative values."""

    bounds = (0.0, 1.0)


class PowerPsm(Target):
    """|S|² / |X|² · cos θ."""

    bounds = (-1.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        ratio = _ratio(scene)
        return (ratio.abs() * ratio.real).clamp(*self.bounds)


class Cirm(Target):
    """S / X, with the real and the imaginary part each clipped to -2..2, so that it applies without decoding."""

    bounds = (-2.0, 2.0)
    complex = True

    def forward(self, scene: Scene) -> Tensor:
        return torch.view_as_complex(torch.view_as_real(_ratio(scene)).clamp(*self.bounds))
