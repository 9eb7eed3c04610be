"""Choosing one microphone of several."""

from torch import Tensor

from enhkit.errors import ConfigError


def pick_channel(signal: Tensor, channel: int) -> Tensor:
    """The reference channel, counted from 0: `(..., C, N)` to `(..., N)`."""
    if channel >= signal.shape[-2]:
        raise ConfigError(f"ref_channel is {channel}, counted from 0, and the audio has {signal.shape[-2]} channel(s)")
    return signal[..., channel, :]
