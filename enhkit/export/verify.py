"""Running a graph on onnxruntime beside the torch model."""

import math
from dataclasses import dataclass
from itertools import accumulate, cycle, islice, pairwise, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from torch import Tensor

from enhkit.export.probe import graph_extras, probe_inputs, probe_speech, run_step, run_torch
from enhkit.export.probe import probe_signal as probe_signal
from enhkit.inference.loading import load
from enhkit.inference.runtime import onnxruntime
from enhkit.interfaces import Runnable
from enhkit.layers import State
from enhkit.traits import Traits

MAX_SNR = 200.0  # For results that are equal.
#: A causal graph is tried on this many calls, whose sizes in hops follow this pattern.
_UNEVEN_CALLS = 48
_UNEVEN_HOPS = (1, 1, 2, 1, 5, 3)
_FATAL_ONLY = 4  # onnxruntime's log level.
#: How many streams a graph for many is tried on, and for how many hops.
_STREAMS = 4
_STREAM_HOPS = 48
#: A graph for another rate is tried for long enough that its noise floor forgets the start.
_RATE_SECONDS = 3


@dataclass(frozen=True)
class Agreement:
    """How nearly an exported graph equalled torch on test signals.

    Attributes:
        snr: Torch's output over the difference, in dB; the lowest of all trials.
        calls: How many calls of the graph were compared.
        max_hops: The most hops that the graph takes in a call; 0 for a non-causal graph.
    """

    snr: float
    calls: int
    max_hops: int


def agreement_snr(actual: Tensor, expected: Tensor) -> float:
    """How nearly two results are equal, in dB; minus infinity when their shapes differ or a value is not finite."""
    if actual.shape != expected.shape or not (actual.isfinite().all() and expected.isfinite().all()):
        return -np.inf
    error = (actual - expected).double().square().sum()
    if not error:
        return MAX_SNR
    energy = expected.double().square().sum()
    return float(10 * (energy / error).log10())


def _open(graph: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _arrays(signals: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: signal.numpy() for name, signal in signals.items()}


@torch.no_grad()
def verify_stream(graph: onnx.ModelProto, model: Runnable, channels: int, max_hops: int) -> Agreement:
    """Stream uneven blocks through the graph, against torch's result for the whole signal."""
    session = _open(graph)
    hop = model.traits.hop
    delay = model.traits.delay
    calls = [min(hops, max_hops) for hops in islice(cycle(_UNEVEN_HOPS), _UNEVEN_CALLS)]
    calls += [max_hops, 1]
    calls += [1] * math.ceil(model.traits.latency / hop)  # So that the long call's output comes out too.
    size = sum(calls) * hop
    signals = probe_inputs(model, channels, size)
    whole = _arrays(signals)
    timed = ["audio", *model.traits.named("aligned")]
    state = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()[len(signals) :]}
    blocks = []
    extras = graph_extras(model)
    # The outputs after the state, each with its frames on axis 2.
    further: list[list[Tensor]] = [[] for _ in session.get_outputs()[1 + len(state) :]]
    for start, stop in pairwise(accumulate(calls, initial=0)):
        block = {name: whole[name][..., start * hop : stop * hop] for name in timed}
        estimates, *tensors = session.run(None, whole | block | state)
        for parts, tensor in zip(further, tensors[len(state) :], strict=True):
            parts.append(torch.from_numpy(tensor))
        state = dict(zip(state, tensors, strict=False))
        blocks.append(torch.from_numpy(estimates))
    snr = agreement_snr(torch.cat(blocks, -1)[..., delay:], run_torch(model, signals)[..., : size - delay])
    if further:
        expected = run_step(model, signals, State(), extras)[-len(further) :]
        snr = min(snr, *map(agreement_snr, (torch.cat(parts, 2) for parts in further), expected))
    return Agreement(snr, len(calls), max_hops)


