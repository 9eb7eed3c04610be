"""The parts that this plugin adds to enhkit."""

import enhkit

_PARTS = [
    ("bundled", "deepxi", ":bundled/deepxi", "Removes noise by estimating the a priori SNR; causal, 32 ms"),
    ("command", "deepxi", ".command:deepxi", "Estimate the a priori SNR and apply a classical gain"),
    ("separator", "deepxi", ".resnet:ResNet", "DeepXi a priori SNR estimator: ResNet"),
    ("separator", "deepxi-resblstm", ".reslstm:ResBlstm", "DeepXi with residual BLSTMs, the original"),
    ("separator", "deepxi-reslstm", ".reslstm:ResLstm", "DeepXi with residual LSTMs"),
    ("separator", "deepxi-mhanet", ".mhanet:MhaNet", "DeepXi with causal Transformer blocks"),
    ("dataset", "deepxi", ".utterances:Utterances", "Whole utterances in noise at whole-number SNRs, as DeepXi mixes"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_deepxi{target}", summary) for kind, name, target, summary in _PARTS]
