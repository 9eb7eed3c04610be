import numpy as np
import pytest
import torch

import enhkit
from enhkit import Batch, ConfigError
from enhkit.audio import Interval
from enhkit_tts.durations import read_phones, symbol_durations
from enhkit_tts.ljspeech import LjSpeech
from enhkit_tts.posteriors import Posteriors
from enhkit_tts.text import Alphabet

SAVED = {
    "windows": '\ufeffa1|Hello there, world.\r\n\r\na2 | She said "no; never".\r\na3|Café number 3?',
    "normalised": 'a1|x|Hello there, world.\na2|x|"She said no; never.\na3|Café number 3?|\n',
    "commas": 'file,text\na1,"Hello there, world."\na2,"She said ""no; never""."\na3,Café number 3?\n,\n',
    "semicolons": 'sep=;\nMy voice;\nID;Text\na1;Hello there, world.\na2;"She said no;\nnever."\na3;Café number 3?\n',
    "tabs and paths": "wavs/a1.wav\tHello there, world.\nwavs\\a2.wav\tShe said no; never.\na3.wav\tCafé number 3?\n",
    "more columns": 'id,text,who,notes\na1,"Hello there, world.",k,\na2,She said no; never.,k,x\na3,Cafe number 3?,k,',
    "three columns": 'a1,"x, y","Hello there, world."\na2,x,She said no; never.\na3,x,Café number 3?\n',
    "bars taken for text": 'a1|Hello there, world.\n"a2|She said ""no; never"".",\na3|Café number 3?,\n',
}


@pytest.mark.parametrize("saved", SAVED)
def test_metadata_reads_the_same_however_it_was_saved(tacotron, ljspeech, saved):
    model = tacotron()
    clean = LjSpeech(model, ljspeech)
    (ljspeech / "metadata.csv").write_bytes(SAVED[saved].encode())
    other = LjSpeech(model, ljspeech)
    assert other.ids == clean.ids == ["a1", "a2", "a3"]
    assert list(map(list, other.symbols)) == list(map(list, clean.symbols))


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        (
            "a1|Hi\na1|Again\nb7|Lost\na2|\na3|你好".encode(),
            [":2: a1 is also", ":3: there is no", ":4: a2 has no", "'你'"],
        ),
        (b"b7|Lost\na1|Hi\n", [":1: there is no recording named 'b7'"]),
        (b"a1,Hello, world\na2,Hi\n", [":1: too many cells"]),
        (b"a1,Hello, world\na2,Yes, sir\n", [":1: too many cells"]),
        (b'a1,"Hello\na2,Hi\n', ["quote in the text of a1"]),
        (b"a1|Hi|kay\na2|Yes|kay\na3|No|kay\n", ["the same text"]),
        (b"a1|...\n", ["no words"]),
        ("a1|Café".encode("cp1252"), ["not UTF-8"]),
        ("a1|Hi".encode("utf-16"), ["not UTF-8"]),
        (b"", ["no line starts with"]),
    ],
)
def test_every_fault_in_the_metadata_is_named(tacotron, ljspeech, content, causes):
    (ljspeech / "metadata.csv").write_bytes(content)
    with pytest.raises(ConfigError) as refusal:
        LjSpeech(tacotron(), ljspeech)
    assert all(cause in str(refusal.value) for cause in causes)


def test_a_damaged_recording_is_named(tacotron, ljspeech):
    (ljspeech / "wavs/a2.wav").write_bytes(b"not audio")
    with pytest.raises(ConfigError, match="a2.wav"):
        LjSpeech(tacotron(), ljspeech)


def test_silent_ends_are_trimmed(tacotron, ljspeech):
    sizes = [len(LjSpeech(tacotron(), ljspeech, trim_db=db).item(0, None)["speech"]) / 16000 for db in (None, 40)]
    assert sizes == pytest.approx([1, 0.75], abs=0.03)


def test_durations_follow_the_alignment_and_cover_the_trimmed_speech(tacotron, ljspeech, tmp_path):
    (ljspeech / "metadata.csv").write_text("a1|Hi, you\na2|Go\n")
    rows = ["0 .3 SIL", ".3 .1 HH", ".4 .1 AY1", ".5 .05 sil", ".55 .05 Y_B", ".6 .15 UW"]
    (tmp_path / "voice.ctm").write_text("".join(f"a1 1 {row}\r\n" for row in rows), encoding="utf-8-sig")
    with pytest.warns(UserWarning, match="lacks them: a2"):
        item = LjSpeech(tacotron(text={"phones": True}), ljspeech, tmp_path / "voice.ctm").item(0, None)
    np.testing.assert_allclose(item["durations"], [0.1, 0.1, 0.1, 0.05, 0.05, 0.15, 0.15], atol=1e-6)
    assert len(item["speech"]) == 0.7 * 16000


def test_other_pronunciations_lose_no_time():
    rng, symbols = np.random.default_rng(0), Alphabet(phones=True).read("The quick brown fox, it jumps").symbols
    for _ in range(50):
        names = [symbol for symbol in symbols if symbol[0].isalpha()]
        for place in rng.integers(len(names) - 2, size=2):
            names[place : place + rng.integers(2)] = ["ZH"] * rng.integers(3)
        times = np.sort(rng.uniform(0, 3, 2 * len(names))).reshape(-1, 2)
        phones = [Interval(*span, name.rstrip("0")) for span, name in zip(times, names, strict=True)]
        durations = symbol_durations(symbols, phones, 3)
        assert durations.min() >= 0 and durations.sum() == pytest.approx(3)


def test_alignments_that_do_not_fit_are_refused(tmp_path):
    with pytest.raises(ValueError, match="not those of the text"):
        symbol_durations([" ", "G", "OW", "."], [Interval(0, 1, "S")], 1)
    with pytest.raises(ValueError, match="end at 200.00 s"):
        symbol_durations([" ", "G", "."], [Interval(0, 200, "G")], 2)
    (tmp_path / "bad.ctm").write_text("a 1 0 0.1 G\na 1 0,1 0,2 OW\n")
    with pytest.raises(ConfigError, match="bad.ctm: line 2"):
        read_phones(tmp_path / "bad.ctm")


def test_a_voice_learns_from_disturbed_posteriors(voice_config, ljspeech, listener, device):
    model = enhkit.build_model(voice_config).to(device)
    dataset = Posteriors(model, ljspeech, listener, seconds=0.5)
    batch = dataset.finish(Batch.collate([dataset.item(n, np.random.default_rng(n)) for n in range(3)]).to(device))
    assert batch["ppg"].shape == (3, 50, 40) and torch.allclose(batch["ppg"].sum(-1), torch.tensor(1.0))
    optimizer, losses = torch.optim.Adam(model.parameters(), 1e-2), []
    for _ in range(15):
        optimizer.zero_grad()
        losses.append(model(batch).loss)
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]


def test_posteriors_at_another_hop_are_refused(voice_config, ljspeech, listener):
    with pytest.raises(ValueError, match="hop of 200"):
        Posteriors(enhkit.build_model(voice_config | {"encoder": "mel"}), ljspeech, listener)
