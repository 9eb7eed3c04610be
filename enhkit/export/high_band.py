"""The high band's gain and its steady noise as ONNX operators: `TopBand` and `SteadyNoise` of `enhkit.inference`."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir
from onnxscript import OpBuilder

from enhkit.export.signals import END, FLOAT, Signal, SignalGraph
from enhkit.inference import steady_noise, top_band
from enhkit.inference.filters import ceil_div
from enhkit.inference.steady_noise import Bands, NoiseFloor


def top_band_gains(
    graph: SignalGraph, mixture: Signal, estimate: Signal, rate: float, detects_cleaning: bool
) -> Signal:
    """The gain from 0 to 1. With `detects_cleaning`, a second row is the gain where the model cleans, and else 0."""
    op = graph.op
    mixture, estimate = graph.align(mixture, estimate)
    rows = [mixture.value, estimate.value]
    if detects_cleaning:
        rows.append(op.Sub(estimate.value, mixture.value))
    band = graph.fir(replace(mixture, value=op.Concat(*rows, axis=0), rows=len(rows)), top_band.TOP_BAND)
    window = top_band.gain_window(rate)
    energy = graph.fir(replace(band, value=op.Mul(band.value, band.value)), window)
    mixture_energy, others = op.Split(op.Add(energy.value, top_band.SILENCE), [1, len(rows) - 1], axis=0, _outputs=2)
    gains = op.Sqrt(op.Div(op.Min(others, mixture_energy), mixture_energy))
    if not detects_cleaning:
        return replace(energy, value=gains, rows=1)

    gain, change = op.Split(gains, [1, 1], axis=0, _outputs=2)
    warmed_up = op.GreaterOrEqual(graph.times(energy), len(window))
    has_sound = op.Cast(op.And(warmed_up, op.Greater(mixture_energy, 2 * top_band.SILENCE)), to=FLOAT)
    cleaning = op.And(op.Greater(change, top_band.UNTOUCHED**0.5), _has_moved(graph, gain, has_sound))
    noise_gain = op.Mul(gain, op.Cast(cleaning, to=FLOAT))
    return replace(energy, value=op.Concat(gain, noise_gain, axis=0), rows=2)


def _has_moved(graph: SignalGraph, gain: ir.Value, has_sound: ir.Value) -> ir.Value:
    """Whether, by each sample, the gain has left the value of the first sample where `has_sound` is 1."""
    op = graph.op

    def running_sum(values: ir.Value) -> ir.Value:
        """Since the recording's start. What is carried on stops at 2, since no sum is compared with more than 1."""
        carried = graph.read([1, 1])
        sums = op.Add(op.CumSum(values, 1), carried)
        graph.write(carried, op.Min(op.Slice(sums, [-1], [END], [1]), 2.0))
        return sums

    is_first = op.Mul(has_sound, op.Cast(op.Equal(running_sum(has_sound), 1.0), to=FLOAT))
    first_gain = running_sum(op.Mul(gain, is_first))
    moved = op.Greater(op.Mul(op.Abs(op.Sub(gain, first_gain)), has_sound), top_band.GAIN_MOVEMENT)
    return op.Greater(running_sum(op.Cast(moved, to=FLOAT)), 0.0)


