"""Signal processing as small, pure, differentiable functions. `mel_weights` is NumPy's, and needs no torch."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.dsp.averages import average_spectrum as average_spectrum
    from enhkit.dsp.channels import join_channels as join_channels
    from enhkit.dsp.framing import Align as Align
    from enhkit.dsp.framing import Framing as Framing
    from enhkit.dsp.mel import mel_weights as mel_weights
    from enhkit.dsp.noise import seeded_noise as seeded_noise
    from enhkit.dsp.spectra import *  # noqa: F403
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".averages": "average_spectrum",
            ".channels": "join_channels",
            ".framing": "Align Framing",
            ".mel": "mel_weights",
            ".noise": "seeded_noise",
            ".spectra": "WindowName add_axis apply_masks compress magnitude make_window mel_filterbank power scale",
        },
    )
