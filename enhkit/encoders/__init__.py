"""Built-in encoders: waveform to frames."""
