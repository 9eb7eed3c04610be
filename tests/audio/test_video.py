"""A video in gives a video out: the same picture and other streams, and a new sound at the old one's time."""

from pathlib import Path

import pytest

from enhkit import InputError
from enhkit.audio import AudioReader, AudioWarning, AudioWriter, read_audio

pytestmark = pytest.mark.filterwarnings("error::enhkit.audio.AudioWarning")
VP9 = "-c:v libvpx-vp9 -deadline realtime"
UNEVEN = """-vf "select='not(mod(n,3))+lt(n,9)'" -vsync vfr"""


def pictures(studio, name):
    """The time and checksum of each decoded picture."""
    lines = studio.ffmpeg(f"-copyts -i {name} -map 0:v:0 -vsync passthrough -enc_time_base 1/1000 -f framecrc -")
    rows = [line.split(",") for line in lines.decode().splitlines() if not line.startswith("#")]
    return [int(row[2]) / 1000 for row in rows], [row[5] for row in rows]


def assert_in_sync(studio, source, copy):
    (old_times, old_sums), (new_times, new_sums) = pictures(studio, source), pictures(studio, copy)
    assert new_sums == old_sums
    shift = new_times[0] - old_times[0]
    assert [time - shift for time in new_times] == pytest.approx(old_times, abs=0.0011)
    old, new = studio.played(source), studio.played(copy)
    for seconds in (0.6, 2.5):
        assert studio.time_of(seconds, new) - shift == pytest.approx(studio.time_of(seconds, old), abs=0.002)
    return shift


@pytest.mark.parametrize(
    "line, suffixes",
    [
        ("-i a.wav -bf 3 a.mp4", "mp4 mkv mov"),
        ("-itsoffset 0.5 -i a.wav -ar 16000 a.mp4", "mp4 mkv"),
        ("-itsoffset -0.3 -i a.wav -ar 44100 a.mp4", "mp4"),
        ("-i a.wav -movflags frag_keyframe+empty_moov a.mp4", "mp4"),
        (f"-i a.wav {UNEVEN} a.mp4", "mp4 mkv"),
        ("-i a.wav -c:a pcm_s24be -c:v prores a.mov", "mov mkv"),
        ("-i a.wav -c:a pcm_s16le a.mov", "mp4"),
        ("-i a.wav -bf 3 -c:a aac -ar 16000 a.mkv", "mkv mp4"),
        ("-i a.wav -c:a ac3 -output_ts_offset 2 a.mkv", "mkv mp4"),
        ("-i a.wav -c:a libmp3lame a.mkv", "mkv"),
        ("-i a.wav a.mkv", "mkv mov"),
        ("-i a.wav -c:a dca -strict -2 a.mkv", "mkv"),
        (f"-i a.wav {VP9} a.webm", "webm mp4 mkv"),
        (f"-itsoffset 0.25 -i a.wav {VP9} -c:a libvorbis a.webm", "webm"),
        ("-i a.wav -c:v libx264 -c:a aac a.ts", "mp4 mkv"),
        ("-i a.wav a.avi", "mkv"),
        ("-i a.wav -c:v libx264 a.avi", "mp4 mkv"),
    ],
)
def test_the_picture_is_copied_and_the_sound_in_sync(studio, line, suffixes):
    studio.ffmpeg(f"PICTURE {line}")
    source = line.split()[-1]
    for suffix in suffixes.split():
        copy = studio.copy(source, f"b.{suffix}")
        shift = assert_in_sync(studio, source, copy)
        if source.endswith(suffix):
            assert shift == 0
            old, new = studio.probe(source), studio.probe(copy)
            assert float(new["format"]["start_time"]) == pytest.approx(float(old["format"]["start_time"]), abs=0.001)
            assert new["streams"][1]["codec_name"] == old["streams"][1]["codec_name"].replace("dts", "flac")
            assert len(read_audio(copy)[0]) == pytest.approx(len(read_audio(source)[0]), abs=48)


def test_a_video_that_was_trimmed_without_encoding_stays_trimmed(studio):
    studio.ffmpeg("PICTURE -i a.wav whole.mp4")
    studio.ffmpeg("-ss 0.45 -i whole.mp4 -c copy a.mp4")
    assert assert_in_sync(studio, "a.mp4", studio.copy("a.mp4", "b.mp4")) == 0


