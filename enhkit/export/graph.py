"""Exporting a model: trace it, verify the graph, and only then write the file."""

import base64
from dataclasses import replace
from functools import partial
from pathlib import Path

import onnx
import torch

from enhkit.errors import ConfigError, EnhkitError
from enhkit.export.belonging import NO_DIGEST, graph_digest, runs_for_folder
from enhkit.export.causes import describe
from enhkit.export.description import description_path, has_description, write_description
from enhkit.export.probe import probe_inputs, probe_signal
from enhkit.export.rates import at_rate, check_rate
from enhkit.export.tracing import copy_model, trace_embed, trace_separate
from enhkit.export.verify import Agreement, verify_embed, verify_rate, verify_stream, verify_streams, verify_whole
from enhkit.files import atomic_path
from enhkit.interfaces import Model, Runnable, is_runnable
from enhkit.traits import Traits

MAX_HOPS = 256  # Running statistics and attention cost the square of a call's length.
MIN_SNR = 60.0  # In dB, between a graph and torch.
DEFAULT_CHANNELS = 2
_TRACED_HOPS = 23  # Unlike any size that a network is likely to have, which the exporter could take it for.
_TRACED_STREAMS = 19  # Likewise.
#: A graph of a free length is traced on a second or this many hops, and a few samples that make no whole hop.
_FREE_HOPS = 100
_ODD_SAMPLES = 37

Verified = tuple[onnx.ModelProto, Agreement]


class ExportError(EnhkitError):
    """The model has no ONNX graph that agrees with torch."""


def export_onnx(
    model: Model,
    path: str | Path,
    channels: int | None = None,
    source: Path | None = None,
    streams: bool = False,
    rate: int | None = None,
) -> Agreement:
    """Write a model as one ONNX file, waveform in and waveform out, if the graph agrees with torch.

    A causal graph has its state as further inputs and outputs. It takes up to 256 hops a call, or exactly one if the
    separator's code needs a fixed length. A non-causal graph takes a whole recording of any length.

    Args:
        model: Any enhancement or separation model, such as `enhkit.load(name).module`. It is left as it is.
        path: The file to write. As a model folder's `model.onnx`, it is refused unless that folder holds this model.
        channels: The microphones of a multichannel graph: by default those that the model needs, or 2.
        source: The folder that the model was loaded from, so that the graph can be copied into it later.
        streams: Write the graph that takes one hop of each of any number of streams. As a model folder's
            `streams.onnx`, it serves `model.streams`.
        rate: The rate of the graph's audio, with the resampling and the high band inside. The metadata is then also
            written beside the graph, as JSON. Such a file from an earlier export is always brought up to date.

    Returns:
        How nearly the graph equalled torch on test signals.

    Raises:
        ExportError: The model cannot be traced, or its graph agrees to less than 60 dB. Nothing is written.
        ConfigError: The arguments do not suit the model.

    Examples:
        An export takes several seconds.

        >>> import enhkit
        >>> module = enhkit.load("denoise").module
        >>> agreement = export_onnx(module, "denoise.onnx")  # doctest: +SKIP
        >>> agreement.snr > 60, agreement.max_hops  # doctest: +SKIP
        (True, 256)
        >>> enhkit.load("denoise.onnx")  # doctest: +SKIP
        <enhkit model denoise.onnx on onnxruntime>
    """
    module = copy_model(model).to("cpu", torch.float32).eval()
    digest = graph_digest(module, Path(path), source)
    if not is_runnable(module):
        raise ConfigError(
            f"only enhancement and separation models export, as waveform to waveform; this is a {type(model).__name__}"
        )
    traits = module.traits
    channels = _choose_channels(traits, channels)
    if streams and not traits.causal:
        raise ConfigError("this model is not causal, so it has no graph for streams")
    needs_description = rate is not None or has_description(Path(path))
    description = description_path(Path(path)) if needs_description else None
    if rate is not None and rate != traits.rate:
        _check_other_rate(traits, rate, Path(path), streams)
    if streams:
        attempts = [partial(_streams_graph, module, channels)]
        what = "for many streams, which needs state with the batch on axis 0"
    else:
        limits = (MAX_HOPS, 1) if traits.causal else (0,)
        attempts = [partial(_separate_graph, module, channels, max_hops) for max_hops in limits]
        what = "as a stream" if traits.causal else "with a free length"
    graph, agreement = _first_that_agrees(attempts, what)
    metadata = replace(traits, max_hops=agreement.max_hops).to_metadata() | {"digest": digest}
    for name in traits.named("once"):
        embedder, own = _first_that_agrees([partial(_embed_graph, module, name)], f"its embed of {name}")
        metadata[f"embed_{name}"] = base64.b64encode(embedder.SerializeToString()).decode("ascii")
        agreement = replace(agreement, snr=min(agreement.snr, own.snr))
    onnx.helper.set_model_props(graph, metadata)
    if rate is not None and rate != traits.rate:
        graph, own = _first_that_agrees([partial(graph_at_rate, graph, rate)], f"at {rate} Hz")
        agreement = Agreement(min(agreement.snr, own.snr), agreement.calls + own.calls, own.max_hops)
    with atomic_path(path) as unfinished:
        unfinished.write_bytes(graph.SerializeToString())
        if description:
            write_description(graph, description)
    return agreement


