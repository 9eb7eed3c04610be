"""Choosing one microphone of several."""

from torch import Tensor

from enhkit.errors import ConfigError


def pick_channel(signal: Tensor, channel: int) -> Tensor:
    """Take the reference channel of a signal.

    Args:
        signal: A signal with its channels on the last axis but one, `(..., channels, N)`.
        channel: The channel's index, counted from 0.

    Returns:
        That channel, `(..., N)`.

    Raises:
        ConfigError: The signal has no such channel.
    """
    if channel >= signal.shape[-2]:
        raise ConfigError(f"ref_channel is {channel}, counted from 0, and the audio has {signal.shape[-2]} channel(s)")
    return signal[..., channel, :]
