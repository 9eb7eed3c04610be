"""Small combinations of layers that several networks share. Sequences are `(B, T, C)`."""

from typing import Literal

from torch import Tensor, nn

from enhkit.dsp.spectra import magnitude
from enhkit.layers.fast import Pointwise
from enhkit.layers.norms import layer_norm
from enhkit.layers.rnn import RNN
from enhkit.layers.state import State

_MAGNITUDE_FLOOR = 1e-7


class Bottleneck(nn.Module):
    """The first layer of a mask network: a layer norm and a linear projection of the frames.

    Complex frames are first turned into log magnitudes.

    Args:
        in_size: The size of a frame, `space.size`.
        size: The width of the result.
        causal: Normalise over the past alone, so that it streams.
    """

    def __init__(self, in_size: int, size: int, causal: bool) -> None:
        super().__init__()
        self.norm = layer_norm(in_size, causal)
        self.linear = Pointwise(in_size, size)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Normalise and project the frames.

        Args:
            frames: Real or complex frames, `(B, T, in_size)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Real features, `(B, T, size)`.
        """
        features = (magnitude(frames) + _MAGNITUDE_FLOOR).log() if frames.is_complex() else frames
        return self.linear(self.norm(features, lengths, state))


class ProjectedRnn(nn.Module):
    """One recurrent layer, and a linear layer back to the width of its input.

    Args:
        size: The width of the input and the output.
        hidden: The width of the RNN, in each direction.
        causal: Run forwards only, so that it streams. Otherwise it is bidirectional.
        cell: The kind of RNN.
    """

    def __init__(self, size: int, hidden: int, causal: bool, cell: Literal["lstm", "gru"] = "lstm") -> None:
        super().__init__()
        self.rnn = RNN(size, hidden, cell=cell, bidirectional=not causal)
        self.linear = Pointwise(self.rnn.out_size, size)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Run the RNN and the projection.

        Args:
            x: Features, `(B, T, size)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Features of the same shape.
        """
        return self.linear(self.rnn(x, lengths, state))
