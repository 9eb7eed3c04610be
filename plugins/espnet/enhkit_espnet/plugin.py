"""The parts that this plugin adds to enhkit."""

import enhkit

_PARTS = [
    ("separator", "espnet", ".separator:EspnetSeparator", "Any of ESPnet's separators, by `type`; needs ESPnet"),
    ("encoder", "same", ".same:SameEncoder", "The waveform itself, for separators with their own transform"),
    ("decoder", "same", ".same:SameDecoder", "The inverse of the same encoder"),
    ("criterion", "mr_l1_tfd", ".criteria:MultiResolutionL1", "ESPnet's L1 of the waveform and its magnitude spectra"),
    ("command", "import-espnet", ".command:import_espnet", "Convert an ESPnet experiment or training config"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_espnet{target}", summary) for kind, name, target, summary in _PARTS]
