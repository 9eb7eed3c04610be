"""Microphone arrays: covariances, beamformers and WPE as pure, differentiable functions, and both on long recordings.

Frames are `(..., C, T, F)`, masks `(..., T, F)`, covariances `(..., F, C, C)` and weights `(..., F, C)`.
"""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.spatial.beamformers import *  # noqa: F403
    from enhkit.spatial.beamforming import beamform_blocks as beamform_blocks
    from enhkit.spatial.covariances import covariance as covariance
    from enhkit.spatial.dereverberation import dereverb_blocks as dereverb_blocks
    from enhkit.spatial.prediction import *  # noqa: F403
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".beamformers": "apply_beamformer gev mpdr multichannel_wiener mvdr mvdr_souden "
            "relative_transfer_function wpd",
            ".beamforming": "beamform_blocks",
            ".covariances": "covariance",
            ".dereverberation": "dereverb_blocks",
            ".prediction": "masked_wpe with_past wpe wpe_step",
        },
    )
