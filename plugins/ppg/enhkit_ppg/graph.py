"""A model's posteriors as an ONNX graph, with which `enhkit ppg` starts without torch."""

import json
from pathlib import Path

import numpy as np

from enhkit import ConfigError
from enhkit.inference import FolderGraph
from enhkit_ppg.chunked import ChunkedExtractor

GRAPH = "frames.onnx"


class GraphExtractor(ChunkedExtractor):
    """Runs what `export_graph` wrote."""

    def __init__(self, graph: FolderGraph) -> None:
        self._session = graph.session
        self.phones = json.loads(graph.metadata["phones"])
        self.rate = int(graph.metadata["rate"])
        self.hop = int(graph.metadata["hop"])
        self.context = int(graph.metadata["context"])
        self.stride = int(graph.metadata.get("stride", 1))

    def _frames(self, samples: np.ndarray, mfcc: bool) -> list[np.ndarray]:
        if mfcc:
            raise ConfigError("the graph gives posteriors alone; for MFCCs, use an Extractor")
        (ppg,) = self._session.run(["ppg"], {"audio": samples[None]})
        return [ppg[0]]


def export_graph(folder: str | Path) -> None:
    """Write `frames.onnx` into a `ppg` model's folder, so that `enhkit ppg` runs the model without torch.

    Args:
        folder: The model's folder.

    Raises:
        ConfigError: If the folder holds another kind of model, even one with a `ppg` head.
    """
    from enhkit.export import export_frames
    from enhkit_ppg.extractor import Extractor

    extractor = Extractor(Path(folder))
    if extractor.model is not extractor.classifier:
        raise ConfigError(f"{folder} has a ppg head; only a ppg model of its own has a graph")
    metadata = {
        "phones": list(extractor.phones),
        "rate": extractor.rate,
        "hop": extractor.hop,
        "context": extractor.context,
        "stride": extractor.stride,
    }
    export_frames(extractor.model, Path(folder) / GRAPH, {key: json.dumps(value) for key, value in metadata.items()})
