"""Any `Runnable` module, on torch. The registry imports this module only for a model that needs it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import cast

import numpy as np
import torch
from torch import Tensor

from enhkit.errors import ConfigError
from enhkit.inference.engine import Engine, Network
from enhkit.interfaces import Model, Runnable, is_runnable
from enhkit.layers import State, is_batch_first, join_states, split_state
from enhkit.traits import Traits

#: A causal module is tried on noise of about this length and level, cut into this many calls.
_TRIAL_SECONDS = 0.25
_TRIAL_LEVEL = 0.1
_TRIAL_CALLS = 6
_TRIAL_STREAMS = 3
#: How far the calls may differ from the whole: 60 dB in full precision on a CPU, and otherwise 30 dB.
_EXACT_TOLERANCE = 1e-3
_ROUGH_TOLERANCE = 3e-2


def check_device(name: str) -> torch.device:
    """The device of that name, or a `ConfigError` if this machine cannot use it."""
    try:
        return torch.zeros(1, device=name).device
    except Exception as error:  # Torch raises a different type for each kind of missing device.
        raise ConfigError(f"the device {name} cannot be used: {str(error).strip().splitlines()[0][:200]}") from error


class TorchEngine(Engine):
    """Runs `module` where and as it is. One that says it is causal, and does not stream, is run as if it were not."""

    module: Model

    def __init__(self, module: Model) -> None:
        self.module = module

    @cached_property
    def traits(self) -> Traits:  # type: ignore[override]
        """Found at the first use, since `enhkit.load` also opens models of other kinds for their `module`."""
        if not is_runnable(self.module):
            raise ConfigError(
                f"this is a {type(self.module).__name__} model, which neither enhances nor separates; "
                "run it with its own command (see `enhkit list`), or through `.module`"
            )
        traits = self.module.traits
        if not traits.causal or self._blocks_equal_whole():
            return traits
        self.why_not_live = "says that it is causal, but gives another result in blocks (`enhkit check` tells why)"
        return replace(traits, causal=False, delay=0, speech_probability=False)

    def start(self, **embeddings: np.ndarray) -> Network:
        return _ModuleRun(self, {name: self.to_tensor(embedding) for name, embedding in embeddings.items()})

    @torch.no_grad()
    def embed(self, name: str, waveform: np.ndarray) -> np.ndarray:
        return _to_array(self._runnable.embed(name, self.to_tensor(waveform[None])))

    def run_many(self, networks: Sequence[Network], signals: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        runs = cast(Sequence[_ModuleRun], networks)
        have_same_rows = len({len(own) for own in signals}) == 1
        can_share = len(runs) > 1 and have_same_rows and not self._is_training()
        if not can_share or (self.traits.causal and not self._has_batch_first_state):
            return super().run_many(networks, signals)
        sizes = [own.shape[1] for own in signals]
        batch = np.zeros((len(runs), len(signals[0]), max(sizes)), np.float32)
        for item, own in zip(batch, signals, strict=True):
            item[:, : own.shape[1]] = own
        padded = self.to_tensor(batch)
        lengths = torch.tensor(sizes, device=padded.device) if min(sizes) < max(sizes) else None
        embeddings = {name: torch.cat([run.embeddings[name] for run in runs]) for name in runs[0].embeddings}
        state = join_states([run.state for run in runs]) if self.traits.causal else None
        estimates, probabilities = self.separate(padded, lengths, state, embeddings)
        if state is not None:
            for run, own_state, probability in zip(runs, split_state(state, len(runs)), probabilities, strict=True):
                run.state = own_state
                run.speech_probability = probability
        return [own[..., :size] for own, size in zip(_to_array(estimates), sizes, strict=True)]

    @torch.no_grad()
    def separate(
        self, signals: Tensor, lengths: Tensor | None, state: State | None, embeddings: Mapping[str, Tensor]
    ) -> tuple[Tensor, list[float]]:
        """Networks' signals, `(B, rows, N)`, to `(B, S, C, N)`; and each one's latest speech probability, or 0."""
        traits = self._runnable.traits
        aligned = traits.named("aligned")
        channels = signals.shape[1] - len(aligned)
        mixture = signals[:, :channels] if traits.multichannel else signals[:, 0]
        inputs = {name: signals[:, row] for row, name in enumerate(aligned, channels)}
        if traits.speech_probability and state is not None:
            estimates, by_hop = self._runnable.separate_and_detect(mixture, state, **inputs, **embeddings)
            probabilities = by_hop[..., -1].amax(1).tolist()
        else:
            estimates = self._runnable.separate(mixture, lengths, state, **inputs, **embeddings)
            probabilities = [0.0] * len(signals)
        return estimates if traits.out_channels else estimates[:, :, None], probabilities

    def to_tensor(self, array: np.ndarray) -> Tensor:
        """A copy of `array` with the module's type and device."""
        tensor = torch.from_numpy(array.copy())
        for weight in chain(self.module.buffers(), self.module.parameters()):
            if weight.is_floating_point():
                return tensor.to(weight)
        return tensor

    @property
    def _runnable(self) -> Runnable:
        return cast(Runnable, self.module)

    def _is_training(self) -> bool:
        """In training mode no trial is run: dropout would spoil it, and it would change the batch statistics."""
        return self.module.training

    @torch.no_grad()
    def _trial_signals(self, batch: int) -> tuple[Tensor, dict[str, Tensor], int]:
        """Noise `(batch, rows, N)`, embeddings of noise, and the size of one of the `_TRIAL_CALLS` calls."""
        traits = self._runnable.traits
        wanted = _TRIAL_SECONDS * traits.rate + traits.delay
        size = traits.hop * min(int(wanted / _TRIAL_CALLS / traits.hop) + 1, traits.max_hops)
        channels = (traits.channels or max(2, traits.ref_channel + 1)) if traits.multichannel else 1
        generator = np.random.default_rng(0)

        def noise(*shape: int) -> Tensor:
            return self.to_tensor(_TRIAL_LEVEL * generator.standard_normal(shape, np.float32))

        embeddings = {name: self._runnable.embed(name, noise(batch, traits.rate)) for name in traits.named("once")}
        return noise(batch, channels + len(traits.named("aligned")), _TRIAL_CALLS * size), embeddings, size

    def _blocks_equal_whole(self) -> bool:
        """Whether calls with a state give what one call without does. They do not if a layer is denied the state."""
        if self._is_training():
            return True
        signals, embeddings, size = self._trial_signals(1)
        whole, _ = self.separate(signals, None, None, embeddings)
        state = State()
        blocks = []
        for block in signals.split(size, -1):
            blocks.append(self.separate(block, None, state, embeddings)[0])
            state = state.next()
        joined = torch.cat(blocks, -1)[..., self._runnable.traits.delay :].float()
        expected = whole[..., : joined.shape[-1]].float()
        exact = signals.is_cpu and signals.element_size() >= 4
        tolerance = _EXACT_TOLERANCE if exact else _ROUGH_TOLERANCE
        differs = (joined - expected).norm() > tolerance * expected.norm()
        return not differs

    @cached_property
    def _has_batch_first_state(self) -> bool:
        signals, embeddings, size = self._trial_signals(_TRIAL_STREAMS)

        def run(block: Mapping[str, Tensor], state: State) -> Tensor:
            return self.separate(block["audio"], None, state, {name: block[name] for name in embeddings})[0]

        return is_batch_first(run, [{"audio": block} | embeddings for block in signals.split(size, -1)])


class _ModuleRun:
    """The module, with one signal's state and embeddings."""

    def __init__(self, engine: TorchEngine, embeddings: dict[str, Tensor]) -> None:
        self._engine = engine
        self.embeddings = embeddings
        self.state = State()
        self.speech_probability = 0.0

    def __call__(self, signals: np.ndarray) -> np.ndarray:
        engine = self._engine
        state = self.state if engine.traits.causal else None
        estimates, probabilities = engine.separate(engine.to_tensor(signals[None]), None, state, self.embeddings)
        self.speech_probability = probabilities[0]
        self.state = self.state.next()
        return _to_array(estimates[0])


def _to_array(tensor: Tensor) -> np.ndarray:
    return tensor.to("cpu", torch.float32).numpy()
