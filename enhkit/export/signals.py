"""Signal processing written as ONNX operators, for a graph that is called on one block of a stream after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript import GraphBuilder

from enhkit.export.fourier import factors, mirror_weights
from enhkit.export.tracing import OPSET
from enhkit.inference.filters import ceil_div, polyphase_matrix

FLOAT = ir.DataType.FLOAT
INT64 = ir.DataType.INT64
END = np.iinfo(np.int64).max  # Of a slice.
_IR_VERSION = 10
_ROW = 32  # About as many samples are filtered by one row of a matrix product.


@dataclass(frozen=True)
class Signal:
    """One call's part of some signals.

    Attributes:
        value: The samples, `(rows, n)`.
        hop: How many of them belong to each of the graph's hops.
        lag: How many samples late they are.
        rows: The number of signals.
    """

    value: ir.Value
    hop: int
    lag: int = 0
    rows: int = 1


class SignalGraph:
    """A graph under construction, which takes `audio`. Without `causal` it has no state: every call is the first."""

    def __init__(self, causal: bool) -> None:
        self.builder = GraphBuilder(ir.Graph([], [], nodes=[], opset_imports={"": OPSET}, name="enhkit"))
        self.op = self.builder.op
        self.audio = self.builder.input("audio", FLOAT, [1, "samples"])
        self._causal = causal
        self._next_states: dict[ir.Value, ir.Value | None] = {}
        self._position = self.read([1, 1])
        #: The hops before this call, as a scalar. `finish` keeps it small.
        self.position = self.op.Cast(self.op.Squeeze(self._position), to=INT64)

    def constant(self, array: np.ndarray) -> ir.Value:
        """`array` as a float32 weight of the graph."""
        initializers = self.builder.graph.initializers
        return self.builder.initializer(ir.tensor(np.ascontiguousarray(array, np.float32)), f"c{len(initializers)}")

    def read(self, shape: Sequence[int]) -> ir.Value:
        """A new tensor of state: zeros in the first call, and then what `write` was given in the call before."""
        if not self._causal:
            return self.constant(np.zeros(shape))
        state = self.builder.input(f"state_{len(self._next_states)}", FLOAT, shape)
        self._next_states[state] = None
        return state

    def write(self, state: ir.Value, value: ir.Value) -> None:
        """Make `value` what `state` holds in the next call."""
        if self._causal:
            self._next_states[state] = value

    def length(self, value: ir.Value) -> ir.Value:
        """The size of the last axis, as a scalar."""
        return self.op.Squeeze(self.op.Shape(value, start=-1))

    def times(self, signal: Signal) -> ir.Value:
        """Each sample's index in the recording, `(n,)`. It is negative before the start."""
        first = self.op.Sub(self.op.Mul(self.position, signal.hop), signal.lag)
        return self.op.Range(first, self.op.Add(first, self.length(signal.value)), 1)

    def from_start(self, signal: Signal) -> Signal:
        """The signal, with zeros before the recording's start."""
        begun = self.op.Cast(self.op.GreaterOrEqual(self.times(signal), 0), to=FLOAT)
        return replace(signal, value=self.op.Mul(signal.value, begun))

    def with_history(self, value: ir.Value, shape: Sequence[int], axis: int = 1) -> ir.Value:
        """`value` behind as much of its past, along `axis`, as `shape` says."""
        if not shape[axis]:
            return value
        past = self.read(shape)
        joined = self.op.Concat(past, value, axis=axis)
        self.write(past, self.op.Slice(joined, [-shape[axis]], [END], [axis]))
        return joined

    def delay_to(self, signal: Signal, lag: int) -> Signal:
        """The same samples, `lag` late in all."""
        if lag == signal.lag:
            return signal
        joined = self.with_history(signal.value, [signal.rows, lag - signal.lag])
        return replace(signal, value=self.op.Slice(joined, [0], [signal.lag - lag], [1]), lag=lag)

    def align(self, *signals: Signal) -> list[Signal]:
        """Signals of one rate, each as late as the latest."""
        return [self.delay_to(signal, max(other.lag for other in signals)) for signal in signals]

    def fir(self, signal: Signal, kernel: np.ndarray, up: int = 1, down: int = 1, lead: int = 0) -> Signal:
        """What `Fir` gives with these arguments. It comes late enough to need no sample of a later call."""
        lead += signal.lag * up
        lag = ceil_div(lead, down)
        most_periods = max(_ROW // down, 1)
        periods = max(count for count in range(1, most_periods + 1) if signal.hop % (count * down) == 0)
        matrix, history = polyphase_matrix(kernel, up, down, lead - lag * down, periods)
        stride = periods * down
        matrix = np.pad(matrix, ((0, history + stride - len(matrix)), (0, 0)))
        joined = self.op.Unsqueeze(self.with_history(signal.value, [signal.rows, history]), [1])
        rows = self.op.Conv(joined, self.constant(matrix.T[:, None]), strides=[stride])
        value = self.op.Reshape(self.op.Transpose(rows, perm=[0, 2, 1]), [signal.rows, -1])
        return Signal(value, signal.hop * up // down, lag, signal.rows)

    def rfft(self, frames: ir.Value, size: int) -> ir.Value:
        """`(T, size)` to `(T, bins, 2)`, by the matrices of `fourier.rfft`."""
        op = self.op
        down, twiddles, along = factors(size)
        rows = down.shape[1]
        columns = twiddles.shape[1]
        terms = op.MatMul(self.constant(down), op.Reshape(frames, [0, rows, columns]))
        terms = op.Mul(terms, self.constant(twiddles))
        bins = op.MatMul(op.Reshape(terms, [0, rows, 4 * columns]), self.constant(along))
        bins = op.Reshape(op.Transpose(op.Reshape(bins, [0, rows, -1, 2]), perm=[0, 2, 1, 3]), [0, -1, 2])
        return op.Slice(bins, [0], [size // 2 + 1], [1])

    def irfft(self, spectra: ir.Value, size: int) -> ir.Value:
        """The inverse of `rfft`."""
        op = self.op
        down, twiddles, along = factors(size)
        rows = down.shape[1]
        columns = twiddles.shape[1]
        weights = mirror_weights(size)
        spare = rows * along.shape[1] // 2 - len(weights)
        bins = op.Pad(op.Mul(spectra, self.constant(weights[:, None])), [0, 0, 0, 0, spare, 0])
        bins = op.Reshape(op.Transpose(op.Reshape(bins, [0, -1, rows, 2]), perm=[0, 2, 1, 3]), [0, rows, -1])
        terms = op.Reshape(op.MatMul(bins, self.constant(along.T)), [0, 4 * rows, columns])
        terms = op.Mul(terms, self.constant(twiddles))
        return op.Reshape(op.MatMul(self.constant(down.T), terms), [0, size])

    def include(self, other: onnx.ModelProto, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        """Put another graph's operators into this one, and return its outputs for `inputs`."""
        graph = ir.from_proto(onnx.compose.add_prefix(other, "network/")).graph
        ir.convenience.replace_all_uses_with(list(graph.inputs), inputs)
        outputs = list(graph.outputs)
        nodes = list(graph)
        weights = list(graph.initializers.values())
        graph.outputs.clear()
        graph.initializers.clear()
        graph.remove(nodes)
        for weight in weights:
            self.builder.graph.register_initializer(weight)
        self.builder.graph.extend(nodes)
        for output in outputs:
            output.shape = None  # Its `samples` are not this graph's.
        return outputs

    def finish(
        self, estimates: ir.Value, probability: ir.Value | None, hop: int, warm_up: int, cycle: int
    ) -> onnx.ModelProto:
        """The graph, with the outputs of any exported one.

        The position must stay exact in float32. So once it is past `warm_up` hops, where no signal is at its start any
        more, it steps back now and then by whole cycles of `cycle` hops.
        """
        op = self.op
        period = math.ceil(warm_up / cycle) * cycle
        after = op.Add(self.position, op.Div(self.length(self.audio), hop))
        after = op.Min(after, op.Add(op.Mod(after, period), period))
        self.write(self._position, op.Reshape(op.Cast(after, to=FLOAT), [1, 1]))

        outputs = {"estimates": (estimates, ir.Shape([1, 1, "samples"]))}
        outputs |= {f"next_{state.name}": (value, state.shape) for state, value in self._next_states.items()}  # type: ignore[misc]
        if probability is not None:
            outputs["speech_probability"] = (probability, ir.Shape([1, 1, "hops"]))
        for name, (value, shape) in outputs.items():
            value.dtype = FLOAT
            value.shape = shape
            self.builder.add_output(value, name)

        model = ir.Model(self.builder.graph, ir_version=_IR_VERSION)
        common.RemoveUnusedNodesPass()(model)
        common.DeduplicateInitializersPass(size_limit=END)(model)
        common.ClearMetadataAndDocStringPass()(model)
        proto = ir.to_proto(model)
        del proto.graph.value_info[:]
        return proto
