"""Whether a graph in a model folder was exported from that folder's config and weights. No torch here."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from enhkit.models.digest import model_digest
from enhkit.models.locate import CONFIG, ONNX, WEIGHTS

#: Weights that only training uses, and that no graph holds.
_TRAINING_ONLY = ("heads.", "objective.", "separator.targets.")
#: How many places of each tensor are looked for in a graph without a digest.
_PLACES = 8
#: A tensor counts as found if more than this share of its places are.
_FOUND_SHARE = 0.5
#: In protocol buffers, the bytes that announce the key and the value of a metadata entry.
_KEY_TAG = 10
_VALUE_TAG = 18
#: Files that are copied or unpacked together get times this near to each other.
_SAME_TIME_SECONDS = 2


def owns_graph(folder: Path, config: Mapping[str, Any]) -> bool:
    """Whether the folder, whose `config` is given, has a graph that may run for it. A stale one gets a warning."""
    path = folder / ONNX
    if not path.is_file():
        return False
    graph = path.read_bytes()
    if (digest := graph_metadata(graph, "digest")) is not None:
        owned = digest == model_digest(config, (folder / WEIGHTS).read_bytes())
    else:
        owned = _fits_config(folder, config, graph) and _holds_weights(folder, graph)
    if not owned:
        warnings.warn(
            f"{path} is not known to come from this folder's config and weights, so it is not used; "
            "write it again with `enhkit export`",
            stacklevel=1,
        )
    return owned


def graph_metadata(graph: bytes, key: str) -> str | None:
    """A short entry of a graph's metadata, read without the time that a session takes to open.

    The file holds the key and then the value, each as a tag, its length in one byte, and its text.
    """
    prefix = bytes([_KEY_TAG, len(key), *key.encode(), _VALUE_TAG])
    if (start := graph.rfind(prefix)) < 0:
        return None
    start += len(prefix)
    length = graph[start]
    return graph[start + 1 : start + 1 + length].decode(errors="replace")


def _fits_config(folder: Path, config: Mapping[str, Any], graph: bytes) -> bool:
    """For a graph of release 0.1.0, which has no digest: it states what the config does, and is no older."""
    model = config.get("model")
    if not isinstance(model, dict):
        return False
    encoder = model.get("encoder")
    stated = model | (encoder if isinstance(encoder, dict) else {})
    keys = [key for key in ("rate", "num_sources", "ref_channel", "hop") if stated.get(key) is not None]
    if any(graph_metadata(graph, key) not in (None, str(stated[key])) for key in keys):
        return False
    return (folder / CONFIG).stat().st_mtime <= (folder / ONNX).stat().st_mtime + _SAME_TIME_SECONDS


def _holds_weights(folder: Path, graph: bytes) -> bool:
    """For a graph of release 0.1.0: whether most of the sampled neighbours in each tensor are neighbours in it too.

    Export transposes and reorders weights, so they cannot be compared whole.
    """
    import safetensors.numpy

    try:
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError:
        return False
    used = [value for name, value in weights.items() if value.dtype.kind == "f" and not name.startswith(_TRAINING_ONLY)]
    sought = [_neighbours(value.astype(np.float32).squeeze()) for value in used if value.size > 1]
    wanted = np.concatenate([np.zeros(0, np.uint64), *(pairs.ravel() for pairs in sought)])
    found = np.concatenate([_find(wanted, graph, offset) for offset in range(wanted.itemsize)])
    scalars_found = all(value.astype(np.float32).tobytes() in graph for value in used if value.size == 1)
    tensors_found = all(np.isin(pairs, found).any(0).mean() > _FOUND_SHARE for pairs in sought)
    return scalars_found and tensors_found


def _neighbours(tensor: np.ndarray) -> np.ndarray:
    """At a few places, a value and the next along each axis, as the 8 bytes of the two: `(axes, _PLACES)`."""
    places = np.random.default_rng(0).integers(np.array(tensor.shape) - 1, size=(_PLACES, tensor.ndim))
    values = tensor[tuple(places.T)]
    steps = np.eye(tensor.ndim, dtype=int)
    pairs = [[values, tensor[tuple((places + step).T)]] for step in steps]
    return np.ascontiguousarray(np.swapaxes(pairs, 1, 2)).view(np.uint64)[..., 0]


def _find(wanted: np.ndarray, graph: bytes, offset: int) -> np.ndarray:
    """Those of the `wanted` words that the graph holds at `offset`, or any number of words after it."""
    words = np.frombuffer(graph[offset:], wanted.dtype, max(len(graph) - offset, 0) // wanted.itemsize)
    words = np.sort(words)  # Much faster than np.isin.
    return wanted[words.searchsorted(wanted, "right") > words.searchsorted(wanted, "left")]
