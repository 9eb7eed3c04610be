"""Exporting a model that turns a waveform into frames, as a voice embedding does."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import torch

from enhkit.errors import ConfigError
from enhkit.export.belonging import graph_digest
from enhkit.export.graph import MIN_SNR, ExportError
from enhkit.export.probe import probe_signal
from enhkit.export.tracing import copy_model, trace_predict
from enhkit.export.verify import agreement_snr
from enhkit.files import atomic_path
from enhkit.inference.runtime import OnnxSession
from enhkit.interfaces import Batch, Model
from enhkit.models.locate import WEIGHTS

#: The lengths, in seconds, on which the graph is traced and then verified.
_TRACED_SECONDS = 4.1
_VERIFIED_SECONDS = 2.3


@torch.no_grad()
def export_frames(model: Model, path: str | Path, metadata: Mapping[str, str] | None = None) -> float:
    """Write a model that turns a waveform into frames as one ONNX file, if the graph agrees with torch.

    The graph takes `audio`, `(1, samples)` of any length, and gives each field of `model.predict` under its name.
    If it is written into the model's own folder, `enhkit.inference.open_graph` opens it from there.

    Args:
        model: A model that takes a waveform, such as a voice embedding.
        path: The file to write.
        metadata: Entries for the graph's metadata.

    Returns:
        How nearly the graph's output equals torch's, as an SNR in dB.

    Raises:
        ConfigError: The model does not state that it takes a waveform.
        ExportError: The two agree to less than 60 dB. Nothing is written.
    """
    if model.takes is None or model.takes.size is not None:
        raise ConfigError(f"this needs a model that takes a waveform, and {type(model).__name__} does not state that")
    module = copy_model(model).to("cpu", torch.float32).eval()
    audio = probe_signal(1, round(_VERIFIED_SECONDS * model.rate))
    expected = module.predict(Batch({model.takes.field: audio}))
    example = probe_signal(1, round(_TRACED_SECONDS * model.rate))
    proto = trace_predict(module, model.takes.field, example, list(expected))
    folder = Path(path).parent
    digest = graph_digest(module, Path(path), folder if (folder / WEIGHTS).is_file() else None)
    onnx.helper.set_model_props(proto, {**(metadata or {}), "digest": digest})
    graph = proto.SerializeToString()
    results = OnnxSession(graph).run(list(expected), {"audio": audio.numpy()})
    snr = min(agreement_snr(torch.from_numpy(own), expected[name]) for name, own in zip(expected, results, strict=True))
    if snr < MIN_SNR:
        raise ExportError(f"the graph agrees with torch to only {snr:.0f} dB, and {MIN_SNR:.0f} dB is required")
    with atomic_path(path) as unfinished:
        unfinished.write_bytes(graph)
    return snr
