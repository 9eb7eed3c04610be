"""Signal-to-noise ratios of waveforms `(B, S, N)`, in dB.

A silent reference has no ratio. Its loss is the leak instead: 0 dB for a silent estimate, rising to 30 dB
for one as loud as the item's other sources, or as speech at -30 dBFS if they are all silent.
"""

import torch
from torch import Tensor

from enhkit.interfaces import Criterion
from enhkit.layers import masked_mean, zero_padding

_TINY = 1e-16
_LIMIT = 1e-8  # Ratios saturate at ±80 dB.
_LEAK = 1e-3
_NOMINAL_POWER = 1e-3


def _centre(x: Tensor, lengths: Tensor | None) -> Tensor:
    return zero_padding(x - masked_mean(x, lengths, [-1], -1, keepdim=True), lengths, -1)


def _energy(x: Tensor) -> Tensor:
    return (x * x).sum(-1)


def _decibels(signal: Tensor, error: Tensor, ceiling: float = _LIMIT) -> Tensor:
    return 10 * (signal / (error + ceiling * signal + _TINY) + _LIMIT).log10()


def _sizes(x: Tensor, lengths: Tensor | None) -> Tensor | int:
    return x.shape[-1] if lengths is None else lengths.to(x.device)


def _or_leak(ratio: Tensor, estimate: Tensor, reference: Tensor, level: Tensor, sizes: Tensor | int) -> Tensor:
    nominal = _NOMINAL_POWER * (sizes.reshape(-1, *[1] * (level.ndim - 1)) if isinstance(sizes, Tensor) else sizes)
    level = torch.where(reference.sum(1, keepdim=True) > _TINY, level, nominal)
    return torch.where(reference > _TINY, -ratio, 10 * (1 + estimate / (_LEAK * level + _LIMIT)).log10())


def _products(estimates: Tensor, references: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Energies of the estimates `(B, 1, S)` and references `(B, S, 1)`, and their inner products `(B, S, S)`."""
    if estimates.device.type != "mps":  # Errors are small differences of these.
        estimates, references = estimates.double(), references.double()
    return _energy(estimates)[:, None], _energy(references)[:, :, None], references @ estimates.transpose(1, 2)


def si_snr(estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
    """Scale-invariant SNR over the last axis, means removed (Le Roux, Wisdom, Erdogan and Hershey, 2019)."""
    return _centred_si_snr(_centre(estimates, lengths), _centre(references, lengths))


def _centred_si_snr(estimates: Tensor, references: Tensor) -> Tensor:
    energy = _energy(references)
    scale = (estimates * references).sum(-1) / (energy + _TINY)
    # The error is least at this scale, so no gradient passes through it there.
    error = torch.addcmul(estimates, references, scale.detach()[..., None], value=-1)
    return _decibels(scale * scale * energy, _energy(error))


class SiSnr(Criterion):
    """Negative `si_snr`."""

    domain = "waveform"
    scale_invariant = True

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        estimates, references = _centre(estimates, lengths), _centre(references, lengths)
        estimate, reference = _energy(estimates), _energy(references)
        # The lower of the two levels, or else turning every output down would hide a leak.
        level = torch.minimum(estimate.sum(1, keepdim=True), reference.sum(1, keepdim=True))
        return _or_leak(_centred_si_snr(estimates, references), estimate, reference, level, _sizes(estimates, lengths))

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        estimate, reference, inner = _products(_centre(estimates, lengths), _centre(references, lengths))
        target = inner * inner / (reference + _TINY)
        level = torch.minimum(estimate.sum(2, keepdim=True), reference.sum(1, keepdim=True))
        ratio = _decibels(target, (estimate - target).clamp(min=0))
        return _or_leak(ratio, estimate, reference, level, _sizes(estimates, lengths)).to(estimates.dtype)


class Snr(Criterion):
    """Negative SNR: the reference's energy over the error's."""

    domain = "waveform"
    ceiling = _LIMIT

    def _loss(self, estimate: Tensor, reference: Tensor, error: Tensor, sizes: Tensor | int) -> Tensor:
        ratio = _decibels(reference, error, self.ceiling)
        return _or_leak(ratio, estimate, reference, reference.sum(1, keepdim=True), sizes)

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        estimates, references = zero_padding(estimates, lengths, -1), zero_padding(references, lengths, -1)
        return self._loss(
            _energy(estimates), _energy(references), _energy(estimates - references), _sizes(estimates, lengths)
        )

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        estimate, reference, inner = _products(
            zero_padding(estimates, lengths, -1), zero_padding(references, lengths, -1)
        )
        error = (estimate + reference - 2 * inner).clamp(min=0)
        return self._loss(estimate, reference, error, _sizes(estimates, lengths)).to(estimates.dtype)


class ThresholdedSnr(Snr):
    """Negative SNR that levels off at `max_db`, so easy items stop dominating (Wisdom et al., MixIT, 2020)."""

    def __init__(self, max_db: float = 30.0) -> None:
        super().__init__()
        self.ceiling = 10 ** (-max_db / 10)
