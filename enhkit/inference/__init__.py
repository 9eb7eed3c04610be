"""Running a model on arrays, files and streams. Torch is imported only for a model that needs it."""

from enhkit.inference.arrays import to_array
from enhkit.inference.filters import RoundTrip
from enhkit.inference.model import LoadedModel, load
from enhkit.inference.stream import Stream

__all__ = ["LoadedModel", "RoundTrip", "Stream", "load", "to_array"]
