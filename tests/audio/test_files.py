import io
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
import soundfile

from enhkit import EnhkitError, InputError
from enhkit.audio import (
    AudioReader,
    AudioWarning,
    AudioWriter,
    audio_info,
    encoding,
    find_audio,
    read_audio,
    resample,
    write_audio,
)


def tones(rate, seconds=1.0, channels=2):
    time = np.arange(round(rate * seconds))[:, None] / rate
    return (0.4 * np.sin(2 * np.pi * time * (310 + 170 * np.arange(channels)) * (1 + time / 50))).astype(np.float32)


def snr(estimate, reference):
    return 10 * np.log10(np.sum(reference**2) / (np.sum((estimate - reference) ** 2) + 1e-30))


@pytest.fixture
def ffmpeg(tmp_path):
    """Converts two seconds of stereo tones at 48 kHz with the real ffmpeg; a name that starts with | is piped."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    soundfile.write(tmp_path / "source.wav", tones(48000, 2), 48000)

    def convert(name, *options):
        target = tmp_path / name.lstrip("|")
        command = ["ffmpeg", "-v", "error", "-i", tmp_path / "source.wav", *options, "-" if name[0] == "|" else target]
        if piped := subprocess.run(command, check=True, capture_output=True).stdout:
            target.write_bytes(piped)
        return target

    return convert


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.mp3", ""),
        ("mp3_in_disguise.wav", "-f mp3"),
        ("a.m4a", ""),
        ("a.opus", ""),
        ("|recorder.webm", "-f webm"),
        ("|piped.wav", "-f wav -c:a pcm_s24le"),
        ("|piped.flac", "-f flac"),
        ("video.MP4", "-f lavfi -i color=s=16x16:d=2 -c:v mpeg4"),
    ],
)
def test_files_from_ffmpeg_are_read_whole_and_aligned(ffmpeg, name, options):
    path, expected = ffmpeg(name, *options.split()), tones(48000, 2)
    samples, rate = read_audio(path)
    assert rate == 48000 and 0 <= len(samples) - len(expected) < 1024
    assert snr(samples[: len(expected)], expected) > 20
    assert audio_info(path).num_samples == len(samples)
    assert snr(read_audio(path, start=70000, stop=70500)[0], samples[70000:70500]) > 60


def test_files_that_hide_their_length_are_read_to_the_end(ffmpeg, tmp_path):
    assert len(read_audio(ffmpeg("vbr.mp3", "-q:a", "2", "-write_xing", "0"))[0]) >= 96000
    (tmp_path / "chain.ogg").write_bytes(ffmpeg("a.ogg").read_bytes() + ffmpeg("b.ogg").read_bytes())
    assert len(read_audio(tmp_path / "chain.ogg")[0]) >= 192000
    crashed = bytearray((tmp_path / "source.wav").read_bytes())
    crashed[4:8], crashed[40:44] = (36).to_bytes(4, "little"), bytes(4)
    (tmp_path / "crashed.wav").write_bytes(crashed)
    np.testing.assert_array_equal(read_audio(tmp_path / "crashed.wav")[0], read_audio(tmp_path / "source.wav")[0])


@pytest.mark.parametrize(
    "name, subtype",
    [("a.wav", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")]
    + [("a.flac", "PCM_24"), ("a.aiff", "PCM_16")],
)
def test_a_lossless_file_is_copied_exactly(tmp_path, name, subtype):
    source, copy = tmp_path / name, tmp_path / f"copy_{name}"
    soundfile.write(source, tones(22050), 22050, subtype)
    write_audio(copy, *read_audio(source), like=audio_info(source))
    assert soundfile.info(copy).subtype == subtype
    np.testing.assert_array_equal(soundfile.read(copy, dtype="float32")[0], soundfile.read(source, dtype="float32")[0])


@pytest.mark.parametrize("suffix, rate", [(".mp3", 44100), (".ogg", 44100), (".m4a", 44100), (".opus", 48000)])
def test_lossy_formats_are_written_without_delay(tmp_path, suffix, rate):
    write_audio(tmp_path / f"a{suffix}", tones(44100), 44100)
    samples, found = read_audio(tmp_path / f"a{suffix}")
    assert found == rate and 0 <= len(samples) - rate < 1024
    assert snr(samples[:rate], tones(rate)) > 20


def test_integers_are_rounded_and_clipped_with_a_warning(tmp_path):
    with pytest.warns(AudioWarning, match="a.wav: 2 samples"):
        write_audio(tmp_path / "a.wav", np.array([1.5, -7, 1, -1, -1e-9, 0.6 / 32768]), 8000)
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert np.frombuffer(file.readframes(9), "<i2").tolist() == [32767, -32768, 32767, -32768, 0, 1]


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "PCM_32", "ULAW", "ALAW"])
def test_no_depth_wraps(tmp_path, subtype):
    with pytest.warns(AudioWarning):
        write_audio(tmp_path / "a.wav", np.array([3.0, -3.0]), 8000, subtype)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], [1, -1], atol=0.03)


def test_float_files_hold_no_time_stamp(tmp_path):
    write_audio(tmp_path / "a.wav", tones(8000), 8000, "FLOAT")
    assert b"PEAK" not in (tmp_path / "a.wav").read_bytes()[:200]


def test_blocks_join_to_the_whole_at_any_rate(tmp_path):
    write_audio(tmp_path / "a.flac", tones(44100, 4.001), 44100)
    with AudioReader(tmp_path / "a.flac") as reader:
        blocks = list(reader.blocks(16000))
    assert len(blocks) > 2
    np.testing.assert_allclose(np.concatenate(blocks), resample(*read_audio(tmp_path / "a.flac"), 16000), atol=1e-6)
    assert snr(np.concatenate(blocks)[200:-200], tones(16000, 4.001)[200:-200]) > 70


def test_bad_files_are_named_with_their_cause(tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    (tmp_path / "nothing.mp3").touch()
    soundfile.write(tmp_path / "nan.wav", np.r_[np.zeros(200_000), np.nan], 16000, "FLOAT")
    soundfile.write(tmp_path / "fast.wav", np.zeros(9), 2_000_000)
    soundfile.write(tmp_path / "wide.wav", np.zeros((9, 300)), 8000)
    causes = {"text.wav": "not audio", "nothing.mp3": "empty", "nan.wav": "at 12.500 s", "fast.wav": "768,000"}
    causes |= {"wide.wav": "128 channels", "absent.wav": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_audio(tmp_path / name)


def test_a_truncated_wav_is_read_with_a_warning(tmp_path):
    soundfile.write(tmp_path / "a.wav", tones(8000, channels=1), 8000)
    (tmp_path / "a.wav").write_bytes((tmp_path / "a.wav").read_bytes()[: 44 + 8000])
    with pytest.warns(AudioWarning, match="only 0.5 s"):
        assert len(read_audio(tmp_path / "a.wav")[0]) == 4000


def test_an_interrupted_writer_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.wav").write_text("old")
    with pytest.raises(KeyboardInterrupt), AudioWriter(tmp_path / "a.wav", 8000, 2) as writer:
        writer.write(tones(8000))
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3", ".m4a"])
@pytest.mark.parametrize("share", [0.5, 0.999])
def test_running_out_of_room_leaves_nothing(tmp_path, suffix, share):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / f"a{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    write_audio(path, tones(16000), 16000)
    room = int(share * path.stat().st_size)
    path.unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(EnhkitError, match="File too large"):
            write_audio(path, tones(16000), 16000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_wav_too_long_for_its_header_becomes_rf64_or_is_refused(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "long.wav", tones(8000), 8000)
    monkeypatch.setattr(encoding, "MAX_BYTES", 1000)
    write_audio(tmp_path / "a.wav", tones(8000), 8000, like=audio_info(tmp_path / "long.wav"))
    assert soundfile.info(tmp_path / "a.wav").format == "RF64"
    with pytest.raises(InputError, match="4 GB"):
        write_audio(tmp_path / "b.wav", tones(8000), 8000)


def test_stdout_then_stdin(capsysbinary, monkeypatch):
    write_audio("-", tones(8000), 8000, "FLOAT")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(capsysbinary.readouterr().out)))
    np.testing.assert_array_equal(read_audio("-")[0], tones(8000))


def test_folders_are_searched_through_links_but_not_in_circles(tmp_path):
    for name in ("in/b.WAV", "in/._b.WAV", "in/notes.txt", "in/.git/x.wav", "in/a/c.m4a", "other/d.flac"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in/a/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/itself").symlink_to("itself")
    (tmp_path / "in/linked").symlink_to(tmp_path / "other")
    found = [path.relative_to(tmp_path / "in") for path in find_audio(tmp_path / "in")]
    assert found == [Path("a/c.m4a"), Path("b.WAV"), Path("linked/d.flac")]
