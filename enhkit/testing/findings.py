"""The exceptions by which a check reports its result."""

from torch import Tensor

from enhkit.export.verify import agreement_snr

#: Two results are the same if they agree to this many dB.
MIN_SNR = 70.0


class Fault(Exception):
    """The check failed. The message says what it found."""


class Skip(Exception):
    """The check could not run. The message says why."""


def require_equal(actual: Tensor, expected: Tensor, what: str, min_snr: float = MIN_SNR) -> None:
    """Raise a `Fault` that says `what` unless the two agree to `min_snr` dB."""
    snr = agreement_snr(actual, expected)
    if snr < min_snr:
        raise Fault(f"{what} (they agree to {snr:.0f} dB; {min_snr:.0f} dB is required)")
