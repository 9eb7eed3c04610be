"""Microphone arrays: covariances, beamformers and WPE as pure, differentiable functions, and a downmix.

Frames are `(..., C, T, F)`, masks `(..., T, F)`, covariances `(..., F, C, C)` and weights `(..., F, C)`.
"""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.spatial.beamformers import *  # noqa: F403
    from enhkit.spatial.covariances import covariance as covariance
    from enhkit.spatial.covariances import for_double as for_double
    from enhkit.spatial.mixdown import downmix as downmix
    from enhkit.spatial.prediction import *  # noqa: F403
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".beamformers": "apply_beamformer gev mpdr multichannel_wiener mvdr mvdr_souden "
            "relative_transfer_function wpd",
            ".covariances": "covariance for_double",
            ".mixdown": "downmix",
            ".prediction": "masked_wpe with_past wpe wpe_step",
            "enhkit.inference": "beamform_blocks dereverb_blocks",  # Released under these names too.
        },
    )
