"""Treating several channels as one signal."""

import torch
from torch import Tensor


def join_channels(waveforms: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Lay the channels of each source end to end, so that a criterion treats them as one signal.

    Args:
        waveforms: The sources, `(B, S, C, N)`.
        lengths: Each item's number of samples, `(B,)`, or `None`.

    Returns:
        The joined waveforms, `(B, S, C * N)`, with all padding at the end; and their lengths.
    """
    joined = waveforms.flatten(2)
    if lengths is None:
        return joined, None
    num_channels, size = waveforms.shape[2:]
    own_size = lengths.to(waveforms.device).clamp(min=1)[:, None, None]
    position = torch.arange(num_channels * size, device=waveforms.device)
    channel = (position // own_size).clamp(max=num_channels - 1)
    index = channel * size + position % own_size
    inside = position < num_channels * own_size
    return torch.where(inside, joined.take_along_dim(index, 2), 0), lengths * num_channels
