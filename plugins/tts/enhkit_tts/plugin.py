"""What the plugin registers."""

import enhkit

_PARTS = [
    ("model", "tacotron", "tacotron:Tacotron", "Text to speech"),
    ("model", "voice", "voice:Voice", "Phone posteriors to speech in one voice"),
    ("encoder", "mel", "spectra:MelEncoder", "Mel bands in scaled dB"),
    ("decoder", "postnet", "postnet:PostNet", "Tacotron's post-net and a vocoder, for mel frames"),
    ("decoder", "griffin-lim", "griffin_lim:GriffinLim", "The post-net's default vocoder"),
    ("decoder", "source-filter", "source_filter:SourceFilter", "A vocoder of pulses and noise, with predicted pitch"),
    ("dataset", "ljspeech", "ljspeech:LjSpeech", "Text and speech: metadata.csv and wavs/"),
    ("dataset", "posteriors", "posteriors:Posteriors", "One voice's recordings with their disturbed PPGs"),
    ("command", "tts", "commands:tts", "Speak a text"),
    ("command", "resynth", "commands:resynth", "Say a recording again in the bundled voice"),
]
_BUNDLED = {"tts": "Speaks English text", "resynth": "Denoiser, PPG and voice: speech in, one voice out"}


@enhkit.hookimpl
def enhkit_records() -> list[enhkit.Record]:
    parts = [enhkit.Record(kind, name, f"enhkit_tts.{target}", summary) for kind, name, target, summary in _PARTS]
    models = [enhkit.Record("bundled", name, f"enhkit_tts:bundled/{name}", text) for name, text in _BUNDLED.items()]
    return parts + models
