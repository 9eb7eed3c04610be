"""Building blocks that several separators share. Sequences are `(B, T, C)`."""

from typing import Literal

from torch import Tensor, nn

from enhkit.dsp import magnitude
from enhkit.interfaces import FeatureSpace
from enhkit.layers import RNN, GlobalNorm, RunningNorm, State
from enhkit.separators.fast import Pointwise


def layer_norm(size: int, causal: bool) -> GlobalNorm | RunningNorm:
    """Conv-TasNet's norms over features and time: cLN when causal, gLN otherwise."""
    return RunningNorm(size) if causal else GlobalNorm(size)


def require_positive(**values: int) -> None:
    """Refuse a size or count that would build a network with a part missing."""
    for name, value in values.items():
        if value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")


def require_complex(space: FeatureSpace) -> None:
    if not space.complex:
        raise ValueError("this separator needs an encoder with complex frames, such as stft")


class Bottleneck(nn.Module):
    """The way into a mask network: frames, or a spectrum's log magnitudes, normalised and projected to `size`."""

    def __init__(self, space: FeatureSpace, size: int, causal: bool) -> None:
        super().__init__()
        self.norm = layer_norm(space.size, causal)
        self.linear = Pointwise(space.size, size)

    def forward(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        features = (magnitude(frames) + 1e-7).log() if frames.is_complex() else frames
        return self.linear(self.norm(features, lengths, state))


class ProjectedRnn(nn.Module):
    """An RNN, bidirectional unless causal, and a linear layer back to the input's size."""

    def __init__(self, size: int, hidden: int, causal: bool, cell: Literal["lstm", "gru"] = "lstm") -> None:
        super().__init__()
        self.rnn = RNN(size, hidden, cell=cell, bidirectional=not causal)
        self.linear = Pointwise(self.rnn.out_size, size)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return self.linear(self.rnn(x, lengths, state))
