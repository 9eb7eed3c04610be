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
    """An opened graph, its metadata, and the `model` section of its folder's config."""

    session: OnnxSession
    metadata: dict[str, str]
    config: dict[str, Any]


def open_graph(model: str | Path, name: str = ONNX) -> FolderGraph | None:
    """The graph `name` in a model's folder, or `None` unless there is one from that folder's config and weights."""
    folder = locate_model(model)
    if not (folder / name).is_file() or not (folder / WEIGHTS).is_file():
        return None
    stored = read_folder_config(folder)
    if graph_metadata((folder / name).read_bytes(), "digest") != folder_digest(folder):
        return None
    session = OnnxSession(folder / name, plans_memory=False)
    return FolderGraph(session, session.get_modelmeta().custom_metadata_map, stored["model"])
