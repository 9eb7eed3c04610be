"""Gaussian noise that is a function of a seed and a position, so that it needs no generator, streams and exports."""

import math
import random
from collections.abc import Sequence

import torch
from torch import Tensor

from enhkit.layers.state import State

_PRIME = 2**31 - 1  # The square of any remainder fits a 64-bit integer.
_ROUNDS = 3
_PERIOD = 2**23  # Frames. A stream counts them in float32, which holds every whole number up to twice this.


def seeded_noise(like: Tensor, seed: Sequence[int], state: State | None = None) -> Tensor:
    """Gaussian noise of unit variance that is the same for a whole signal, in a stream and in an ONNX graph.

    A value depends only on `seed` and on its position in the item, so all items of a batch get the same noise.

    Args:
        like: A real or complex tensor, `(B, ..., T, F)`.
        seed: Whole numbers that choose the noise.
        state: `None` for whole signals, or the stream's state, which counts the frames.

    Returns:
        Noise with the shape, type and device of `like`.
    """
    real = torch.view_as_real(like) if like.is_complex() else like.unsqueeze(-1)
    batch, *groups, count, size, parts = real.shape
    start = real.new_zeros(batch, 1)
    if state is not None:
        start = state.read(start.shape, real)
        state.write((start + count) % _PERIOD)
    positions = (start.long() + torch.arange(count, device=like.device)) % _PERIOD
    per_frame = math.prod(groups) * size * parts
    within_frame = torch.arange(per_frame, device=like.device).reshape(*groups, 1, size, parts)
    counters = positions.reshape(batch, *[1] * len(groups), -1, 1, 1) * per_frame + within_frame
    noise = (_gaussian(counters, seed) / math.sqrt(parts)).to(real.dtype)
    return torch.view_as_complex(noise) if like.is_complex() else noise[..., 0]


def _gaussian(counters: Tensor, seed: Sequence[int]) -> Tensor:
    """Scramble whole numbers by repeated squaring modulo a prime, and apply the Box-Muller transform."""
    keys = random.Random(str(tuple(seed)))

    def scramble(values: Tensor) -> Tensor:
        shifted = (values + keys.randrange(_PRIME)) % _PRIME
        return shifted * shifted % _PRIME

    for _ in range(_ROUNDS):
        counters = scramble(counters)
    uniform = (counters + 1).float() / (_PRIME + 1)
    radius = (-2 * uniform.log()).sqrt()
    angle = scramble(counters).float() * (2 * math.pi / _PRIME)
    return radius * angle.cos()
