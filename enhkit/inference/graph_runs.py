"""Calling an exported graph with the state of one signal, or of many streams at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from enhkit.inference.runtime import OnnxSession, onnxruntime
from enhkit.traits import Traits


@dataclass(frozen=True)
class JointState:
    """The state and speech probabilities after a call for `size` streams, with a row for each stream."""

    size: int
    state: dict[str, np.ndarray]
    probabilities: np.ndarray | None


class GraphRun:
    """A graph and one signal's state. Two sets of state tensors take turns as the input and the output.

    Args:
        session: The graph.
        hop_session: The same graph, or one with the same state, for calls of exactly one hop.
        traits: The graph's traits.
        embeddings: One for each `once` input.
    """

    def __init__(
        self, session: OnnxSession, hop_session: OnnxSession, traits: Traits, embeddings: Mapping[str, np.ndarray]
    ) -> None:
        self._session = session
        self._hop_session = hop_session
        self._traits = traits
        self.embeddings = dict(embeddings)
        #: For each source, in the latest hop: `(1, sources, 1)`.
        self.probabilities = np.zeros((1, traits.num_sources, 1), np.float32)
        state_inputs = session.get_inputs()[1 + len(traits.inputs) :]
        shapes = {value.name: [1 if size == "streams" else size for size in value.shape] for value in state_inputs}
        self._states = [{name: np.zeros(shape, np.float32) for name, shape in shapes.items()} for _ in range(2)]
        self._outputs = _output_names(traits, shapes)
        self._turn = 0
        #: After a shared call the state stays with the other streams', in this row, until it is needed alone.
        self.joint: JointState | None = None
        self.row = 0
        self._bindings: list[onnxruntime.IOBinding] = []

    @property
    def state(self) -> dict[str, np.ndarray]:
        """What the next call reads. Change its arrays in place."""
        state = self._states[self._turn]
        if self.joint is not None:
            for name, own in state.items():
                own[0] = self.joint.state[name][self.row]
            if self.joint.probabilities is not None:
                self.probabilities[0] = self.joint.probabilities[self.row]
            self.joint = None
        return state

    @property
    def speech_probability(self) -> float:
        if self.joint is not None and self.joint.probabilities is not None:
            return float(self.joint.probabilities[self.row].max())
        return float(self.probabilities.max())

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        traits = self._traits
        turn = self._turn
        before = self.state
        self._turn = 1 - turn
        if traits.causal and signals.shape[1] == traits.hop:
            if not self._bindings:
                self._bind(signals.shape)
            self._signals[:] = signals
            self._hop_session.run_with_iobinding(self._bindings[turn])
            return self._estimates.copy()
        inputs = _name_rows(traits, signals[None]) | self.embeddings | before
        estimates, *values = self._session.run(self._outputs, inputs)
        if traits.speech_probability:
            self.probabilities[...] = values.pop()[..., -1:]
        for state, value in zip(self.state.values(), values, strict=True):
            state[...] = value
        return estimates[0] if traits.out_channels else estimates.swapaxes(0, 1)

    def _bind(self, shape: tuple[int, ...]) -> None:
        """Fix where a single hop is read and written, which takes a tenth off the time of the live case."""
        traits = self._traits
        self._signals = np.zeros(shape, np.float32)
        self._estimates = np.zeros((traits.num_sources, traits.out_channels or 1, traits.hop), np.float32)
        results = {"estimates": self._estimates[None] if traits.out_channels else self._estimates.swapaxes(0, 1)}
        if traits.speech_probability:
            results["speech_probability"] = self.probabilities
        for before, after in (self._states, self._states[::-1]):
            binding = self._hop_session.io_binding()
            inputs = _name_rows(traits, self._signals[None]) | self.embeddings | before
            outputs = results | {f"next_{name}": state for name, state in after.items()}
            for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
                for name, array in arrays.items():
                    bind(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
            self._bindings.append(binding)


def run_streams(session: OnnxSession, traits: Traits, runs: Sequence[GraphRun], signals: np.ndarray) -> np.ndarray:
    """Advance `runs` together, a hop at a time, on a graph for many streams: `(B, rows, n)` to `(B, S, C, n)`."""
    embeddings = {name: np.concatenate([run.embeddings[name] for run in runs]) for name in runs[0].embeddings}
    state = _join_states(runs)
    hops = []
    for start in range(0, signals.shape[-1], traits.hop):
        inputs = _name_rows(traits, signals[..., start : start + traits.hop])
        estimates, *values = session.run(_output_names(traits, state), inputs | embeddings | state)
        state = dict(zip(state, values, strict=False))  # Any speech probability comes after the state.
        hops.append(estimates if traits.out_channels else estimates[:, :, None])
    joint = JointState(len(runs), state, values[-1] if traits.speech_probability else None)
    for row, run in enumerate(runs):
        run.joint = joint
        run.row = row
    return np.concatenate(hops, -1)


def _join_states(runs: Sequence[GraphRun]) -> dict[str, np.ndarray]:
    """The state of all `runs`. If their last call was with each other and in this order, nothing is copied."""
    joint = runs[0].joint
    if joint and joint.size == len(runs) and all(run.joint is joint and run.row == row for row, run in enumerate(runs)):
        return joint.state
    own_states = [run.state for run in runs]
    return {name: np.concatenate([own[name] for own in own_states]) for name in own_states[0]}


def _output_names(traits: Traits, states: Iterable[str]) -> list[str]:
    """The outputs that a stream needs. A graph may have a separator's extras too."""
    probability = ["speech_probability"] if traits.speech_probability else []
    return ["estimates", *(f"next_{name}" for name in states), *probability]


def _name_rows(traits: Traits, signals: np.ndarray) -> dict[str, np.ndarray]:
    """Networks' signals, `(B, rows, n)`, as the graph's `audio` and aligned inputs. They are views."""
    aligned = traits.named("aligned")
    channels = signals.shape[1] - len(aligned)
    audio = signals[:, :channels] if traits.multichannel else signals[:, 0]
    return {"audio": audio} | {name: signals[:, row] for row, name in enumerate(aligned, channels)}
