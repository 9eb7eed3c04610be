"""The commands' side of video, tracks and bit rates. The formats themselves are tested in `tests/audio`."""

import os

import numpy as np
import pytest
import soundfile

PICTURE = "-f lavfi -i testsrc=s=64x64:r=25:d=2"


def picture(ffmpeg, path):
    return ffmpeg(f"-i {path} -map 0:v -c copy -f md5 -")[0]


def sound(ffmpeg, path):
    """The first track, on the time line of a player."""
    return np.frombuffer(ffmpeg(f"-i {path} -map 0:a:0 -af aresample=async=1:first_pts=0 -f s16le -")[0], "<i2")


@pytest.mark.parametrize(
    "arguments, output",
    [
        ("enhance in/film.mp4", "in/film_enhanced.mp4"),
        ("enhance in/film.mp4 -o clean.mkv --loudness -20", "clean.mkv"),
        ("enhance in/film.mp4 -o clean.mov --beamform", "clean.mov"),
        ("enhance in -o out --removed noise", "noise/film.mp4"),
        ("dereverb in", "in_dereverb/film.mp4"),
    ],
)
def test_a_video_gives_a_video(cli, record, ffmpeg, arguments, output):
    record("a.wav", (32000, 2))
    os.mkdir("in")
    ffmpeg(f"{PICTURE} -i a.wav -c:v mpeg4 in/film.mp4")
    assert cli(*arguments.split())[0] == 0
    assert picture(ffmpeg, output) == picture(ffmpeg, "in/film.mp4")
    assert len(sound(ffmpeg, output)) >= 32000


def test_keep_counts_from_the_start_of_the_picture(cli, record, ffmpeg):
    record("a.wav", (24000,))
    ffmpeg(f"{PICTURE} -itsoffset 0.5 -i a.wav -c:v mpeg4 -c:a flac late.mkv")
    original = sound(ffmpeg, "late.mkv")
    for output in ("clean.mkv", "clean.wav"):
        assert cli("enhance", "late.mkv", "-o", output, "--keep", "1-1.25")[0] == 0
        cleaned = sound(ffmpeg, output)
        np.testing.assert_array_equal(cleaned[16000:20000], original[16000:20000])
        assert cleaned[24000:28000].std() < 0.5 * original[24000:28000].std()


def test_track_picks_the_sound_and_the_choice_is_announced(cli, record, ffmpeg):
    record("first.wav")
    second = soundfile.read(record("second.wav", seed=1))[0]
    ffmpeg(f"{PICTURE} -i first.wav -i second.wav -map 0 -map 1 -map 2 -c:v mpeg4 -c:a flac film.mkv")
    status, _, errors = cli("enhance", "film.mkv", "-o", "out.wav", "--track", 2, "--max-attenuation", 0)
    assert status == 0 and "audio track 2" in errors
    np.testing.assert_array_equal(soundfile.read("out.wav")[0], second)
    status, _, errors = cli("enhance", "film.mkv", "--track", 3)
    assert status == 1 and "track" in errors


def test_bit_rate_sets_the_size(cli, record):
    record("a.wav", (88200,), 44100)
    assert cli("enhance", "a.wav", "-o", "a.mp3", "--bit-rate", "96k")[0] == 0
    assert os.path.getsize("a.mp3") == pytest.approx(2 * 96000 / 8, rel=0.1)