def find_noise(graph: SignalGraph, high: Signal, rate: int, hop: int, lowest_hz: float) -> Signal:
    """The steady part of `high`, found in frames that are `hop` samples apart."""
    op = graph.op
    bands = Bands(rate, hop, lowest_hz)
    high = graph.delay_to(high, ceil_div(high.lag, hop) * hop)
    hops = graph.with_history(op.Reshape(high.value, [-1, hop]), [1, hop], axis=0)
    frames = op.Concat(op.Slice(hops, [0], [-1], [0]), op.Slice(hops, [1], [END], [0]), axis=1)
    spectra = graph.rfft(op.Mul(frames, graph.constant(bands.taper / np.sqrt(2 * hop))), 2 * hop)
    spectra = op.Slice(spectra, [bands.first], [END], [1])
    power = op.Add(op.ReduceSumSquare(spectra, [2], keepdims=0), steady_noise.TINY)

    frame_times = graph.times(Signal(op.Transpose(power), high.hop // hop, high.lag // hop))
    floor = _noise_floor(graph, power, op.Unsqueeze(frame_times, [1]), len(bands.to_bands), NoiseFloor(rate / hop))
    noise_share = op.Div(floor, power)
    bin_gain = op.Sqrt(op.Relu(op.Sub(1.0, noise_share)))
    bin_ratios = op.Reciprocal(op.Max(noise_share, 1 / steady_noise.MAX_RATIO))
    band_ratios = op.MatMul(bin_ratios, graph.constant(bands.to_bands))
    presence = op.Clip(op.Sub(op.Div(band_ratios, steady_noise.SPEECH_RATIO), 1.0), 0.0, 1.0)
    band_gain = op.MatMul(presence, graph.constant(bands.to_bins))
    speech_gain = op.Max(op.Mul(bin_gain, band_gain), steady_noise.MIN_GAIN)

    noise = op.Mul(spectra, op.Unsqueeze(op.Sub(1.0, speech_gain), [2]))
    noise = op.Pad(noise, [0, bands.first, 0, 0, 0, 0])
    frames = op.Mul(graph.irfft(noise, 2 * hop), graph.constant(bands.taper * np.sqrt(2 * hop)))
    heads, tails = op.Split(frames, [hop, hop], axis=1, _outputs=2)
    tails = op.Slice(graph.with_history(tails, [1, hop], axis=0), [0], [-1], [0])
    return Signal(op.Reshape(op.Add(heads, tails), [1, -1]), high.hop, high.lag + hop)


def _noise_floor(graph: SignalGraph, power: ir.Value, times: ir.Value, bins: int, sizes: NoiseFloor) -> ir.Value:
    """`NoiseFloor.push` for `(T, bins)`, whose frames have the indices `times`, `(T, 1)`.

    A graph's state begins as zeros, and a minimum must begin as infinity. So this tracks the maximum of the reciprocal.
    """
    op = graph.op
    joined = graph.with_history(power, [sizes.count - 1, bins], axis=0)
    total = power
    for age in range(1, sizes.count):
        total = op.Add(total, op.Slice(joined, [sizes.count - 1 - age], [-age], [0]))
    count = op.Clip(op.Cast(op.Add(times, 1), to=FLOAT), 1.0, float(sizes.count))
    inverse = op.Div(count, op.Mul(total, steady_noise.MINIMUM_BIAS))
    remembered = op.Mul(inverse, op.Cast(op.GreaterOrEqual(times, sizes.count), to=FLOAT))
    ends_span = op.Equal(op.Mod(times, sizes.span), sizes.span - 1)

    def step(op: OpBuilder, before: ir.Value, present: ir.Value, frame: ir.Value, ends: ir.Value) -> list[ir.Value]:
        present = op.Max(present, frame)
        return [op.Where(ends, present, before), op.Where(ends, 0.0, present), op.Max(present, before)]

    inputs = [ir.val(name, FLOAT) for name in ("before", "present", "frame")] + [ir.val("ends", ir.DataType.BOOL)]
    outputs = [ir.val(name, FLOAT) for name in ("next_before", "next_present", "highest")]
    body = graph.builder.subgraph(step, inputs, outputs)
    for value in (output for node in body for output in node.outputs):
        value.name = f"minimum/{value.name}"  # ONNX allows no name of the outer graph here.
    states = [graph.read([1, bins]), graph.read([1, bins])]
    *next_states, highest = op.Scan(*states, remembered, ends_span, body=body, num_scan_inputs=2, _outputs=3)
    for state, value in zip(states, next_states, strict=True):
        graph.write(state, value)
    return op.Reciprocal(op.Max(op.Reshape(highest, [-1, bins]), inverse))
