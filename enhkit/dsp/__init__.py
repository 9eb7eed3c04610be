"""Signal processing as small, pure, differentiable functions."""

from enhkit.dsp.framing import Align, Framing
from enhkit.dsp.mel import mel_filterbank
from enhkit.dsp.spectra import WindowName, add_axis, apply_masks, compress, magnitude, make_window, power

__all__ = [
    "Align",
    "Framing",
    "WindowName",
    "add_axis",
    "apply_masks",
    "compress",
    "magnitude",
    "make_window",
    "mel_filterbank",
    "power",
]
