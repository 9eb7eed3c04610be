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
_LEAK = 1e-3  # A leak starts to count at 30 dB below the other sources.
_NOMINAL_POWER = 1e-3  # Speech at -30 dBFS.


def _centre(x: Tensor, lengths: Tensor | None) -> Tensor:
    return zero_padding(x - masked_mean(x, lengths, [-1], -1, keepdim=True), lengths, -1)


def _energy(x: Tensor) -> Tensor:
    return (x * x).sum(-1)


def _decibels(signal: Tensor, error: Tensor, ceiling: float = _LIMIT) -> Tensor:
    """The ratio of two energies in dB, levelling off at 1 / `ceiling`."""
    return 10 * (signal / (error + ceiling * signal + _TINY) + _LIMIT).log10()


def _num_samples(x: Tensor, lengths: Tensor | None) -> Tensor | int:
    return x.shape[-1] if lengths is None else lengths.to(x.device)


def _loss_or_leak(
    snr: Tensor, estimate_energy: Tensor, reference_energy: Tensor, level: Tensor, num_samples: Tensor | int
) -> Tensor:
    """The negative `snr`; or where the reference is silent, the estimate's leak relative to the energy `level`."""
    if isinstance(num_samples, Tensor):
        num_samples = num_samples.reshape(-1, *[1] * (level.ndim - 1))
    any_source_sounds = reference_energy.sum(1, keepdim=True) > _TINY
    level = torch.where(any_source_sounds, level, _NOMINAL_POWER * num_samples)
    leak = 10 * (1 + estimate_energy / (_LEAK * level + _LIMIT)).log10()
    return torch.where(reference_energy > _TINY, -snr, leak)


def _products(estimates: Tensor, references: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Energies of the estimates `(B, 1, S)` and references `(B, S, 1)`, and their inner products `(B, S, S)`."""
    if (
        estimates.device.type != "mps"
    ):  # Errors are small differences of these, so use double precision if there is any.
        estimates = estimates.double()
        references = references.double()
    estimate_energy = _energy(estimates)[:, None]
    reference_energy = _energy(references)[:, :, None]
    return estimate_energy, reference_energy, references @ estimates.transpose(1, 2)


def si_snr(estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
    """The scale-invariant SNR, with means removed (Le Roux, Wisdom, Erdogan and Hershey, 2019). Higher is better.

    Args:
        estimates: Waveforms, `(B, ..., N)`.
        references: References of the same shape.
        lengths: Each item's number of samples, `(B,)`, or `None`.

    Returns:
        The ratios in dB, `(B, ...)`, within ±80.

    Examples:
        >>> import torch
        >>> phase = torch.arange(800) * torch.pi / 8
        >>> si_snr(5 * (phase.sin() + 0.1 * phase.cos())[None], phase.sin()[None]).round()
        tensor([20.])
    """
    return _centred_si_snr(_centre(estimates, lengths), _centre(references, lengths))


def _centred_si_snr(estimates: Tensor, references: Tensor) -> Tensor:
    energy = _energy(references)
    scale = (estimates * references).sum(-1) / (energy + _TINY)
    # This scale minimises the error, so the error's gradient with respect to it is zero and need not be computed.
    error = torch.addcmul(estimates, references, scale.detach()[..., None], value=-1)
    return _decibels(scale * scale * energy, _energy(error))


class SiSnr(Criterion):
    """The negative `si_snr` of waveforms `(B, S, N)`, in dB.

    A silent reference has no ratio. Its loss is the leak into its estimate instead: 0 dB for a silent estimate, and
    30 dB for one as loud as the item's other sources, or as speech at -30 dBFS if those are all silent.
    """

    domain = "waveform"
    scale_invariant = True

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compute the negative SI-SNR of each estimate, in dB.

        Args:
            estimates: Waveforms, `(B, S, N)`.
            references: References of the same shape.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            The losses, `(B, S)`.
        """
        estimates = _centre(estimates, lengths)
        references = _centre(references, lengths)
        estimate_energy = _energy(estimates)
        reference_energy = _energy(references)
        # The lower of the two levels, or else turning every output down would hide a leak.
        level = torch.minimum(estimate_energy.sum(1, keepdim=True), reference_energy.sum(1, keepdim=True))
        snr = _centred_si_snr(estimates, references)
        return _loss_or_leak(snr, estimate_energy, reference_energy, level, _num_samples(estimates, lengths))

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compare every estimate with every reference, by one matrix product.

        Args:
            estimates: Waveforms, `(B, S, N)`.
            references: References of the same shape.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            Losses `(B, S, S)`, where `[b, r, e]` is that of estimate `e` against reference `r`.
        """
        estimate_energy, reference_energy, inner = _products(_centre(estimates, lengths), _centre(references, lengths))
        target_energy = inner * inner / (reference_energy + _TINY)
        level = torch.minimum(estimate_energy.sum(2, keepdim=True), reference_energy.sum(1, keepdim=True))
        snr = _decibels(target_energy, (estimate_energy - target_energy).clamp(min=0))
        losses = _loss_or_leak(snr, estimate_energy, reference_energy, level, _num_samples(estimates, lengths))
        return losses.to(estimates.dtype)


class Snr(Criterion):
    """The negative SNR of waveforms `(B, S, N)`, in dB. A silent reference is treated as in `SiSnr`."""

    domain = "waveform"
    ceiling = _LIMIT

    def _loss(
        self, estimate_energy: Tensor, reference_energy: Tensor, error_energy: Tensor, num_samples: Tensor | int
    ) -> Tensor:
        snr = _decibels(reference_energy, error_energy, self.ceiling)
        level = reference_energy.sum(1, keepdim=True)
        return _loss_or_leak(snr, estimate_energy, reference_energy, level, num_samples)

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compute the negative SNR of each estimate, in dB.

        Args:
            estimates: Waveforms, `(B, S, N)`.
            references: References of the same shape.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            The losses, `(B, S)`.
        """
        estimates = zero_padding(estimates, lengths, -1)
        references = zero_padding(references, lengths, -1)
        estimate_energy = _energy(estimates)
        reference_energy = _energy(references)
        error_energy = _energy(estimates - references)
        return self._loss(estimate_energy, reference_energy, error_energy, _num_samples(estimates, lengths))

    def pairwise(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Compare every estimate with every reference, by one matrix product.

        Args:
            estimates: Waveforms, `(B, S, N)`.
            references: References of the same shape.
            lengths: Each item's number of samples, `(B,)`, or `None` if none is padded.

        Returns:
            Losses `(B, S, S)`, where `[b, r, e]` is that of estimate `e` against reference `r`.
        """
        estimates = zero_padding(estimates, lengths, -1)
        references = zero_padding(references, lengths, -1)
        estimate_energy, reference_energy, inner = _products(estimates, references)
        error_energy = (estimate_energy + reference_energy - 2 * inner).clamp(min=0)
        losses = self._loss(estimate_energy, reference_energy, error_energy, _num_samples(estimates, lengths))
        return losses.to(estimates.dtype)


class ThresholdedSnr(Snr):
    """A negative SNR that levels off, so that easy items stop dominating (Wisdom et al., MixIT, 2020).

    Args:
        max_db: The highest SNR that it rewards, in dB.
    """

    def __init__(self, max_db: float = 30.0) -> None:
        super().__init__()
        self.ceiling = 10 ** (-max_db / 10)
