"""Recurrent layers."""

from collections.abc import Callable
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State


class RNN(nn.Module):
    """An LSTM or GRU that knows lengths and state. It streams unless it is bidirectional.

    Args:
        in_size: The features of the input.
        hidden: The units in each direction.
        layers: How many layers are stacked.
        cell: `lstm` or `gru`.
        bidirectional: Also run backwards, which doubles `out_size`.
        dropout: The probability of dropout between layers.

    Attributes:
        out_size: The features of the output.

    Examples:
        >>> rnn = RNN(in_size=8, hidden=16, bidirectional=True)
        >>> rnn(torch.zeros(2, 5, 8)).shape
        torch.Size([2, 5, 32])
    """

    def __init__(
        self,
        in_size: int,
        hidden: int,
        layers: int = 1,
        cell: Literal["lstm", "gru"] = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dropout = dropout if layers > 1 else 0.0
        kind = {"lstm": nn.LSTM, "gru": nn.GRU}[cell]
        self.rnn = kind(in_size, hidden, layers, batch_first=True, dropout=self.dropout, bidirectional=bidirectional)
        self.out_size = hidden * (2 if bidirectional else 1)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout on or off.

        Torch's layer itself stays in training mode: cuDNN gives no gradients otherwise, and a frozen model must still
        pass them to what feeds it.

        Args:
            mode: True for training, False for evaluation.

        Returns:
            This module.
        """
        super().train(mode)
        self.rnn.training = True
        self.rnn.dropout = self.dropout if mode else 0.0
        return self

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Run the layers over time.

        Args:
            x: `(B, T, in_size)`.
            lengths: Each item's steps, `(B,)`, or `None` if nothing is padded.
            state: `None` for a whole signal, or the state of a stream.

        Returns:
            `(B, T, out_size)`.
        """
        if x.is_cpu and torch.is_autocast_enabled("cpu") and self.rnn.mode == "LSTM" and not _has_half_lstm():
            with torch.autocast("cpu", enabled=False):
                return self.forward(x.float(), lengths, state)
        if self.rnn.bidirectional and lengths is not None:
            if x.is_cpu:
                return self._each_way_apart(x, lengths.cpu())
            packed = pack_padded_sequence(x, lengths.cpu().clamp(min=1), batch_first=True, enforce_sorted=False)
            return pad_packed_sequence(self.rnn(packed)[0], batch_first=True, total_length=x.shape[1])[0]
        if state is None or self.rnn.bidirectional:
            return self.rnn(x)[0]
        state = state.scope()
        if self.rnn.mode == "LSTM":
            output, last = self.rnn(x, (self._read(state, x), self._read(state, x)))
        else:
            output, *last = self.rnn(x, self._read(state, x))
        for memory in last:
            state.write(memory.transpose(0, 1).flatten(1))
        return output

    def _each_way_apart(self, x: Tensor, lengths: Tensor) -> Tensor:
        """What packing gives. On a CPU, the time of a packed sequence's gradient grows with its length squared."""
        steps = torch.arange(x.shape[1])
        mirrored = lengths[:, None] - 1 - steps
        backwards = torch.arange(len(x))[:, None], torch.where(mirrored >= 0, mirrored, steps)
        weights = self.rnn.all_weights
        x = zero_padding(x, lengths)
        for layer in range(self.rnn.num_layers):
            if layer:
                x = F.dropout(x, self.rnn.dropout)
            forward = self._one_way(x, weights[2 * layer])
            backward = self._one_way(x[backwards], weights[2 * layer + 1])[backwards]
            x = torch.cat([forward, backward], -1)
        return zero_padding(x, lengths)

    def _one_way(self, x: Tensor, weights: list[nn.Parameter]) -> Tensor:
        """One direction of one layer, from a zero state."""
        zeros = x.new_zeros(1, len(x), self.rnn.hidden_size)
        run: Callable[..., tuple[Tensor, ...]] = getattr(torch, self.rnn.mode.lower())
        memory = (zeros, zeros) if self.rnn.mode == "LSTM" else zeros
        layout = {"has_biases": True, "num_layers": 1, "bidirectional": False, "batch_first": True}
        return run(x, memory, weights, dropout=0.0, train=True, **layout)[0]

    def _read(self, state: State, x: Tensor) -> Tensor:
        """A hidden or cell state. It is kept as `(B, layers * hidden)`, and torch takes `(layers, B, hidden)`."""
        layers = self.rnn.num_layers
        memory = state.read((x.shape[0], layers * self.rnn.hidden_size), x)
        return memory.unflatten(1, (layers, -1)).transpose(0, 1).contiguous()


def _has_half_lstm() -> bool:
    """Whether this CPU can run an LSTM in autocast's type. On one that cannot, such as with AVX2 alone, torch fails."""
    if not torch.backends.mkldnn.is_available():
        return False
    if torch.get_autocast_dtype("cpu") == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.ops.mkldnn._is_mkldnn_fp16_supported()
