"""The long-term average spectrum of a recording."""

from torch import Tensor

from enhkit.dsp.spectra import power
from enhkit.layers.padding import masked_mean

_SILENCE = 1e-12
_SPECTRUM_FLOOR = 1e-6  # 60 dB below the mean over the features.


def average_spectrum(frames: Tensor, lengths: Tensor | None = None) -> Tensor:
    """The shape of the long-term spectrum. Neither gain nor added silence changes it.

    Args:
        frames: Real or complex frames, `(B, T, F)`.
        lengths: Each item's number of frames, `(B,)`, or `None`.

    Returns:
        The log10 of each feature's mean power, less the mean of those logs, `(B, F)`.
    """
    spectrum = masked_mean(power(frames), lengths, [1])
    relative = spectrum / spectrum.mean(-1, keepdim=True).clamp(min=_SILENCE)
    logs = (relative + _SPECTRUM_FLOOR).log10()
    return logs - logs.mean(-1, keepdim=True)
