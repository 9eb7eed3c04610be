"""The parts that this plugin adds to enhkit."""

import enhkit

_PARTS = [
    ("bundled", "two-talker", ":bundled/two-talker", "Separates two people talking at once"),
    ("separator", "pitch-grid", ".pitch_grid:PitchGrid", "Splits two talkers by pitch, and follows them by voice"),
    ("separator", "grid-mask", ".grid_mask:GridMask", "TF-GridNet's blocks as a light mask network"),
    ("criterion", "frame_pit", ".frame_pit:FramePit", "Error of two sources, with each frame in its better order"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_talkers{target}", summary) for kind, name, target, summary in _PARTS]
