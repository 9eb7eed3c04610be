"""Running a model on arrays, files and streams. Torch is imported only for a model that needs it."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit.inference.arrays import to_array as to_array
    from enhkit.inference.beamforming import beamform_blocks as beamform_blocks
    from enhkit.inference.channels import downmix_blocks as downmix_blocks
    from enhkit.inference.chunker import Chunk as Chunk
    from enhkit.inference.chunker import in_chunks as in_chunks
    from enhkit.inference.chunker import map_chunks as map_chunks
    from enhkit.inference.chunks import CHUNK_SECONDS as CHUNK_SECONDS
    from enhkit.inference.dereverberation import dereverb_blocks as dereverb_blocks
    from enhkit.inference.engine import Engine as Engine
    from enhkit.inference.engine import Network as Network
    from enhkit.inference.filters import RoundTrip as RoundTrip
    from enhkit.inference.filters import at_model_rate as at_model_rate
    from enhkit.inference.folder_graphs import FolderGraph as FolderGraph
    from enhkit.inference.folder_graphs import open_graph as open_graph
    from enhkit.inference.loading import load as load
    from enhkit.inference.model import LoadedModel as LoadedModel
    from enhkit.inference.pipeline import attenuation_floor as attenuation_floor
    from enhkit.inference.runtime import OnnxSession as OnnxSession
    from enhkit.inference.spool import Spool as Spool
    from enhkit.inference.stft import Stft as Stft
    from enhkit.inference.stream import Stream as Stream
    from enhkit.inference.streams import Streams as Streams
    from enhkit.inference.survey import Findings as Findings
    from enhkit.inference.survey import Survey as Survey
    from enhkit.inference.survey import SurveyingEngine as SurveyingEngine
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".arrays": "to_array",
            ".beamforming": "beamform_blocks",
            ".channels": "downmix_blocks",
            ".chunker": "Chunk in_chunks map_chunks",
            ".chunks": "CHUNK_SECONDS",
            ".dereverberation": "dereverb_blocks",
            ".engine": "Engine Network",
            ".filters": "RoundTrip at_model_rate",
            ".folder_graphs": "FolderGraph open_graph",
            ".loading": "load",
            ".model": "LoadedModel",
            ".pipeline": "attenuation_floor",
            ".runtime": "OnnxSession",
            ".spool": "Spool",
            ".stft": "Stft",
            ".stream": "Stream",
            ".streams": "Streams",
            ".survey": "Findings Survey SurveyingEngine",
        },
    )