def described(studio, name):
    probed = studio.probe(name)
    keys = ("codec_name", "codec_tag_string", "disposition", "side_data_list", "sample_aspect_ratio", "color_space")
    wanted = ("language", "title", "timecode", "filename", "mimetype")
    streams = [
        [stream.get(key) for key in keys] + [stream.get("tags", {}).get(key, "und") for key in wanted]
        for stream in probed["streams"]
    ]
    tags = {key.lower(): text for key, text in probed["format"]["tags"].items() if key.lower() != "encoder"}
    chapters = [(chapter["start_time"], chapter["tags"]) for chapter in probed["chapters"]]
    return streams, chapters, {key: text for key, text in tags.items() if "brand" not in key and "version" not in key}


@pytest.fixture
def extras(studio):
    Path("a.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nHello\n\n2\n00:00:02,000 --> 00:00:02,500\nBye\n")
    Path("meta.txt").write_text(";FFMETADATA1\ntitle=Film\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=30\ntitle=All\n")
    return (
        "PICTURE -f lavfi -i sine=d=3 -i a.wav -i a.srt -i meta.txt -map 0 -map 1 -map 2 -map 3 -map_metadata 4 "
        "-disposition:a:0 0 -disposition:a:1 default -colorspace bt709 "
        "-metadata:s:a:0 language=deu -metadata:s:a:1 language=eng -metadata:s:s:0 language=fra"
    )


@pytest.mark.parametrize(
    "output",
    [
        "-c:a ac3 -attach a.srt -metadata:s:t mimetype=font/ttf -disposition:s forced -metadata:s:a:1 title=Mix "
        "-vf setsar=2 a.mkv",
        "-vf setsar=2 -c:s mov_text -timecode 01:02:03:04 a.mp4",
        f"{VP9} a.webm",
    ],
)
def test_all_other_streams_are_kept(studio, extras, output):
    studio.ffmpeg(f"{extras} {output}")
    source = output.split()[-1]
    copy = studio.copy(source, f"copy_{source}")
    assert described(studio, copy) == described(studio, source)
    for shown in ("-map 0:s -f srt -", "-map 0:a:0 -c copy -f data -"):
        assert studio.ffmpeg(f"-copyts -i {copy} {shown}") == studio.ffmpeg(f"-copyts -i {source} {shown}")
    assert studio.time_of(1, studio.played(copy, 1)) == pytest.approx(
        studio.time_of(1, studio.played(source, 1)), abs=0.002
    )


def test_a_shape_of_pixels_that_only_the_container_states_is_kept_in_mp4_and_named_in_webm(studio):
    studio.ffmpeg(f"PICTURE -i a.wav {VP9} -aspect 2 a.webm")
    assert studio.probe(studio.copy("a.webm", "b.mp4"))["streams"][0]["display_aspect_ratio"] == "2:1"
    with pytest.warns(AudioWarning, match="aspect ratio of 2 is lost"):
        studio.copy("a.webm", "b.webm")


def test_a_phones_video_keeps_rotation_timecode_and_place(studio):
    studio.ffmpeg("PICTURE -i a.wav -c:v libx265 -x265-params log-level=none -tag:v hvc1 upright.mov")
    studio.ffmpeg(
        "-i upright.mov -c copy -metadata:s:v rotate=90 -timecode 10:00:00:05 -movflags use_metadata_tags "
        "-metadata com.apple.quicktime.location.ISO6709=+48.85+002.35/ a.mov"
    )
    before = described(studio, "a.mov")
    assert before[0][0][3][0]["rotation"] == 90
    assert described(studio, studio.copy("a.mov", "b.mov")) == before
    assert described(studio, studio.copy("a.mov", "b.mp4")) == before
    assert "10:00:00:05" in str(studio.probe(studio.copy("a.mov", "b.mkv")))


@pytest.mark.parametrize("name, cause", [("b.webm", r"video stream 0 \(h264\)"), ("b.mp4", r"subtitle stream 3")])
def test_streams_that_do_not_fit_are_refused_before_any_work(studio, extras, name, cause):
    studio.ffmpeg(f"{extras} a.mkv")
    before = set(Path().iterdir())
    with AudioReader("a.mkv") as reader, pytest.raises(InputError, match=f"{name}: .*cannot hold.*{cause}"):
        AudioWriter(name, reader.rate, reader.channels, like=reader.info).__enter__()
    assert set(Path().iterdir()) == before


def test_the_picture_is_written_as_the_sound_goes(studio):
    studio.ffmpeg("-f lavfi -i testsrc=s=128x128:d=20 -f lavfi -i sine=d=20 -c:v rawvideo -pix_fmt rgb24 a.mov")
    with AudioReader("a.mov") as reader, AudioWriter("b.mov", reader.rate, 1, like=reader.info) as writer:
        writer.write(reader.read(stop=10 * reader.rate))
        (partial,) = Path().glob(".*.partial")
        assert 0.4 < partial.stat().st_size / Path("a.mov").stat().st_size < 0.6
