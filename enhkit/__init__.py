"""Speech enhancement and separation. Importing this package loads neither torch nor any plugin."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

__version__ = "0.1.0"

if TYPE_CHECKING:
    from enhkit.config import *  # noqa: F403
    from enhkit.data import Augmentation as Augmentation
    from enhkit.errors import *  # noqa: F403
    from enhkit.files import atomic_path as atomic_path
    from enhkit.inference import Engine as Engine
    from enhkit.inference import load as load
    from enhkit.interfaces import *  # noqa: F403
    from enhkit.layers import State as State
    from enhkit.models.calibration import restore_level as restore_level
    from enhkit.models.enhancement import EnhancementModel as EnhancementModel
    from enhkit.models.folder import build_model as build_model
    from enhkit.models.folder import load_model as load_model
    from enhkit.models.folder import save_model as save_model
    from enhkit.models.holding import hold as hold
    from enhkit.registry import *  # noqa: F403
    from enhkit.traits import Traits as Traits
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".config": "Part",
            ".data": "Augmentation",
            ".errors": "ConfigError EnhkitError InputError MissingPackageError",
            ".files": "atomic_path",
            ".inference": "Engine load",
            ".interfaces": "Audio Batch Criterion Dataset Decoder Encoder FeatureSpace Input MaskSeparator Model "
            "Output Owner Picture Runnable Sampler Scene Separation Separator Signal Step Target is_runnable",
            ".layers": "State",
            ".models.calibration": "restore_level",
            ".models.enhancement": "EnhancementModel",
            ".models.folder": "build_model load_model save_model",
            ".models.holding": "hold",
            ".registry": "Record hookimpl register",
            ".traits": "Traits",
        },
    )
