"""Exporting a model: trace it, verify the graph, and only then write the file."""

from pathlib import Path

import onnx
import torch

from enhkit.errors import ConfigError, EnhkitError
from enhkit.export.causes import describe
from enhkit.export.tracing import copy_model, trace
from enhkit.export.verify import Agreement, probe_signal, verify_stream, verify_whole
from enhkit.files import atomic_path
from enhkit.interfaces import Model
from enhkit.models.enhancement import EnhancementModel

FORMAT = 1
MAX_HOPS = 256  # Running statistics and attention cost the square of a call's length.
MIN_SNR = 60.0


class ExportError(EnhkitError):
    """The model has no ONNX graph that agrees with torch."""


def export_onnx(model: Model, path: str | Path, channels: int = 2) -> Agreement:
    """Write `model` as one ONNX file, if the graph agrees with torch. `channels` counts for multichannel models.

    A causal graph takes up to `MAX_HOPS` hops a call, or exactly one if the separator's code needs a fixed length.
    """
    if not isinstance(model, EnhancementModel):
        raise ConfigError(
            f"only enhancement and separation models export, as waveform to waveform; this is a {type(model).__name__}"
        )
    model = copy_model(model).to("cpu", torch.float32).eval()
    leading = (1, channels) if model.multichannel else (1,)
    for max_hops in (MAX_HOPS, 1) if model.causal else (0,):
        try:
            graph, agreement = _attempt(model, leading, max_hops)
        except Exception as error:  # Tracing runs the separator's code, which may raise anything.
            cause = describe(error)
            continue
        if agreement.snr >= MIN_SNR:
            with atomic_path(path) as partial:
                partial.write_bytes(graph)
            return agreement
        cause = f"the graph agrees with torch to only {agreement.snr:.0f} dB, and {MIN_SNR:.0f} dB is required"
    form = "as a stream" if model.causal else "with a free length"
    raise ExportError(f"this model does not export {form}: {cause}")


def _attempt(model: EnhancementModel, leading: tuple[int, ...], max_hops: int) -> tuple[bytes, Agreement]:
    hop = model.space.hop
    size = min(max_hops, 23) * hop if model.causal else max(model.rate, 100 * hop) + 37
    proto = trace(model, probe_signal(*leading, size), free_length=max_hops != 1)
    onnx.helper.set_model_props(proto, _metadata(model, max_hops))
    graph = proto.SerializeToString()
    if model.causal:
        return graph, verify_stream(graph, model, leading, max_hops)
    return graph, verify_whole(graph, model, leading, size)


def _metadata(model: EnhancementModel, max_hops: int) -> dict[str, str]:
    values = {
        "enhkit_format": FORMAT,
        "rate": model.rate,
        "hop": model.space.hop,
        "delay": model.space.framing.lead if model.causal else 0,
        "latency": model.space.window if model.causal else 0,
        "causal": model.causal,
        "num_sources": model.num_sources,
        "multichannel": model.multichannel,
        "ref_channel": model.ref_channel,
        "fixed_order": model.objective.assignment == "fixed",
        "max_hops": max_hops,
    }
    return {key: str(int(value)) for key, value in values.items()}
