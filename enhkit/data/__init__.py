"""Datasets, and what a plugin's own dataset can be built from."""

from enhkit.data import effects, synthetic
from enhkit.data.aligned import Aligned, Track
from enhkit.data.folders import Folders
from enhkit.data.kaldi import Kaldi
from enhkit.data.mixing import Augment, Mixing
from enhkit.data.pool import AudioPool, Picker

__all__ = ["Aligned", "AudioPool", "Augment", "Folders", "Kaldi", "Mixing", "Picker", "Track", "effects", "synthetic"]
