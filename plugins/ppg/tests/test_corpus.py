"""Every alignment format, and frames against labels, through `Corpus`."""

import gzip
import pickle

import kaldiio
import numpy as np
import parselmouth as praat
import pytest
import soundfile

import enhkit
from enhkit import ConfigError
from enhkit_ppg import Corpus, Labels
from enhkit_ppg.phones import ARPABET, PhoneSet

CLASSES = ["SIL", "AA", "IY"]
EXPECTED = [0] * 3 + [1] * 4 + [2] * 3
IDS = " ".join(str(index + 1) for index in EXPECTED)
LONG = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 0.1
tiers? <exists>
size = 3
item []:
    item [1]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 0.1
        intervals: size = 1
        intervals [1]:
            xmin = 0
            xmax = 0.1
            text = "he said ""ɑi""! 2
lines"
    item [2]:
        class = "TextTier"
        name = "phone marks"
        xmin = 0
        xmax = 0.1
        points: size = 1
        points [1]:
            number = 5e-2
            mark = "x"
    item [3]:
        class = "IntervalTier"
        name = "phones"
        xmin = 0
        xmax = 0.1
        intervals: size = 3
        intervals [1]:
            xmin = 0
            xmax = 0.03
            text = ""
        intervals [2]:
            xmin = 0.03
            xmax = 0.07
            text = "AA1"
        intervals [3]:
            xmin = 0.07
            xmax = 0.1
            text = "iy "
