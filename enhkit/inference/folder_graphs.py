"""A model folder's own graphs, for commands that want more of a model than waveforms and should start without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enhkit.inference.ownership import graph_metadata
from enhkit.inference.runtime import OnnxSession
from enhkit.models.digest import folder_digest
from enhkit.models.locate import ONNX, WEIGHTS, locate_model, read_folder_config


@dataclass(frozen=True)
class FolderGraph:
    """What `open_graph` returns.

    Attributes:
        session: The opened graph.
        metadata: The graph's metadata.
        config: The `model` section of its folder's config.
    """

    session: OnnxSession
    metadata: dict[str, str]
    config: dict[str, Any]


def open_graph(model: str | Path, name: str = ONNX) -> FolderGraph | None:
    """Open an ONNX graph in a model's folder, without importing torch.

    Args:
        model: A bundled model's name, a model folder or `hf://owner/repo`.
        name: The graph's file name in that folder.

    Returns:
        The graph, or `None` if there is none that was exported from that folder's config and weights.

    Examples:
        >>> open_graph("denoise").metadata["rate"]
        '16000'
    """
    folder = locate_model(model)
    if not (folder / name).is_file() or not (folder / WEIGHTS).is_file():
        return None
    stored = read_folder_config(folder)
    if graph_metadata((folder / name).read_bytes(), "digest") != folder_digest(folder):
        return None
    session = OnnxSession(folder / name, plans_memory=False)
    return FolderGraph(session, session.get_modelmeta().custom_metadata_map, stored["model"])
