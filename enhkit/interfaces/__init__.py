"""The abstract classes that plugins implement, and the records that pass between them.

Shapes use B for the items of a batch, S for sources, C for channels, N for samples, T for frames and F for features.
An axis in square brackets is optional. `lengths` is `(B,)`, or `None` when no item is padded. `state` is `None` for a
whole signal, or a `State` for the next block of a stream.
"""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.interfaces.batch import Batch
    from enhkit.interfaces.dataset import Dataset
    from enhkit.interfaces.loss import Criterion, Scene, Target
    from enhkit.interfaces.model import Audio, Model, Picture, Signal, Step
    from enhkit.interfaces.runnable import Runnable, is_runnable
    from enhkit.interfaces.separator import Input, MaskSeparator, Output, Owner, Sampler, Separation, Separator
    from enhkit.interfaces.transforms import Decoder, Encoder, FeatureSpace

__all__ = [
    "Audio",
    "Batch",
    "Criterion",
    "Dataset",
    "Decoder",
    "Encoder",
    "FeatureSpace",
    "Input",
    "MaskSeparator",
    "Model",
    "Output",
    "Owner",
    "Picture",
    "Runnable",
    "Sampler",
    "Scene",
    "Separation",
    "Separator",
    "Signal",
    "Step",
    "Target",
    "is_runnable",
]
