"""The parts that this plugin adds to enhkit."""

import enhkit

_PARTS = [
    ("bundled", "two-talker", ":bundled/two-talker", "Separates two people talking at once"),
    ("bundled", "one-talker", ":bundled/one-talker", "Extracts one person, given a sample of their voice"),
    ("bundled", "voices", ":bundled/voices", "A voice embedding: tells people apart"),
    ("command", "extract", ".cli:extract", "Keep one person's voice, given a sample of it"),
    ("engine", "talkers", ".engines:Talkers", "Keeps each person on one output of a separator, by their voice"),
    ("engine", "extraction", ".engines:Extraction", "Picks one person from a separator's outputs, by their voice"),
    ("separator", "pitch-grid", ".pitch_grid:PitchGrid", "Splits two talkers by pitch, and follows them by voice"),
    ("separator", "grid-mask", ".grid_mask:GridMask", "TF-GridNet's blocks as a light mask network"),
    ("criterion", "frame_pit", ".frame_pit:FramePit", "Error of two sources, with each frame in its better order"),
    ("model", "voice-net", ".voice_net:VoiceNet", "Tells voices apart, and hears when two sound at once"),
    ("task", "speaker_labels", ".speaker_labels:SpeakerLabels", "Teaches voice-net whose voice it hears"),
    ("dataset", "speakers", ".speakers:Speakers", "Short scenes of labelled speakers at one microphone"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_talkers{target}", summary) for kind, name, target, summary in _PARTS]
