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
    from_input, from_hidden = inputs[0].chunk(3), recurrence[0].chunk(3)
    input_bias, hidden_bias = bias[0].reshape(2, 3, -1)
    both = torch.cat([x, hidden], 1)
    update, reset = (
        F.linear(
            both, torch.cat([from_input[gate], from_hidden[gate]], 1), input_bias[gate] + hidden_bias[gate]
        ).sigmoid()
        for gate in range(2)
    )
    new = torch.tanh(
        F.linear(x, from_input[2], input_bias[2]) + reset * F.linear(hidden, from_hidden[2], hidden_bias[2])
    )
    return new + update * (hidden - new)


class OnnxRnn(nn.Module):
    """Stands in for an `nn.LSTM` or `nn.GRU` while a model is traced."""

    def __init__(self, rnn: nn.RNNBase) -> None:
        super().__init__()
        self.mode, self.batch_first, self.bidirectional = rnn.mode, rnn.batch_first, rnn.bidirectional
        self.input_size, self.hidden_size, self.num_layers = rnn.input_size, rnn.hidden_size, rnn.num_layers
        self.layers = nn.ModuleList(_Layer(rnn, index) for index in range(rnn.num_layers))

    def flatten_parameters(self) -> None:
        """Many networks call this for cuDNN's sake."""

    def forward(
        self, x: Tensor, start: Tensor | tuple[Tensor, ...] | None = None
    ) -> tuple[Tensor, Tensor | tuple[Tensor, ...]]:
        directions, num_memories = 1 + self.bidirectional, 2 if self.mode == "LSTM" else 1
        attributes: dict[str, Any] = {"hidden_size": self.hidden_size}
        attributes["direction"] = "bidirectional" if self.bidirectional else "forward"
        if self.mode == "GRU":
            attributes["linear_before_reset"] = 1
        starts = () if start is None else (start,) if isinstance(start, Tensor) else start
        x = x.transpose(0, 1) if self.batch_first else x
        steps, batch = x.shape[:2]
        ends = []
        is_step_of_many = isinstance(batch, torch.SymInt) and isinstance(steps, int) and steps == 1
        for index, layer in enumerate(self.layers):
            own = [part[index * directions : (index + 1) * directions] for part in starts]
            if is_step_of_many and own and self.mode == "GRU" and not self.bidirectional:
                x = _gru_step(x[0], own[0][0], *layer.buffers())[None]
                ends.append([x])
                continue
            x, *end = torch.onnx.ops.symbolic_multi_out(
                self.mode,
                [x, *layer.buffers(), *([None, *own] if own else [])],
                attributes,
                dtypes=[x.dtype] * (1 + num_memories),
                shapes=[(steps, directions, batch, self.hidden_size)]
                + [(directions, batch, self.hidden_size)] * num_memories,
            )
            x = x.transpose(1, 2).flatten(2) if self.bidirectional else x.squeeze(1)
            ends.append(end)
        last = tuple(torch.cat(parts) for parts in zip(*ends, strict=True))
        return x.transpose(0, 1) if self.batch_first else x, last if self.mode == "LSTM" else last[0]


def replace_rnns(module: nn.Module) -> None:
    """Swap every LSTM and GRU inside `module` for its `OnnxRnn`."""
    for name, child in module.named_children():
        if isinstance(child, nn.LSTM | nn.GRU) and type(child).__module__ == nn.LSTM.__module__ and not child.proj_size:
            setattr(module, name, OnnxRnn(child))
        else:
            replace_rnns(child)
