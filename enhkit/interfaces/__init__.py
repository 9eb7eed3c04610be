"""The abstract classes that plugins fill in."""

from enhkit.interfaces.batch import Batch
from enhkit.interfaces.dataset import Dataset
from enhkit.interfaces.loss import Criterion, Scene, Target
from enhkit.interfaces.model import Audio, Model, Picture, Signal, Step
from enhkit.interfaces.separator import MaskSeparator, Output, Separation, Separator
from enhkit.interfaces.transforms import Decoder, Encoder, FeatureSpace

__all__ = [
    "Audio",
    "Batch",
    "Criterion",
    "Dataset",
    "Decoder",
    "Encoder",
    "FeatureSpace",
    "MaskSeparator",
    "Model",
    "Output",
    "Picture",
    "Scene",
    "Separation",
    "Separator",
    "Signal",
    "Step",
    "Target",
]