"""
SHORT = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n0.1\n<exists>\n1\n"IntervalTier"\n"any"\n0\n0.1\n3\n'
    '0\n0.03\n"sil"\n0.03\n0.07\n"AA"\n0.07\n0.1\n"IY"\n'
)
TEXTS = [
    ("ali.1.txt", f"u {IDS} \n\n"),
    ("ali.1.txt", f"u\t[ {IDS} ]"),
    ("ali.1.txt", "u 1 3 ; 2 4 ; 3 3 \n"),
    ("ali.1.txt", "u SIL SIL SIL AA_B AA_B AA_B AA_B IY_E IY_E IY_E\n"),
    ("phones.ctm", ";; a comment\nu 1 0.07 0.03 IY 0.9\nu 1 0.03 0.04 AA\n"),
    ("phones.ctm", "u 1 0.000 0.030 1\nu 1 0.030 0.030 2\nu 1 0.070 0.030 3\n"),
    ("u.lab", "separator ;\nnfields 1\n#\n0.03 125 pau\n0.07 125 aa\n0.10 125 iy\n"),
    ("u.lab", "0 300000 sil\n300000 700000 AA -12.5\n700000 1000000 IY\n"),
    ("u.lab", "0\t0.03\tsil\n0.03\t0.07\tAA\n0.07\t0.1\tIY\n"),
    ("u.TextGrid", LONG),
    ("u.textgrid", SHORT),
]


@pytest.fixture
def load(tmp_path):
    """Check the labels under `tmp_path` against silent recordings of the given names and lengths."""

    def run(sizes=None, hop=160, ids=None, **options):
        for name, size in (sizes or {"u": 1600}).items():
            soundfile.write(tmp_path / f"{name}.wav", np.zeros(size), 16000)
        space = enhkit.Part({"name": "mfcc", "hop": hop}).build("encoder", rate=16000).space
        return Corpus(tmp_path, Labels(**{"path": tmp_path, "hop_ms": 10} | options), space, CLASSES, ids)

    return run


def phones_of(corpus):
    assert not corpus.offenders
    return corpus.utterances[0].phones.tolist()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize(("name", "text"), TEXTS, ids=range(len(TEXTS)))
def test_text_formats(load, tmp_path, name, text, encoding, newline):
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    assert phones_of(load()) == EXPECTED


@pytest.mark.parametrize("form", ["TEXT", "SHORT_TEXT"])
def test_textgrids_saved_by_praat(load, tmp_path, form):
    (path := tmp_path / "u.TextGrid").write_text(LONG, encoding="utf-8")
    praat.read(str(path)).save(str(path), form)
    assert path.read_bytes().startswith(b"\xfe\xff") and phones_of(load()) == EXPECTED


@pytest.mark.parametrize("text", [False, True])
def test_archives_of_pdf_ids(load, tmp_path, text):
    kaldiio.save_ark(str(tmp_path / "plain"), dict.fromkeys("uv", np.array(EXPECTED, np.int32)), text=text)
    (tmp_path / "ali.1.gz").write_bytes(gzip.compress((tmp_path / "plain").read_bytes()))
    corpus = load({"u": 1600, "v": 1600}, first_label=0)
    assert phones_of(corpus) == EXPECTED and len(corpus.utterances) == 2
    assert "set first_label to 0" in load().offenders[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ark", b"u \0B\4\xff\xff\xff\x7f\4\1\0\0\0", "cut short"),
        ("a.ark", b"u \0BFM \4\0\0\0\0\4\0\0\0\0", "other than integer vectors"),
        ("a.ark", b"u PKL" + pickle.dumps([1]), "not UTF-8"),
        ("ali.1.gz", b"plain", "cannot read"),
        ("a.ctm", b"u 1 0,00 0,10 AA\n", "line 1 is not"),
        ("a.ctm", b"u 1 0 0.08 AA\nu 1 0.04 0.06 IY\n", "overlap at 0.04 s"),
        ("a.ctm", b"u 1 0 nan AA\n", "with times in seconds: 'u 1 0 nan AA'"),
        ("a.ctm", b"u 1 0 1e300 AA\n", "max_gap"),
        ("a.ctm", b"u 1 0 0.1 QQ\n", "'QQ'"),
        ("u.lab", b"a transcript, as some aligners take\n", "line 1 is not"),
        ("u.lab", b"", "no labels"),
        ("u.TextGrid", SHORT[:-12].encode(), "ends before"),
        ("u.TextGrid", b"ooBinaryFile\x08TextGrid\0\0", "Save as text"),
        ("u.TextGrid", LONG.replace('"phones"', '"x"').encode(), "words, x"),
    ],
    ids=range(14),
)
def test_damaged_files_are_named_with_the_cause(load, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    (offender,) = load().offenders
    assert cause in offender and name in offender


@pytest.mark.parametrize(
    ("count", "frames", "samples"), [(201, 201, 16000), (200, 200, 15999), (196, 196, 15679), (204, 201, 16000)]
)
def test_a_small_gap_is_trimmed_from_the_longer_side(load, tmp_path, count, frames, samples):
    (tmp_path / "ali.1.txt").write_text("u" + " 2" * count)
    (utterance,) = load({"u": 16000}, hop=80, hop_ms=5).utterances
    assert (len(utterance.phones), utterance.num_samples) == (frames, samples)


def test_labels_follow_time_at_another_hop_or_offset(load, tmp_path):
    (tmp_path / "ali.1.txt").write_text(f"u {IDS}")
    assert phones_of(load(hop=80)) == np.repeat(EXPECTED, 2).tolist()
    assert phones_of(load(offset_ms=10)) == [-1, *EXPECTED]
    with pytest.raises(ConfigError, match="state their hop"):
        load(hop_ms=None)


def test_all_offenders_at_once(load, tmp_path):
    rows = {"good": IDS, "short": "1 1", "both": "9 " * 30, "mute": IDS, "blank": ""}
    (tmp_path / "ali.1.txt").write_text("".join(f"{name} {labels}\n" for name, labels in rows.items()))
    (tmp_path / "ali.2.txt").write_text(f"good {IDS}\n")
    corpus = load(dict.fromkeys(["good", "short", "both", "blank", "spare"], 1600))
    found = dict(offender.split(": ", 1) for offender in corpus.offenders)
    assert list(found) == ["short", "both", "mute", "blank", "good"] and corpus.unaligned == ["spare"]
    assert "11 frames of 10 ms and the labels cover 2" in found["short"] and "ali.1.txt, line 2" in found["short"]
    assert "range 1 to 3: '9'" in found["both"] and "cover 30" in found["both"]
    (tmp_path / "ids").write_text("spare\r\nshort\r\n")
    assert [offender.split(":")[0] for offender in load(ids=tmp_path / "ids").offenders] == ["short", "spare"]


def test_which_class_a_label_means():
    phones = PhoneSet(ARPABET, rename={"ax": "AH", "q": None})
    found = [phones.find(label) for label in ("ah0_B", "ax", "sp", "", "spn", "q", "40", "41", "AH7")]
    assert found == [3, 3, 0, 0, -1, -1, 39, None, None]
    sampa = PhoneSet(["s", "S", "2"])
    assert [sampa.find("S"), sampa.find("2"), sampa.find("2", ids_first=True), sampa.find("")] == [1, 2, 1, -1]
