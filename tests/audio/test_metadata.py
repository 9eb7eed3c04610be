"""Tags, covers, chapters, timecode and permissions pass from the input to the output."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import mutagen
import pytest
from mutagen import id3, mp4

from enhkit.audio import AudioWriter, audio_info, encoding, read_audio, write_audio
from enhkit.files import atomic_path, derived_from

pytestmark = pytest.mark.filterwarnings("error::enhkit.audio.AudioWarning")
TAGS = {"title": "Grüße 出力", "artist": "Ana", "album": "Talks", "comment": "take two", "track": "3", "mood": "calm"}
CHAPTERS = "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={title}\n"
    for start, end, title in [(0, 1250, "One"), (1250, 3000, "Two")]
)


def tags(probed):
    found = probed["streams"][0].get("tags", {}) | probed["format"].get("tags", {})
    return {key.lower(): value for key, value in found.items()}


@pytest.mark.parametrize(
    "route",
    ["mp3 mp3 flac flac opus opus ogg m4a m4a mka mka wav wav aiff aiff mp3", "wav flac mp3 m4a ogg mka mp4 opus wav"],
)
def test_tags_cover_and_chapters_pass_from_format_to_format(studio, route):
    Path("meta.txt").write_text(";FFMETADATA1\n" + "".join(f"{k}={v}\n" for k, v in TAGS.items()) + CHAPTERS, "utf-8")
    studio.ffmpeg("PICTURE -frames 1 cover.png")
    studio.ffmpeg("-i a.wav -i cover.png -i meta.txt -map 0 -map 1 -map_metadata 2 -c:v copy first.mp3")
    name = "first.mp3"
    for step, suffix in enumerate(route.split()):
        name = studio.copy(name, f"{step}.{suffix}")
        probed = studio.probe(name)
        found = tags(probed)
        if suffix == "wav":  # INFO has no field for this one, and ffprobe reads no ID3 chunk beside INFO.
            found["mood"] = str(mutagen.File(name)["TXXX:mood"])
        assert TAGS.items() <= found.items(), name
        chapters = [(float(chapter["start_time"]), chapter["tags"]["title"]) for chapter in probed["chapters"]]
        start = 0
        if suffix == "mka" and probed["streams"][0]["codec_name"] == "vorbis":  # Its first packet gives no sound.
            start = float(studio.probe(name, "-select_streams a -show_frames")["frames"][0]["pts_time"])
        assert chapters == [(start, "One"), (pytest.approx(start + 1.25), "Two")], name
        assert studio.ffmpeg(f"-i {name} -map 0:v -c copy -f image2pipe -") == Path("cover.png").read_bytes(), name
        assert len(read_audio(name)[0]) == 144000, name


def test_a_format_keeps_what_only_it_can_say(studio):
    studio.ffmpeg("-i a.wav -id3v2_version 3 a.mp3 a.flac a.m4a")
    extras = {
        "a.mp3": {"POPM:me": id3.POPM(email="me", rating=200), "PRIV:x:y": id3.PRIV(owner="x", data=b"y")},
        "a.flac": {"artist": ["Ana", "Ben"]},
        "a.m4a": {"----:org.example:take": [mp4.MP4FreeForm(b"7")], "rtng": [2]},
    }
    for name, extra in extras.items():
        file = mutagen.File(name)
        file.update(extra)
        file.save()
        copy = mutagen.File(studio.copy(name, f"copy_{name}"))
        assert {key: copy[key] for key in extra} == extra


@pytest.mark.parametrize("too_long", [False, True])
def test_a_broadcast_wav_keeps_its_chunks(studio, monkeypatch, too_long):
    studio.ffmpeg("-i a.wav -write_bext 1 -metadata time_reference=57600000 -metadata originator=Recorder take.wav")
    cue = b"cue \x1c\0\0\0\1\0\0\0\1\0\0\0\x80\xbb\0\0data" + bytes(8) + b"\x80\xbb\0\0"
    ixml = b"iXML\x21\0\0\0<BWFXML><TAKE>007</TAKE></BWFXML>\0"
    data = Path("take.wav").read_bytes() + ixml + cue
    Path("take.wav").write_bytes(b"RIFF" + (len(data) - 8).to_bytes(4, "little") + data[8:])
    if too_long:
        monkeypatch.setattr(encoding, "MAX_BYTES", 1000)
    copy = Path(studio.copy("take.wav", "b.wav")).read_bytes()
    assert copy.startswith(b"RF64" if too_long else b"RIFF") and ixml in copy and cue in copy
    assert (read_audio("b.wav")[0] == read_audio("take.wav")[0]).all()
    write_audio("slow.wav", *read_audio("take.wav", 16000), like=audio_info("take.wav"))
    studio.copy(studio.copy("take.wav", "a.flac"), "back.wav")
    for name, samples in {"b.wav": "57600000", "slow.wav": "19200000", "back.wav": "57600000"}.items():
        probed = studio.probe(name)
        assert (tags(probed)["time_reference"], tags(probed)["encoded_by"]) == (samples, "Recorder"), name
        assert float(probed["chapters"][0]["start_time"]) == 1, name


def test_plain_files_load_neither_ffmpeg_nor_mutagen(studio):
    studio.ffmpeg("-i a.wav b.wav b.flac")
    script = """if True:
        import sys
        from enhkit.audio import audio_info, read_audio, write_audio
        for source in ("a.wav", "b.wav", "b.flac"):
            for target in ("c.wav", "c.flac"):
                write_audio(target, *read_audio(source), like=audio_info(source))
        assert not {"av", "mutagen"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "m4a", "opus", "mkv"])
