"""LSTMs and GRUs as single ONNX operators. Traced as they are, they unroll, which fixes the length."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Where ONNX's gates lie among torch's.
_GATE_ORDER = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}


class _Layer(nn.Module):
    """One layer's weights in ONNX's layout, as buffers in the order of the operator's inputs."""

    def __init__(self, rnn: nn.RNNBase, index: int) -> None:
        super().__init__()
        order = _GATE_ORDER[rnn.mode]
        directions = ["", "_reverse"] if rnn.bidirectional else [""]

        def gather(name: str) -> Tensor:
            absent = torch.zeros(len(order) * rnn.hidden_size)
            weights = torch.stack([getattr(rnn, f"{name}_l{index}{end}", absent).detach() for end in directions])
            return weights.unflatten(1, (len(order), -1))[:, order].flatten(1, 2)

        self.register_buffer("inputs", gather("weight_ih"))
        self.register_buffer("recurrence", gather("weight_hh"))
        self.register_buffer("bias", torch.cat([gather("bias_ih"), gather("bias_hh")], 1))


def _gru_step(x: Tensor, hidden: Tensor, inputs: Tensor, recurrence: Tensor, bias: Tensor) -> Tensor:
    """One step of ONNX's GRU for `(B, size)`. For a large B, onnxruntime runs this faster than its own operator."""
    from_input = inputs[0].chunk(3)
    from_hidden = recurrence[0].chunk(3)
    input_bias, hidden_bias = bias[0].reshape(2, 3, -1)
    both = torch.cat([x, hidden], 1)

    def gate(index: int) -> Tensor:
        weight = torch.cat([from_input[index], from_hidden[index]], 1)
        return F.linear(both, weight, input_bias[index] + hidden_bias[index]).sigmoid()

    update = gate(0)
    reset = gate(1)
    new_from_input = F.linear(x, from_input[2], input_bias[2])
    new_from_hidden = F.linear(hidden, from_hidden[2], hidden_bias[2])
    new = torch.tanh(new_from_input + reset * new_from_hidden)
    return new + update * (hidden - new)


class OnnxRnn(nn.Module):
    """Stands in for an `nn.LSTM` or `nn.GRU` while a model is traced."""

    def __init__(self, rnn: nn.RNNBase) -> None:
        super().__init__()
        self.mode = rnn.mode
        self.batch_first = rnn.batch_first
        self.bidirectional = rnn.bidirectional
        self.input_size = rnn.input_size
        self.hidden_size = rnn.hidden_size
        self.num_layers = rnn.num_layers
        self.layers = nn.ModuleList(_Layer(rnn, index) for index in range(rnn.num_layers))

    def flatten_parameters(self) -> None:
        """Many networks call this for cuDNN's sake."""

    def forward(
        self, x: Tensor, start: Tensor | tuple[Tensor, ...] | None = None
    ) -> tuple[Tensor, Tensor | tuple[Tensor, ...]]:
        """As torch's own: the output, and the last hidden state, for an LSTM with the cell state."""
        directions = 2 if self.bidirectional else 1
        memories = (start,) if isinstance(start, Tensor) else start or ()
        if self.batch_first:
            x = x.transpose(0, 1)
        ends = []
        for index, layer in enumerate(self.layers):
            rows = slice(index * directions, (index + 1) * directions)
            x, end = self._run_layer(layer, x, [memory[rows] for memory in memories])
            ends.append(end)
        if self.batch_first:
            x = x.transpose(0, 1)
        last = tuple(torch.cat(parts) for parts in zip(*ends, strict=True))
        return x, (last if self.mode == "LSTM" else last[0])

    def _run_layer(self, layer: nn.Module, x: Tensor, memories: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """One layer on `(T, B, size)`. `memories` are its hidden and any cell state, or none for zeros."""
        steps, batch = x.shape[:2]
        is_step_of_many = isinstance(batch, torch.SymInt) and isinstance(steps, int) and steps == 1
        if is_step_of_many and memories and self.mode == "GRU" and not self.bidirectional:
            x = _gru_step(x[0], memories[0][0], *layer.buffers())[None]
            return x, [x]

        attributes: dict[str, Any] = {"hidden_size": self.hidden_size}
        attributes["direction"] = "bidirectional" if self.bidirectional else "forward"
        if self.mode == "GRU":
            attributes["linear_before_reset"] = 1
        inputs: list[Tensor | None] = [x, *layer.buffers()]
        if memories:
            inputs += [None, *memories]  # The input that is left out is the sequences' lengths.
        memory_shape = (2 if self.bidirectional else 1, batch, self.hidden_size)
        num_memories = 2 if self.mode == "LSTM" else 1
        shapes = [(steps, *memory_shape)] + [memory_shape] * num_memories
        x, *end = torch.onnx.ops.symbolic_multi_out(
            self.mode, inputs, attributes, dtypes=[x.dtype] * len(shapes), shapes=shapes
        )
        x = x.transpose(1, 2).flatten(2) if self.bidirectional else x.squeeze(1)
        return x, end


def replace_rnns(module: nn.Module) -> None:
    """Swap every LSTM and GRU inside `module` for its `OnnxRnn`."""
    for name, child in module.named_children():
        is_torchs_own = type(child).__module__ == nn.LSTM.__module__  # A subclass may have a `forward` of its own.
        if isinstance(child, nn.LSTM | nn.GRU) and is_torchs_own and not child.proj_size:
            setattr(module, name, OnnxRnn(child))
        else:
            replace_rnns(child)
