"""The parts that this plugin adds to enhkit."""

import enhkit

_PARTS = [
    ("engine", "described", ".graphs.described:DescribedEngine", "Another project's streaming ONNX graphs"),
    ("engine", "deepfilternet", ".graphs.deepfilternet:DeepFilterEngine", "DeepFilterNet3's three graphs"),
    ("command", "import-onnx", ".graphs.command:import_onnx", "Make a model of another project's ONNX graph"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_pretrained{target}", summary) for kind, name, target, summary in _PARTS]
