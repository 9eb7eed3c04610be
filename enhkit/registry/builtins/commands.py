"""Commands, in the order of `enhkit --help`."""

PARTS: dict[str, list[tuple[str, str, str]]] = {
    "command": [
        ("enhance", ".cli.enhance:enhance", "Remove noise and reverberation from speech"),
        ("separate", ".cli.separate:separate", "Split recordings into one file for each talker"),
        ("stream", ".cli.stream:stream", "Clean raw 16-bit audio live, from stdin to stdout"),
        ("dereverb", ".cli.dereverb:dereverb", "Remove reverberation by linear prediction (WPE), without a model"),
        ("train", ".cli.train:train", "Train a model, or resume its training"),
        ("mix", ".cli.mix:mix", "Mix speech, noise and rooms into a fixed data set"),
        ("score", ".cli.score:score", "Measure quality and intelligibility"),
        ("export", ".cli.export:export", "Write a model as one ONNX file"),
        ("list", ".cli.listing:list_parts", "Show the installed models, parts and commands"),
        ("info", ".cli.info:info", "Show a model's size, cost and latency"),
        ("new", ".cli.new:new", "Start a plugin for your own separator"),
        ("check", ".cli.check:check", "Test that a separator will train, stream and export"),
    ],
}