def test_a_name_need_not_be_utf_8(studio, suffix):
    studio.ffmpeg(f"-i a.wav -metadata title=Take in.{suffix}")
    folder = Path(os.fsdecode(b"caf\xe9: 100%d"))
    folder.mkdir()
    source = Path(f"in.{suffix}").rename(folder / f"{folder}.{suffix}")
    assert tags(studio.probe(studio.copy(source, folder / f"b.{suffix}").absolute()))["title"] == "Take"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def umask():
    if os.name != "posix":
        pytest.skip("needs POSIX permissions")
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a"])
@pytest.mark.parametrize(
    "source, replaced, expected",
    [(0o600, None, 0o600), (0o644, 0o600, 0o600), (0o640, 0o666, 0o640), (0o444, None, 0o644)],
)
def test_an_output_is_no_more_readable_than_its_input_or_what_it_replaces(
    tmp_path, umask, suffix, source, replaced, expected
):
    write_audio(tmp_path / "a.wav", [0.0] * 999, 16000)
    (tmp_path / "a.wav").chmod(source)
    output = tmp_path / f"b{suffix}"
    if replaced:
        output.touch()
        output.chmod(replaced)
    with AudioWriter(output, 16000, 1, like=audio_info(tmp_path / "a.wav")) as writer:
        assert [mode(path) for path in tmp_path.glob(".*")] == [expected]
        writer.write(read_audio(tmp_path / "a.wav")[0])
    assert mode(output) == expected


def test_another_group_gets_only_what_everyone_had(tmp_path, umask):
    foreign = os.stat_result((0o100640, 0, 0, 1, 0, tmp_path.stat().st_gid + 1, 0, 0, 0, 0))
    with atomic_path(tmp_path / "a", like=foreign):
        pass
    assert mode(tmp_path / "a") == 0o600


def test_files_derived_from_a_private_folder_are_private(tmp_path, umask):
    (tmp_path / "private").mkdir(0o700)
    with derived_from([tmp_path / "private", tmp_path / "absent"]), atomic_path(tmp_path / "a"):
        pass
    with atomic_path(tmp_path / "b"):
        pass
    assert (mode(tmp_path / "a"), mode(tmp_path / "b")) == (0o600, 0o644)
