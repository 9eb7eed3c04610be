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
    """The ideal binary mask: 1 where |S| is at least as large as every other signal, the noise included."""

    bounds = (0.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        magnitudes = _all_magnitudes(scene)
        is_largest = magnitudes >= magnitudes.amax(1, keepdim=True)
        num_signals = scene.signals.shape[1]
        return is_largest[:, :num_signals].to(magnitudes.dtype)


class Irm(Target):
    """The ideal ratio mask: |S| over the summed magnitudes of S and all other signals."""

    bounds = (0.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        return scene.signals.abs() / _all_magnitudes(scene).sum(1, keepdim=True).clamp(min=_TINY)


class Iam(Target):
    """The ideal amplitude mask: |S| / |X|, clipped."""

    bounds = (0.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        return _ratio(scene).abs().clamp(*self.bounds)


class Psm(Target):
    """The phase-sensitive mask: |S| / |X| · cos θ, clipped."""

    bounds = (-1.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        return _ratio(scene).real.clamp(*self.bounds)


class Npsm(Psm):
    """The phase-sensitive mask without its negative values."""

    bounds = (0.0, 1.0)


class PowerPsm(Target):
    """The phase-sensitive mask of powers: |S|² / |X|² · cos θ, clipped."""

    bounds = (-1.0, 1.0)

    def forward(self, scene: Scene) -> Tensor:
        ratio = _ratio(scene)
        return (ratio.abs() * ratio.real).clamp(*self.bounds)


class Cirm(Target):
    """The complex ideal ratio mask: S / X. Each part is clipped, not compressed, so the mask applies as it is."""

    bounds = (-2.0, 2.0)
    complex = True

    def forward(self, scene: Scene) -> Tensor:
        return torch.view_as_complex(torch.view_as_real(_ratio(scene)).clamp(*self.bounds))
