"""Criteria and permutation solvers. Each also works alone, in any torch loop.

Every criterion is called as `criterion(estimates, references, lengths)`, and gives the loss of each source, `(B, S)`.
"""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.losses.assignment import best_permutation, mixit_loss, permute, pit_loss
    from enhkit.losses.distances import L1, Bce, LogMse, Mse
    from enhkit.losses.loudness import Loudness
    from enhkit.losses.snr import SiSnr, Snr, ThresholdedSnr, si_snr
    from enhkit.losses.spectral import Compressed, MultiResolutionStft

__all__ = [
    "L1",
    "Bce",
    "Compressed",
    "LogMse",
    "Loudness",
    "Mse",
    "MultiResolutionStft",
    "SiSnr",
    "Snr",
    "ThresholdedSnr",
    "best_permutation",
    "mixit_loss",
    "permute",
    "pit_loss",
    "si_snr",
]
