"""Built-in encoders: waveform to frames."""

from enhkit.installation import saying_what_to_install

with saying_what_to_install():
    from enhkit.encoders.stft import StftEncoder

__all__ = ["StftEncoder"]