def graph_at_rate(network: onnx.ModelProto, rate: int) -> Verified:
    """An exported graph inside one for `rate`, and how nearly that equals `enhance` with the first."""
    traits = Traits.from_metadata({entry.key: entry.value for entry in network.metadata_props})
    graph, traits = at_rate(network, traits, rate)
    onnx.helper.set_model_props(graph, traits.to_metadata() | {"digest": NO_DIGEST})
    return graph, verify_rate(graph, traits, network)


def _check_other_rate(traits: Traits, rate: int, path: Path, streams: bool) -> None:
    if streams:
        raise ConfigError(f"a graph for many streams has the model's own rate, {traits.rate} Hz")
    if runs_for_folder(path):
        raise ConfigError(f"{path} would be run in place of that folder's model, which has another rate; rename it")
    check_rate(traits, rate)


def _choose_channels(traits: Traits, asked: int | None) -> int:
    if traits.channels and asked not in (None, traits.channels):
        raise ConfigError(f"this model takes {traits.channels} channels, so its graph cannot have {asked}")
    return asked or traits.channels or max(DEFAULT_CHANNELS, traits.ref_channel + 1)


def _first_that_agrees(attempts: list[partial[Verified]], what: str) -> Verified:
    for attempt in attempts:
        try:
            graph, agreement = attempt()
        except Exception as error:  # Tracing runs the separator's code, which may raise anything.
            cause = describe(error)
            continue
        if agreement.snr >= MIN_SNR:
            return graph, agreement
        cause = f"the graph agrees with torch to only {agreement.snr:.0f} dB, and {MIN_SNR:.0f} dB is required"
    raise ExportError(f"this model does not export {what}: {cause}")


def _free_size(traits: Traits) -> int:
    """The length on which a graph of a free length is traced: at least a second, and no whole number of hops."""
    return max(traits.rate, _FREE_HOPS * traits.hop) + _ODD_SAMPLES


def _separate_graph(model: Runnable, channels: int, max_hops: int) -> Verified:
    traits = model.traits
    size = min(max_hops, _TRACED_HOPS) * traits.hop if traits.causal else _free_size(traits)
    graph = trace_separate(model, probe_inputs(model, channels, size), free_length=max_hops != 1)
    if traits.causal:
        return graph, verify_stream(graph, model, channels, max_hops)
    return graph, verify_whole(graph, model, channels, size)


def _streams_graph(model: Runnable, channels: int) -> Verified:
    signals = probe_inputs(model, channels, model.traits.hop, _TRACED_STREAMS)
    graph = trace_separate(model, signals, free_length=False, free_batch=True)
    return graph, verify_streams(graph, model, channels)


def _embed_graph(model: Runnable, name: str) -> Verified:
    size = _free_size(model.traits)
    graph = trace_embed(model, name, probe_signal(1, size))
    return graph, verify_embed(graph, model, name, size)
