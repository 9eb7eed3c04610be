"""Statistics over time: running ones that stream, and a global one that knows lengths."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.padding import masked_mean
from enhkit.layers.state import State


class RunningMean(nn.Module):
    """The mean of each feature of `(B, T, C)` so far, forgetting with a time constant of `frames`.

    `weights`, `(B, T, 1)`, says how much each frame counts: give 0 for digital silence to pass over it.
    """

    BLOCK = 256

    def __init__(self, frames: float) -> None:
        super().__init__()
        if frames <= 0:
            raise ValueError("the time constant must be above 0")
        self.frames = frames

    def forward(self, x: Tensor, state: State | None = None, weights: Tensor | None = None) -> Tensor:
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        terms = torch.cat([x, torch.ones_like(x[..., :1])] if weights is None else [x * weights, weights], -1)
        sums = self.sums(terms, state)
        return sums[..., :-1] / sums[..., -1:].clamp(min=1e-12)

    def sums(self, terms: Tensor, state: State | None = None) -> Tensor:
        """The sum of each feature of `(B, T, C)` so far, with the same forgetting."""
        shape = (terms.shape[0], 1, terms.shape[2])
        state = None if state is None else state.scope()
        last = terms.new_zeros(shape) if state is None else state.read(shape, terms)
        blocks = []
        with torch.autocast(terms.device.type, enabled=False):
            for block in [terms] if torch.compiler.is_exporting() else terms.split(self.BLOCK, 1):
                blocks.append(self._decayed_sums(block, last))
                last = blocks[-1][:, -1:]
        if state is not None:
            state.write(last)
        return torch.cat(blocks, 1)

    def _decayed_sums(self, block: Tensor, last: Tensor) -> Tensor:
        """s[t] = decay * s[t - 1] + block[t] as one product, with s[-1] = last."""
        steps = torch.arange(block.shape[1] + 1, device=block.device, dtype=block.dtype)
        age = steps[1:, None] - steps
        decay = torch.exp(age.abs() * (-1 / self.frames)) * (age >= 0)
        return decay @ torch.cat([last, block], 1)


class _FeatureNorm(nn.Module):
    def __init__(self, size: int, eps: float = 1e-8) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(size))
        self.bias = nn.Parameter(torch.zeros(size))
        self.eps = eps


class RunningNorm(_FeatureNorm):
    """Causal layer norm of `(B, T, ..., C)` over all features and the past: Conv-TasNet's cLN.

    It forgets with a time constant of `frames`, which keeps hours of streaming exact in single precision.
    """

    def __init__(self, size: int, frames: float = 4000.0, eps: float = 1e-8) -> None:
        super().__init__(size, eps)
        self.running = RunningMean(frames)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        flat = x.flatten(2).to(self.weight.dtype)
        moments = self.running(torch.stack([flat.mean(-1), flat.square().mean(-1)], -1), state)
        mean = moments[..., :1]
        square = moments[..., 1:]
        normed = (flat - mean) * torch.rsqrt((square - mean * mean).clamp(min=0) + self.eps)
        return normed.reshape(x.shape) * self.weight + self.bias


class GlobalNorm(_FeatureNorm):
    """Layer norm of `(B, T, ..., C)` over all features and each item's whole length: gLN. It is not causal."""

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        # Torch 2.13 crashes in this kernel's backward pass when the weights need a gradient and the input does not.
        fusable = x.requires_grad or not torch.is_grad_enabled()
        if lengths is None and fusable and x.device.type == "cpu" and not torch.compiler.is_compiling():
            image = x.reshape(len(x), 1, -1, x.shape[-1]).permute(0, 3, 1, 2).to(self.weight.dtype)  # Channels last.
            return F.group_norm(image, 1, self.weight, self.bias, self.eps).permute(0, 2, 3, 1).reshape(x.shape)
        over = range(1, x.ndim)
        x = x - masked_mean(x, lengths, over, keepdim=True)
        return x * torch.rsqrt(masked_mean(x * x, lengths, over, keepdim=True) + self.eps) * self.weight + self.bias


def layer_norm(size: int, causal: bool) -> GlobalNorm | RunningNorm:
    """Conv-TasNet's norm over `size` features and time: cLN when `causal`, gLN otherwise."""
    return RunningNorm(size) if causal else GlobalNorm(size)
