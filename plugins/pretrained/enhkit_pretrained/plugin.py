"""The parts that this plugin adds to enhkit."""

import enhkit

_PARTS = [
    ("engine", "described", ".graphs.described:DescribedEngine", "Another project's streaming ONNX graphs"),
    ("engine", "deepfilternet", ".graphs.deepfilternet:DeepFilterEngine", "DeepFilterNet3's three graphs"),
    ("encoder", "rounded-conv", ".networks.sudormrf:RoundedConvEncoder", "SuDoRM-RF's learned filterbank"),
    ("separator", "asteroid-dccrn", ".networks.dccrn:AsteroidDccrn", "DCCRN, for Asteroid's weights"),
    ("separator", "asteroid-dprnn", ".networks.dprnn:AsteroidDprnn", "DPRNN, for Asteroid's weights"),
    ("separator", "asteroid-dptnet", ".networks.dptnet:AsteroidDptnet", "DPTNet, for Asteroid's weights"),
    ("separator", "asteroid-sudormrf", ".networks.sudormrf:AsteroidSudormrf", "SuDoRM-RF, for Asteroid's weights"),
    ("separator", "speechbrain-sepformer", ".networks.sepformer:SpeechbrainSepformer", "For SpeechBrain's weights"),
    ("command", "import-asteroid", ".checkpoints.commands:import_asteroid", "Convert a model that Asteroid saved"),
    ("command", "import-speechbrain", ".checkpoints.commands:import_speechbrain", "Convert SpeechBrain's SepFormer"),
    ("command", "import-onnx", ".graphs.command:import_onnx", "Make a model of another project's ONNX graph"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_pretrained{target}", summary) for kind, name, target, summary in _PARTS]
