"""Statistics over time: running ones that stream, and a global one that leaves padding out."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers.fast import runs_on_cpu
from enhkit.layers.padding import masked_mean
from enhkit.layers.state import State

#: Keeps a running mean finite until a frame with some weight has arrived.
_MIN_TOTAL_WEIGHT = 1e-12


class RunningMean(nn.Module):
    """An exponential moving average of each feature. It is unbiased from the first frame, and it streams.

    Args:
        frames: The time constant, in frames.

    Examples:
        >>> import torch
        >>> RunningMean(1e9)(torch.tensor([[[1.0], [3.0], [8.0]]])).flatten()
        tensor([1., 2., 4.])
    """

    #: Frames are summed in blocks of this many, since a block costs the square of its length.
    BLOCK = 256

    def __init__(self, frames: float) -> None:
        super().__init__()
        if frames <= 0:
            raise ValueError("the time constant must be above 0")
        self.frames = frames

    def forward(self, x: Tensor, state: State | None = None, weights: Tensor | None = None) -> Tensor:
        """Compute the mean up to each frame.

        Args:
            x: Features, `(B, T, C)`.
            state: `None` for whole signals, or the stream's state.
            weights: How much each frame counts, `(B, T, 1)`. Give digital silence 0 to leave it out.

        Returns:
            The means, `(B, T, C)`.
        """
        x = x.to(torch.promote_types(x.dtype, torch.float32))
        if weights is None:
            weights = torch.ones_like(x[..., :1])
        else:
            x = x * weights
        sums = self.sums(torch.cat([x, weights], -1), state)
        return sums[..., :-1] / sums[..., -1:].clamp(min=_MIN_TOTAL_WEIGHT)

    def sums(self, terms: Tensor, state: State | None = None) -> Tensor:
        """Compute the sum up to each frame, with the same exponential decay.

        Args:
            terms: The values to add up, `(B, T, C)`.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The sums, `(B, T, C)`.
        """
        shape = (terms.shape[0], 1, terms.shape[2])
        state = None if state is None else state.scope()
        last = terms.new_zeros(shape) if state is None else state.read(shape, terms)
        blocks = [terms] if torch.compiler.is_exporting() else terms.split(self.BLOCK, 1)
        sums = []
        with torch.autocast(terms.device.type, enabled=False):
            for block in blocks:
                sums.append(self._decayed_sums(block, last))
                last = sums[-1][:, -1:]
        if state is not None:
            state.write(last)
        return torch.cat(sums, 1)

    def _decayed_sums(self, block: Tensor, last: Tensor) -> Tensor:
        """s[t] = decay * s[t - 1] + block[t] as one product, with s[-1] = last."""
        steps = torch.arange(block.shape[1] + 1, device=block.device, dtype=block.dtype)
        age = steps[1:, None] - steps
        is_past = age >= 0
        decay = torch.exp(age.abs() * (-1 / self.frames)) * is_past.to(block.dtype)
        return decay @ torch.cat([last, block], 1)


class _FeatureNorm(nn.Module):
    def __init__(self, size: int, eps: float = 1e-8) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(size))
        self.bias = nn.Parameter(torch.zeros(size))
        self.eps = eps


class RunningNorm(_FeatureNorm):
    """Conv-TasNet's cumulative layer norm, cLN: over all features and the past. It streams.

    Unlike the paper's, it slowly forgets, which keeps hours of streaming exact in single precision.

    Args:
        size: The width of the last axis, C. Each of these features has a learned gain and bias.
        frames: The time constant with which it forgets, in frames.
        eps: Added to the variance.
    """

    def __init__(self, size: int, frames: float = 4000.0, eps: float = 1e-8) -> None:
        super().__init__(size, eps)
        self.running = RunningMean(frames)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Normalise each frame by the mean and variance so far.

        Args:
            x: Features, `(B, T, ..., C)`.
            lengths: Not used, since padding comes after an item's own frames.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Features of the same shape.
        """
        flat = x.flatten(2).to(self.weight.dtype)
        frame_moments = torch.stack([flat.mean(-1), flat.square().mean(-1)], -1)
        moments = self.running(frame_moments, state)
        mean = moments[..., :1]
        mean_square = moments[..., 1:]
        centred = flat - mean
        variance = (mean_square - mean * mean).clamp(min=0)
        normed = centred * torch.rsqrt(variance + self.eps)
        return normed.reshape(x.shape) * self.weight + self.bias


class GlobalNorm(_FeatureNorm):
    """Conv-TasNet's global layer norm, gLN: over all features and each item's whole length. It cannot stream.

    Args:
        size (int): The width of the last axis, C. Each of these features has a learned gain and bias.
        eps (float): Added to the variance.
    """

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Normalise each item by its own mean and variance.

        Args:
            x: Features, `(B, T, ..., C)`.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: Not used. It is accepted so that both norms are called alike.

        Returns:
            Features of the same shape.
        """
        # Torch 2.13 crashes in this kernel's backward pass when the weights need a gradient and the input does not.
        fusable = x.requires_grad or not torch.is_grad_enabled()
        if lengths is None and fusable and runs_on_cpu(x):
            image = x.reshape(len(x), 1, -1, x.shape[-1]).permute(0, 3, 1, 2).to(self.weight.dtype)  # Channels last.
            return F.group_norm(image, 1, self.weight, self.bias, self.eps).permute(0, 2, 3, 1).reshape(x.shape)
        over = range(1, x.ndim)
        x = x - masked_mean(x, lengths, over, keepdim=True)
        variance = masked_mean(x * x, lengths, over, keepdim=True)
        return x * torch.rsqrt(variance + self.eps) * self.weight + self.bias


def layer_norm(size: int, causal: bool) -> GlobalNorm | RunningNorm:
    """Build the form of Conv-TasNet's layer norm that suits a network.

    Args:
        size: The width of the last axis.
        causal: Whether the network streams.

    Returns:
        A `RunningNorm` (cLN) if it does, and a `GlobalNorm` (gLN) if not.
    """
    return RunningNorm(size) if causal else GlobalNorm(size)
