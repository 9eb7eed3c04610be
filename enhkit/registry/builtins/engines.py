"""What runs a model."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "engine": [
        ("onnxruntime", ".inference.onnx_engine:OnnxEngine", "A graph from `enhkit export`, without torch"),
        ("torch", ".inference.torch_engine:TorchEngine", "The model's own module, on any device"),
    ],
}
