"""Test signals for all that a model takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor, nn

from enhkit.export.verify import probe_signal
from enhkit.interfaces import Runnable
from enhkit.layers import State
from enhkit.traits import Traits

#: What a multichannel model is given, unless it takes only one number of channels.
CHANNELS = 3
#: A test signal lasts a third of a second, within these numbers of hops.
_MIN_HOPS = 48
_MAX_HOPS = 600
#: One item of a batch is made this many times as loud, so that statistics shared between items show.
LOUDER = 4


@dataclass(frozen=True)
class Signals:
    """`timed` holds the `mixture` and each aligned input, `(B, ..., N)`; `embeddings` holds each `once` input's."""

    timed: dict[str, Tensor]
    embeddings: dict[str, Tensor]

    @property
    def mixture(self) -> Tensor:
        return self.timed["mixture"]

    @property
    def size(self) -> int:
        return self.mixture.shape[-1]

    @property
    def keywords(self) -> dict[str, Tensor]:
        """The arguments of a model's `separate`."""
        return self.timed | self.embeddings

    def separate(self, model: Runnable, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        inputs = self.keywords
        return model.separate(inputs.pop("mixture"), lengths, state, **inputs)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Signals":
        """Change each timed signal."""
        return Signals({name: change(signal) for name, signal in self.timed.items()}, self.embeddings)

    def replace(self, name: str, value: Tensor) -> "Signals":
        if name in self.timed:
            return Signals(self.timed | {name: value}, self.embeddings)
        return Signals(self.timed, self.embeddings | {name: value})

    def span(self, start: int, stop: int) -> "Signals":
        """The samples from `start` to `stop`."""
        return self.map(lambda signal: signal[..., start:stop])

    def item(self, index: int) -> "Signals":
        """One item, as a batch of its own."""
        embeddings = {name: value[index : index + 1] for name, value in self.embeddings.items()}
        return Signals(self.map(lambda signal: signal[index : index + 1]).timed, embeddings)


def uneven_part(size: int) -> int:
    """A little over half of `size`, in a ratio that is unlikely to fall on a frame or a chunk."""
    return size * 5 // 9


def num_channels(traits: Traits) -> int:
    """How many channels the checks give a multichannel model."""
    return traits.channels or max(CHANNELS, traits.ref_channel + 1)


def window_of(model: Runnable) -> int:
    """The samples of a frame. A model without an encoder is taken to overlap its frames by half."""
    space = getattr(model, "space", None)
    return 2 * model.traits.hop if space is None else space.window


def default_size(model: Runnable) -> int:
    """The samples of a test signal: whole hops, of which more than half lie beyond the model's delay."""
    traits = model.traits
    hops = min(max(_MIN_HOPS, traits.rate // 3 // traits.hop), _MAX_HOPS)
    spare = max(window_of(model), 2 * traits.delay)
    spare_hops = math.ceil(spare / traits.hop)
    return (hops + spare_hops) * traits.hop


def make_waveform(model: Runnable, *shape: int, seed: int = 0) -> Tensor:
    """A test signal with the type and device of the model's weights."""
    tensors = chain(model.parameters(), model.buffers()) if isinstance(model, nn.Module) else ()
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
    return probe_signal(*shape, seed=seed).to(like)


def make_signals(model: Runnable, items: int = 1, size: int | None = None, seed: int = 0) -> Signals:
    """A batch of `items` with `size` samples. No two items, channels or inputs are alike, nor are two seeds."""
    traits = model.traits
    size = size or default_size(model)
    first_seed = seed * (1 + len(traits.inputs))
    channels = (num_channels(traits),) if traits.multichannel else ()
    timed = {"mixture": make_waveform(model, items, *channels, size, seed=first_seed)}
    embeddings = {}
    for own_seed, (name, kind) in enumerate(traits.inputs.items(), first_seed + 1):
        if kind == "aligned":
            timed[name] = make_waveform(model, items, size, seed=own_seed)
        else:
            embeddings[name] = model.embed(name, make_waveform(model, items, traits.rate, seed=own_seed))
    return Signals(timed, embeddings)
