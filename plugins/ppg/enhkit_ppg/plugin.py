"""What the plugin registers."""

import enhkit

_PARTS = [
    ("bundled", "ppg", ":bundled/ppg", "Posteriors of 40 English phones, every 10 ms"),
    ("model", "ppg", ".model:PpgModel", "Frame classifier that gives phonetic posteriorgrams"),
    ("encoder", "mfcc", ".mfcc:MfccEncoder", "Mel cepstra or log-mel bands, with deltas"),
    ("dataset", "phones", ".datasets:Phones", "Speech with phone alignments"),
    ("dataset", "phones-mixing", ".datasets:PhonesMixing", "Aligned speech with noise, rooms and speed changes"),
    ("command", "ppg", ".extract_command:ppg", "Write phone posteriors, MFCCs and phone segments"),
    ("command", "ppg-check", ".check_command:ppg_check", "Check a corpus's phone labels against its audio"),
]


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    return [enhkit.Record(kind, name, f"enhkit_ppg{target}", summary) for kind, name, target, summary in _PARTS]