@torch.no_grad()
def verify_streams(graph: onnx.ModelProto, model: Runnable, channels: int) -> Agreement:
    """Run streams that begin at different times through a graph for many, against torch's result for each alone."""
    session = _open(graph)
    hop = model.traits.hop
    delay = model.traits.delay
    count = _STREAM_HOPS + math.ceil(delay / hop)
    signals = probe_inputs(model, channels, count * hop, _STREAMS)
    timed = ["audio", *model.traits.named("aligned")]
    states = session.get_inputs()[len(signals) :]
    state = {value.name: np.zeros((_STREAMS, *value.shape[1:]), np.float32) for value in states}
    blocks: list[list[Tensor]] = [[] for _ in range(_STREAMS)]
    for step in range(count):  # Stream i begins at step i.
        begun = min(step + 1, _STREAMS)
        given = {name: values[:begun] for name, values in (_arrays(signals) | state).items()}
        given |= {name: given[name][..., step * hop : (step + 1) * hop] for name in timed}
        estimates, *tensors = session.run(None, given)
        for values, tensor in zip(state.values(), tensors, strict=False):
            values[:begun] = tensor
        for own_blocks, block in zip(blocks, estimates, strict=False):
            own_blocks.append(torch.from_numpy(block))
    ratios = []
    for index, own_blocks in enumerate(blocks):
        own = {name: signal[index : index + 1] for name, signal in signals.items()}
        own |= {name: own[name][..., index * hop :] for name in timed}
        actual = torch.cat(own_blocks, -1)[..., delay:]
        ratios.append(agreement_snr(actual, run_torch(model, own)[0, ..., : actual.shape[-1]]))
    return Agreement(min(ratios), count, 1)


def verify_rate(graph: onnx.ModelProto, traits: Traits, network: onnx.ModelProto) -> Agreement:
    """Run a graph for another rate, whose `traits` are given, against `enhance` with the `network` inside it."""
    audio = probe_speech(traits.rate, _RATE_SECONDS * traits.rate + 1)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "network.onnx"
        onnx.save(network, path)
        expected = load(path).enhance(audio, traits.rate)
    session = _open(graph)
    state = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()[1:]}
    blocks = [audio]
    if traits.causal:
        to_whole_hops = -(len(audio) + traits.delay) % traits.hop
        padded = np.pad(audio, (0, traits.delay + to_whole_hops))
        sizes = (min(hops, traits.max_hops) * traits.hop for hops in cycle(_UNEVEN_HOPS))
        stops: list[int] = list(takewhile(lambda stop: stop < len(padded), accumulate(sizes)))
        blocks = np.split(padded, stops)
    results = []
    for block in blocks:
        estimates, *tensors = session.run(None, {"audio": block[None]} | state)
        state = dict(zip(state, tensors, strict=False))
        results.append(estimates[0, 0])
    actual = np.concatenate(results)[traits.delay : traits.delay + len(audio)]
    return Agreement(agreement_snr(torch.from_numpy(actual), torch.from_numpy(expected)), len(blocks), traits.max_hops)


def _other_sizes(traits: Traits, traced: int) -> list[int]:
    """Lengths from less than a hop to twice the `traced` one."""
    return [max(traits.hop - 1, 1), 9 * traits.hop, traced // 2, traced + traits.hop + 1, 2 * traced + 5]


@torch.no_grad()
def verify_whole(graph: onnx.ModelProto, model: Runnable, channels: int, traced: int) -> Agreement:
    """Run the graph on signals shorter and longer than the `traced` one."""
    session = _open(graph)
    ratios = []
    for size in _other_sizes(model.traits, traced):
        signals = probe_inputs(model, channels, size)
        (estimates,) = session.run(None, _arrays(signals))
        ratios.append(agreement_snr(torch.from_numpy(estimates), run_torch(model, signals)))
    return Agreement(min(ratios), len(ratios), 0)


@torch.no_grad()
def verify_embed(graph: onnx.ModelProto, model: Runnable, name: str, traced: int) -> Agreement:
    """Run the graph that embeds the input `name` on signals shorter and longer than the `traced` one."""
    session = _open(graph)
    ratios = []
    for size in _other_sizes(model.traits, traced)[1:]:  # An `embed` may need a few frames, as a variance does.
        audio = probe_signal(1, size)
        (embedding,) = session.run(None, {"audio": audio.numpy()})
        ratios.append(agreement_snr(torch.from_numpy(embedding), model.embed(name, audio)))
    return Agreement(min(ratios), len(ratios), 0)
