"""Streaming ONNX graphs of other projects. Nothing here imports torch."""
