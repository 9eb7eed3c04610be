"""Datasets, and what a plugin's own dataset or augmentation can be built from."""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.data import effects, synthetic
    from enhkit.data.aligned import Aligned
    from enhkit.data.augment import Augment, Augmentation
    from enhkit.data.folders import Folders
    from enhkit.data.kaldi import Kaldi
    from enhkit.data.lhotse import Lhotse
    from enhkit.data.mixing import Mixing
    from enhkit.data.needs import Needs
    from enhkit.data.pool import AudioPool, Picker
    from enhkit.data.shoebox import SimulatedRooms
    from enhkit.data.talkers import Ingredients, Voice
    from enhkit.data.tracks import Track

__all__ = [
    "Aligned",
    "AudioPool",
    "Augment",
    "Augmentation",
    "Folders",
    "Ingredients",
    "Kaldi",
    "Lhotse",
    "Mixing",
    "Needs",
    "Picker",
    "SimulatedRooms",
    "Track",
    "Voice",
    "effects",
    "synthetic",
]
