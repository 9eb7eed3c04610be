"""Built-in encoders: waveform to frames."""

from enhkit.encoders.stft import StftEncoder

__all__ = ["StftEncoder"]
