"""A model's graph inside one for another rate, which does all that `enhance` does at that rate."""

import math
from dataclasses import replace

import numpy as np
import onnx
import onnx_ir as ir

from enhkit.audio import MAX_RATE, MIN_RATE
from enhkit.errors import ConfigError
from enhkit.export.high_band import find_noise, top_band_gains
from enhkit.export.signals import END, FLOAT, INT64, Signal, SignalGraph
from enhkit.inference.filters import RoundTrip, ceil_div
from enhkit.inference.rates import high_band_hop, high_band_start
from enhkit.inference.silence import causal_reach, whole_reach
from enhkit.inference.steady_noise import NoiseFloor
from enhkit.traits import Traits

#: A causal graph's hop adds to its latency. A non-causal graph only pads the recording to whole hops.
MAX_CAUSAL_HOP_SECONDS = 0.1
MAX_WHOLE_HOP_SECONDS = 4.0
USUAL_RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000)


def check_rate(traits: Traits, rate: int) -> None:
    """Raise `ConfigError` unless a model with these traits has a graph for `rate`, which is not its own."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise ConfigError(f"a rate is from {MIN_RATE} to {MAX_RATE} Hz, not {rate}")
    if traits.multichannel or traits.out_channels or traits.inputs or traits.num_sources > 1:
        raise ConfigError(
            "only a model of one channel, one source and no further inputs exports at another rate; "
            f"export this one at its own {traits.rate} Hz"
        )
    if not _fits(traits, rate):
        others = ", ".join(str(usual) for usual in sorted({*USUAL_RATES, traits.rate}) if _fits(traits, usual))
        raise ConfigError(
            f"at {rate} Hz, this model's hops do not come to whole samples often enough for a graph; "
            f"rates that work include {others}"
        )


def _fits(traits: Traits, rate: int) -> bool:
    if RoundTrip(rate, traits.rate).ratio == 1:
        return rate == traits.rate
    max_seconds = MAX_CAUSAL_HOP_SECONDS if traits.causal else MAX_WHOLE_HOP_SECONDS
    return _graph_hop(traits, rate) <= max_seconds * rate


def _graph_hop(traits: Traits, rate: int) -> int:
    """The fewest samples at `rate` that hold whole hops of every step."""
    trip = RoundTrip(rate, traits.rate)
    network_hop = traits.hop if traits.causal else 1
    return math.lcm(trip.whole_samples(network_hop), high_band_hop(traits, trip, rate) or 1)


def at_rate(network: onnx.ModelProto, traits: Traits, rate: int) -> tuple[onnx.ModelProto, Traits]:
    """The graph and the traits at `rate`, for the exported `network` with `traits`. It follows `Resampled`."""
    trip = RoundTrip(rate, traits.rate)
    hop = _graph_hop(traits, rate)
    noise_hop = high_band_hop(traits, trip, rate)
    max_hops = traits.max_hops * traits.hop // int(hop * trip.ratio)
    if traits.causal and not max_hops:
        raise ConfigError(f"a call at {rate} Hz needs more hops than the {traits.max_hops} that this model takes")
    graph = SignalGraph(traits.causal)
    op = graph.op

    audio = Signal(graph.audio, hop)
    if not traits.causal:
        audio = _padded(graph, audio, 2 * math.ceil(trip.latency) + 2 * noise_hop)
    resampled = graph.from_start(graph.fir(audio, *trip.there.design))
    if traits.causal:
        estimate, probability = _run_causal(graph, network, traits, resampled)
    else:
        estimate = _run_whole(graph, network, traits, resampled, trip)
        probability = None
    unchanged = graph.fir(resampled, *trip.back.design)
    low = graph.fir(estimate, *trip.back.design)
    high = replace(unchanged, value=op.Sub(graph.delay_to(audio, unchanged.lag).value, unchanged.value))
    high = graph.from_start(high)

    if trip.ratio < 1:
        gains = top_band_gains(graph, resampled, estimate, float(rate * trip.ratio), detects_cleaning=noise_hop > 0)
        _, up, down, lead = trip.back.design
        gains = graph.fir(gains, np.ones(up), up, down, lead)  # Each is held until the next.
    else:
        gains = top_band_gains(graph, graph.from_start(unchanged), graph.from_start(low), rate, detects_cleaning=False)
    if noise_hop:
        noise = find_noise(graph, high, rate, noise_hop, high_band_start(trip, rate))
        low, gains, high, noise = graph.align(low, gains, high, noise)
        added = op.ReduceSum(op.Mul(gains.value, op.Concat(high.value, op.Neg(noise.value), axis=0)), [0])
    else:
        low, gains, high = graph.align(low, gains, high)
        added = op.Mul(gains.value, high.value)
    result = op.Add(low.value, added)

    if not traits.causal:
        result = op.Slice(result, [low.lag], op.Add(op.Shape(graph.audio, start=1), low.lag), [1])
    cycle = NoiseFloor(rate / noise_hop).span if noise_hop else 1
    warm_up = math.ceil((low.lag + rate) / hop)  # Every step has warmed up within a second.
    proto = graph.finish(op.Unsqueeze(result, [0]), probability, hop, warm_up, cycle)
    if traits.causal:
        return proto, replace(traits, rate=rate, hop=hop, delay=low.lag, max_hops=max_hops)
    return proto, replace(traits, rate=rate, hop=round(traits.hop / trip.ratio), delay=0)


def _padded(graph: SignalGraph, audio: Signal, tail: int) -> Signal:
    """A whole recording with at least `tail` zeros behind it, in whole hops."""
    op = graph.op
    spare = op.Mod(op.Sub(-tail, op.Shape(audio.value, start=1)), audio.hop)
    return replace(audio, value=op.Pad(audio.value, op.Concat([0, 0, 0], op.Add(spare, tail), axis=0)))


def _run_causal(
    graph: SignalGraph, network: onnx.ModelProto, traits: Traits, resampled: Signal
) -> tuple[Signal, ir.Value | None]:
    """The network's estimate, and any speech probability for each of the graph's hops.

    The resampler looks ahead, so a hop of the network is complete only in the next call. The hops from before the
    recording are not run; a call that has no others runs them, and keeps its state.
    """
    op = graph.op
    resampled = graph.delay_to(resampled, ceil_div(resampled.lag, traits.hop) * traits.hop)
    early = op.Max(op.Sub([resampled.lag], op.Mul(graph.position, resampled.hop)), 0)
    all_early = op.GreaterOrEqual(early, graph.length(resampled.value))
    skipped = op.Where(all_early, 0, early)

    shapes = [[size.dim_value for size in value.type.tensor_type.shape.dim] for value in network.graph.input[1:]]
    states = [graph.read(shape) for shape in shapes]
    estimates, *outputs = graph.include(network, [op.Slice(resampled.value, skipped, [END], [1]), *states])
    for state, value in zip(states, outputs, strict=False):
        graph.write(state, op.Where(all_early, state, value))
    estimate = op.Pad(op.Reshape(estimates, [1, -1]), op.Concat([0], skipped, [0, 0], axis=0))
    estimate = Signal(_gated(graph, resampled.value, estimate, traits), resampled.hop, resampled.lag + traits.delay)

    probability = None
    if traits.speech_probability:
        probability = op.Pad(outputs[len(states)], op.Concat([0, 0], op.Div(skipped, traits.hop), [0, 0, 0], axis=0))
        probability = op.ReduceMax(op.Reshape(probability, [1, 1, -1, resampled.hop // traits.hop]), [3], keepdims=0)
    return graph.from_start(estimate), probability


def _gated(graph: SignalGraph, mixture: ir.Value, estimate: ir.Value, traits: Traits) -> ir.Value:
    """Zero the estimate in digital silence, as `SilenceGate` does."""
    op = graph.op
    reach = causal_reach(traits)
    peaks = op.ReduceMax(op.Reshape(op.Abs(mixture), [1, 1, -1, traits.hop]), [3], keepdims=0)
    near_sound = op.MaxPool(graph.with_history(op.Sign(peaks), [1, 1, reach], axis=2), kernel_shape=[reach + 1])
    return op.Reshape(op.Mul(op.Reshape(estimate, [-1, traits.hop]), op.Reshape(near_sound, [-1, 1])), [1, -1])


def _run_whole(
    graph: SignalGraph, network: onnx.ModelProto, traits: Traits, resampled: Signal, trip: RoundTrip
) -> Signal:
    """The estimate of a non-causal network, which is given just the samples that `Resampled` would give it."""
    op = graph.op
    up, down = trip.ratio.as_integer_ratio()
    received = op.Add(op.Shape(graph.audio, start=1), int(trip.latency) + 1)
    stop = op.Div(op.Add(op.Mul(received, up), down - 1), down)
    mixture = op.Slice(resampled.value, [resampled.lag], stop, [1])
    (estimates,) = graph.include(network, [mixture])

    reach = whole_reach(traits)  # As `keep_silence`.
    width = 2 * reach + 1
    is_nonzero = op.Cast(op.Sign(op.Abs(mixture)), to=INT64)
    counts = op.CumSum(op.Pad(is_nonzero, [0, reach + 1, 0, reach]), 1)
    near_sound = op.Greater(op.Slice(counts, [width], [END], [1]), op.Slice(counts, [0], [-width], [1]))
    estimate = op.Mul(op.Reshape(estimates, [1, -1]), op.Cast(near_sound, to=FLOAT))
    pads = op.Concat([0, resampled.lag, 0], op.Sub(op.Shape(resampled.value, start=1), stop), axis=0)
    return replace(resampled, value=op.Pad(estimate, pads))
