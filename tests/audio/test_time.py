"""Every sample stays at its time, whatever the container, and whatever is missing from it."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import soundfile

from enhkit import InputError
from enhkit.audio import AudioReader, AudioWarning, audio_info, read_audio, write_audio
from enhkit.audio.timeline import Frame, Timeline

pytestmark = pytest.mark.filterwarnings("error::enhkit.audio.AudioWarning")
VP8 = "-c:v libvpx -deadline realtime"


def read(name):
    return read_audio(name, 48000)[0][:, 0]


@pytest.mark.parametrize("offset", [0.5, -0.3])
@pytest.mark.parametrize(
    "output", ["a.mp4", "-c:a pcm_s16le a.mov", "-c:a ac3 a.mkv", "a.mkv", f"{VP8} a.webm", "-c:a aac a.ts"]
)
def test_sound_that_starts_late_or_early_is_where_ffmpeg_plays_it(studio, output, offset):
    studio.ffmpeg(f"PICTURE -itsoffset {offset} -i a.wav {output}")
    name = output.split()[-1]
    start = float(studio.probe(name)["format"]["start_time"])
    expected = studio.time_of(1, studio.played(name)) - max(start, 0)
    assert studio.time_of(1, read(name)) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("output", ["a.mkv", "-c:a flac a.mkv", "-c:a aac a.mkv", f"{VP8} a.webm", "a.mp4", "a.ts"])
def test_a_gap_is_silence_of_its_length(studio, output):
    studio.ffmpeg(f"""PICTURE -i a.wav -af "aselect='not(between(t,1,2))'" {output}""")
    with pytest.warns(AudioWarning, match="read as silence"):
        samples = read(output.split()[-1])
    assert studio.time_of(2.5, samples) - studio.time_of(0.5, samples) == pytest.approx(2, abs=0.001)
    assert not samples[60000:90000].any()


@pytest.mark.parametrize("output", ["a.opus", "a.ogg", "-ar 16000 -ac 2 a.opus"])
def test_a_gap_in_an_ogg_file_is_silence_of_its_length(studio, output):
    studio.ffmpeg(f"""-i a.wav -af "aselect='not(between(t,1,2))'" -page_duration 100000 {output}""")
    name = output.split()[-1]
    with pytest.warns(AudioWarning, match="read as silence"):
        samples = read(name)
    assert len(samples) / 48000 == pytest.approx(3, abs=0.001)
    assert [studio.time_of(seconds, 1.5 * samples) for seconds in (0.5, 2.5)] == pytest.approx([0.5, 2.5], abs=0.001)


@pytest.mark.parametrize("codec", ["pcm_s16le", "aac", "libvorbis", "libopus", "libmp3lame"])
def test_matroskas_coarse_stamps_move_nothing(studio, codec):
    clicks = studio.sound * (np.arange(len(studio.sound)) % 9000 < 3000)  # They make Vorbis change its frame size.
    soundfile.write("clicks.wav", clicks, 44100)
    studio.ffmpeg(f"-i clicks.wav -c:a {codec} a.mka")
    samples = read_audio("a.mka")[0][:, 0]
    expected = np.frombuffer(studio.ffmpeg("-i a.mka -f f32le -"), "f4")
    np.testing.assert_allclose(samples, expected, atol=1e-3)


@pytest.mark.parametrize("filler", ["zeros", "noise"])
@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.ac3", "a.flac", "a.ogg", "a.opus", "a.webm", "a.mka"])
def test_a_damaged_stretch_is_silence_of_its_length(studio, name, filler):
    studio.ffmpeg(f"-i a.wav -page_duration 100000 -cluster_time_limit 100 {name}")
    whole = read(name)
    data = bytearray(Path(name).read_bytes())
    start, size = len(data) // 2, len(data) // 15
    data[start : start + size] = bytes(size) if filler == "zeros" else np.random.default_rng(1).bytes(size)
    Path(name).write_bytes(data)
    with pytest.warns(AudioWarning, match="damaged"):
        samples = read(name)
    for seconds in (0.3, 2.6):
        assert studio.time_of(seconds, samples) == pytest.approx(studio.time_of(seconds, whole), abs=0.001)
    assert len(samples) == pytest.approx(len(whole), abs=48)


@pytest.mark.parametrize(
    "output",
    ["a.flac", "a.mp3", "-rf64 always b.wav", "a.webm", "a.ogg", "a.opus", "-movflags faststart a.m4a"]
    + ["b.wav", "a.w64", "a.aiff", "a.au", "a.caf", "-c:a flac a.mka", "a.avi", "a.ts", "a.mp2", "-write_xing 0 a.mp3"]
    + ["a.ac3", "a.mpg", "-c:a ac3 a.mpg", "a.flv", "a.wma"],
)
def test_a_cut_file_gives_what_can_be_read(studio, output):
    studio.ffmpeg(f"-i a.wav -page_duration 100000 {output}")
    path = Path(output.split()[-1])
    whole = read(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 - 41])  # Not at the end of a frame.
    with pytest.warns(AudioWarning, match="cut short"):
        samples = read(path)
        assert audio_info(path).num_samples == len(samples)
    assert 1.4 < len(samples) / 48000 < 2.1
    np.testing.assert_allclose(samples[:60000], whole[:60000], atol=0.01)


def test_an_m4a_without_its_index_is_refused_with_the_cause(studio):
    studio.ffmpeg("-i a.wav a.m4a")
    Path("a.m4a").write_bytes(Path("a.m4a").read_bytes()[:9000])
    with pytest.raises(InputError, match="index is lost"):
        read("a.m4a")


@pytest.mark.parametrize("trailer", [b"", b"LIST\x12\0\0\0INFOINAM\6\0\0\0title\0" + b"iXML\0\x10\0\0" + b" " * 4096])
@pytest.mark.parametrize("stated", [0, 48000, 144000])
@pytest.mark.parametrize("format, subtype", [("WAV", "PCM_16"), ("WAVEX", "PCM_24"), ("RF64", "FLOAT")])
def test_a_crashed_wav_is_read_to_the_end_of_its_samples(studio, recwarn, format, subtype, stated, trailer):
    soundfile.write("b.wav", studio.sound, 48000, subtype, format=format)
    whole, data = read("b.wav"), bytearray(Path("b.wav").read_bytes())
    start = data.index(b"data") + 8
    size = (len(data) - start) * stated // len(whole)
    offset = 28 if format == "RF64" else start - 4
    data[offset : offset + 4] = size.to_bytes(4, "little")
    Path("b.wav").write_bytes(data + trailer)
    np.testing.assert_array_equal(read("b.wav"), whole)
    assert ["holds 3.0 s" in str(warning.message) for warning in recwarn] == [True] * (stated < len(whole))
    np.testing.assert_array_equal(read_audio("b.wav", start=100000, stop=100100)[0][:, 0], whole[100000:100100])


@pytest.mark.parametrize("subtype, endian", [("PCM_16", "FILE"), ("PCM_16", "LITTLE"), ("FLOAT", "FILE")])
@pytest.mark.parametrize(
    "name, mark, offset, width, extra",
    [("a.aiff", b"SSND", 4, 4, 8), ("a.caf", b"data", 4, 8, 4), ("a.au", b".snd", 8, 4, 0)],
)
def test_other_crashed_files_are_read_whole(studio, capfd, name, mark, offset, width, extra, subtype, endian):
    soundfile.write(name, studio.sound, 48000, subtype, "BIG" if name == "a.au" else endian)
    whole, data = read(name), bytearray(Path(name).read_bytes())
    offset += data.index(mark)
    data[offset : offset + width] = (extra + 48000 * (4 if subtype == "FLOAT" else 2)).to_bytes(width, "big")
    Path(name).write_bytes(data)
    with pytest.warns(AudioWarning, match="states 1.0 s"):
        studio.copy(name, "b.wav")
    np.testing.assert_array_equal(read("b.wav"), whole)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("trailer", [b"", b"list" + bytes(12) + (1024).to_bytes(8, "little") + b"x" * 1000])
@pytest.mark.parametrize("subtype", ["PCM_24", "FLOAT"])
def test_chunks_after_the_samples_of_a_w64_are_not_sound(studio, subtype, trailer):
    soundfile.write("a.w64", studio.sound[:4801], 48000, subtype)
    data = Path("a.w64").read_bytes()
    data += bytes(-len(data) % 8) + trailer
    Path("a.w64").write_bytes(data[:16] + len(data).to_bytes(8, "little") + data[24:])
    np.testing.assert_allclose(read("a.w64"), studio.sound[:4801], atol=1e-6)


@pytest.mark.parametrize("name, stated", [("a.w64", 0), ("a.w64", 48000), ("a.flac", 48000)])
def test_a_crashed_w64_or_flac_is_read_whole(studio, name, stated):
    studio.ffmpeg(f"-i a.wav {name}")
    data = bytearray(Path(name).read_bytes())
    if name == "a.flac":
        data[22:26] = stated.to_bytes(4, "big")
    else:
        offset = data.index(b"data") + 16
        data[offset : offset + 8] = (24 + 2 * stated).to_bytes(8, "little")
    Path(name).write_bytes(data)
    with pytest.warns(AudioWarning, match=f"states {stated / 48000:.1f} s, but the file holds 3.0 s"):
        np.testing.assert_array_equal(read(name), read("a.wav"))


@pytest.mark.parametrize("name", ["a.wmv", "a.flv", "a.mpg"])
@pytest.mark.parametrize("sound_seconds", [1, 3])
def test_a_whole_video_is_not_called_cut(studio, name, sound_seconds):
    studio.ffmpeg(f"PICTURE -t {sound_seconds} -i a.wav {name}")
    assert len(read(name)) / 48000 == pytest.approx(sound_seconds, abs=0.1)


@pytest.mark.parametrize("options", ["-f caf", "-f au", "-f w64", "-f caf -c:a pcm_s24le -metadata title=Take"])
def test_a_file_from_a_pipe_states_no_length_and_is_whole(studio, options):
    Path("piped").write_bytes(studio.ffmpeg(f"-i a.wav {options} -"))
    np.testing.assert_array_equal(read("piped"), read("a.wav"))


@pytest.mark.parametrize("change", ["", "-ar 32000", "-ac 2"])
@pytest.mark.parametrize("suffix", ["flac", "mp3", "aac", "ogg", "opus", "ts"])
def test_joined_files_are_read_whole_though_rate_or_layout_change(studio, suffix, change):
    if suffix == "opus":
        change = change.replace("32000", "24000")
    studio.ffmpeg(f"-i a.wav -t 1.5 first.{suffix} -ss 1.5 {change} second.{suffix}")
    Path(f"a.{suffix}").write_bytes(Path(f"first.{suffix}").read_bytes() + Path(f"second.{suffix}").read_bytes())
    if (suffix == "ogg" and change) or (suffix == "opus" and change == "-ac 2"):  # FFmpeg cannot follow these.
        with pytest.raises(InputError, match="at 1.5 s another Ogg file is joined to it"):
            read(f"a.{suffix}")
        return
    with pytest.warns(AudioWarning, match="states 1.5 s") if suffix == "flac" else nullcontext():
        samples = read(f"a.{suffix}")
    assert len(samples) / 48000 == pytest.approx(3, abs=0.16)
    assert studio.time_of(2.7, samples) - studio.time_of(1.8, samples) == pytest.approx(0.9, abs=0.001)


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
@pytest.mark.parametrize("suffix", [".m4a", ".mp4", ".mp3", ".ogg", ".opus", ".webm", ".mka"])
def test_a_length_survives_two_generations(tmp_path, suffix, rate):
    samples = np.random.default_rng(0).uniform(-0.1, 0.1, rate + 160 * (rate != 44100))
    first, second = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    write_audio(first, samples, rate)
    write_audio(second, *read_audio(first), like=audio_info(first))
    assert len(read_audio(first, rate)[0]) == len(read_audio(second, rate)[0]) == len(samples)


def test_ffmpegs_m4a_comes_back_with_its_duration(studio):
    studio.ffmpeg("-i a.wav -ar 44100 -t 2.3456 a.m4a")
    stated = studio.probe("a.m4a")["streams"][0]["duration_ts"]
    assert audio_info("a.m4a").num_samples == stated
    assert studio.probe(studio.copy("a.m4a", "b.m4a"))["streams"][0]["duration_ts"] == stated


def test_the_default_track_is_read_unless_another_is_asked_for(studio):
    studio.ffmpeg(
        "-f lavfi -i anullsrc=d=1 -i a.wav -map 0 -map 1 -c:a flac -disposition:0 0 -disposition:1 default "
        "-metadata:s:0 language=deu -metadata:s:1 language=eng a.mkv"
    )
    with AudioReader("a.mkv") as reader:
        assert reader.note == "a.mkv: using audio track 2 (eng), not 1 (deu)"
        assert studio.time_of(1, reader.read()[:, 0]) == 1
    for track in (1, "1", "DEU"):
        assert not read_audio("a.mkv", track=track)[0].any()
    with pytest.raises(InputError, match=r"no audio track 3; the file has 1 \(deu\), 2 \(eng\)"):
        read_audio("a.mkv", track=3)
    with pytest.raises(InputError, match="no audio track 2"):
        read_audio("a.wav", track=2)


@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile a.mp3\n", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\na.mp3\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_opens_no_other_file(studio, text):
    studio.ffmpeg("-i a.wav a.mp3")
    Path("list.m3u8").write_text(text)
    assert len(studio.decode("list.m3u8")) >= 144000
    with pytest.raises(InputError, match="not audio"):
        read("list.m3u8")


def placed(times):
    frames = [Frame(np.full((960, 1), index + 1, np.float32), 48000, time) for index, time in enumerate(times)]
    return np.concatenate([frame.samples[:, 0] for frame in Timeline("a", 0.001, 0.5).place(frames)])


@pytest.mark.parametrize("seed", range(5))
def test_jitter_is_no_gap_and_drift_is_followed_without_holes(seed):
    rng, times = np.random.default_rng(seed), 0.02 * np.arange(500)
    assert len(placed(times + np.r_[0, rng.uniform(-0.008, 0.008, 497), 0, 0])) == 500 * 960
    drifting = times * (1 + rng.uniform(-0.002, 0.002))
    samples = placed(drifting)
    assert samples.all()
    np.testing.assert_allclose(np.searchsorted(samples, np.arange(1, 501)) / 48000, drifting, atol=0.002)


def test_an_overlap_is_cut_and_an_absurd_gap_refused():
    times = 0.02 * np.arange(100)
    assert len(placed(times - 0.03 * (times >= 1))) == 100 * 960 - 1440
    with pytest.raises(InputError, match="gap of 90,000 s"):
        placed(times + 90000 * (times >= 1))
