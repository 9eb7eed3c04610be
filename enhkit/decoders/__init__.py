"""Built-in decoders: frames to waveform."""
