"""Each channel keeps its loudspeaker, and the file its codec and quality."""

import numpy as np
import pytest
import soundfile

from enhkit import ConfigError, InputError
from enhkit.audio import audio_info, parse_bit_rate, read_audio, write_audio

LAYOUTS = {
    "3.0": "FL FR FC",
    "2.1": "FL FR LFE",
    "quad": "FL FR BL BR",
    "4.0": "FL FR FC BC",
    "5.0": "FL FR FC BL BR",
    "5.1": "FL FR FC LFE BL BR",
    "5.1(side)": "FL FR FC LFE SL SR",
    "6.1": "FL FR FC LFE BC SL SR",
    "7.1": "FL FR FC LFE BL BR SL SR",
}
TONES = {"FL": 300, "FR": 400, "FC": 500, "LFE": 60, "BL": 600, "BR": 700, "BC": 800, "SL": 900, "SR": 1000}


def make(studio, layout, output):
    """A file with a tone of its own for each loudspeaker; gives the tones in WAV's order."""
    tones = [TONES[speaker] for speaker in LAYOUTS[layout].split()]
    expression = "|".join(f"0.2*sin(2*PI*{tone}*t)" for tone in tones)
    studio.ffmpeg(f"-f lavfi -i aevalsrc={expression}:c={layout}:s=48000:d=0.5 {output}")
    return tones


def heard(samples):
    """The tone of each channel in Hz, or 0 for silence."""
    spectra = np.abs(np.fft.rfft(samples[4800:14400], axis=0))
    return (5 * spectra.argmax(0) * (spectra.max(0) > 100)).tolist()


@pytest.mark.parametrize(
    "layout, output",
    [("5.1", name) for name in ("a.opus", "a.ogg", "a.flac", "a.m4a", "-c:a alac a.m4a", "a.caf", "a.aiff")]
    + [("5.1(side)", "a.flac"), ("5.1(side)", "-c:a ac3 a.mka"), ("5.1(side)", "-c:a eac3 a.mp4"), ("5.1", "a.mka")]
    + [("7.1", "a.opus"), ("7.1", "a.m4a"), ("5.1", "-c:a pcm_s24le a.mov"), ("6.1", "a.ogg"), ("3.0", "a.opus")]
    + [("5.0", "-mapping_family 1 a.webm"), ("6.1", "-mapping_family 1 a.opus"), ("2.1", "a.w64"), ("2.1", "a.caf")]
    + [("quad", "a.m4a"), ("4.0", "a.flac"), ("2.1", "a.flac"), ("2.1", "-c:a ac3 a.mka")],
)
def test_channels_keep_their_places_both_ways(studio, layout, output):
    name, tones = output.split()[-1], make(studio, layout, output)
    make(studio, layout, "in.wav")
    before = studio.probe(name)["streams"][0]
    for source, target in [(name, "out.wav"), (name, f"same_{name}"), ("in.wav", f"from_wav_{name}")]:
        assert heard(studio.decode(studio.copy(source, target), len(tones))) == tones, target
    after = studio.probe(f"same_{name}")["streams"][0]
    assert (after["codec_name"], after.get("channel_layout")) == (before["codec_name"], before.get("channel_layout"))
    named = before.get("channel_layout", layout)  # Some formats call 5.1's surround pair "side".
    assert studio.probe("out.wav")["streams"][0]["channel_layout"] in (layout, named)


def test_a_mov_keeps_its_own_order_of_channels(studio):
    tones = make(studio, "7.1", "-c:a pcm_s24le a.mov")  # Older FFmpegs label it with the side pair first.
    assert heard(studio.decode(studio.copy("a.mov", "b.mov"), 8)) == tones
    assert audio_info("b.mov").layout == audio_info("a.mov").layout


def test_a_layout_that_the_codec_lacks_gets_silent_channels_or_is_refused(studio):
    make(studio, "2.1", "in.wav")
    assert heard(studio.decode(studio.copy("in.wav", "a.opus"), 6)) == [300, 400, 0, 60, 0, 0]
    with pytest.raises(InputError, match=r"MP3 cannot hold these 3 channels \(FL FR LFE\)"):
        studio.copy("in.wav", "a.mp3")


@pytest.mark.parametrize("channels", [3, 4, 5, 6, 7, 8])
@pytest.mark.parametrize("suffix", [".opus", ".ogg", ".m4a", ".flac", ".mka", ".mov"])
def test_channels_without_a_layout_keep_their_order(tmp_path, suffix, channels):
    tones = [300, 400, 500, 60, 600, 700, 800, 900][:channels]
    write_audio(tmp_path / f"a{suffix}", 0.2 * np.sin(2 * np.pi * np.outer(np.arange(24000) / 48000, tones)), 48000)
    assert heard(read_audio(tmp_path / f"a{suffix}")[0]) == tones


def test_an_array_is_given_no_loudspeakers(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((99, 6)), 48000)
    for name in ("b.wav", "b.opus"):
        write_audio(tmp_path / name, *read_audio(tmp_path / "a.wav"), like=audio_info(tmp_path / "a.wav"))
        assert audio_info(tmp_path / name).layout is None


def bit_rate(studio, name):
    packets = studio.probe(name, "-show_packets")["packets"]
    return sum(8 * int(packet["size"]) for packet in packets) / 3


@pytest.mark.parametrize(
    "output",
    ["-b:a 320k a.mp3", "-b:a 32k a.mp3", "-q:a 0 a.mp3", "-q:a 9 a.ogg", "-b:a 200k a.opus", "-b:a 180k a.m4a"]
    + ["-b:a 200k a.webm", "-c:a ac3 -b:a 448k a.mka", "-c:a mp2 -b:a 256k a.mkv", "-c:a libvorbis -q:a 8 a.webm"]
    + ["-c:a flac a.oga", "-c:a alac -sample_fmt s32p a.m4a", "-c:a ac3 a.m4a", "-c:a libopus a.ogg"],
)
def test_codec_and_bit_rate_are_kept(studio, output):
    soundfile.write("white.wav", np.random.default_rng(0).normal(0, 0.1, 144000), 48000)
    studio.ffmpeg(f"-i white.wav {output}")
    name = output.split()[-1]
    copy = studio.copy(name, f"copy_{name}")
    assert studio.probe(copy)["streams"][0]["codec_name"] == studio.probe(name)["streams"][0]["codec_name"]
    assert 0.95 < bit_rate(studio, copy) / bit_rate(studio, name) < 1.5


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.opus", "a.ogg"])
def test_a_bit_rate_can_be_set(studio, name):
    soundfile.write("white.wav", np.random.default_rng(0).normal(0, 0.1, 144000), 48000)
    for wanted in (64000, 160000):
        assert bit_rate(studio, studio.copy("white.wav", name, bit_rate=wanted)) == pytest.approx(wanted, rel=0.25)


@pytest.mark.parametrize("text", ["", "fast", "0", "-5k", "1e9", "99999k"])
def test_a_senseless_bit_rate_is_refused(text):
    with pytest.raises(ConfigError, match="such as 192k"):
        parse_bit_rate(text)


@pytest.mark.parametrize("rate, channels", [(16000, 1), (44100, 1), (44100, 2)])
@pytest.mark.parametrize("kilobits", [48, 128, 160, 192, 224, 256, 320])
def test_an_mp3_keeps_its_level(tmp_path, rate, channels, kilobits):
    tone = 0.2 * np.sin(np.arange(rate // 2) * np.full((channels, 1), 0.1)).T
    write_audio(tmp_path / "a.mp3", tone, rate, bit_rate=1000 * kilobits)
    assert read_audio(tmp_path / "a.mp3")[0].std() == pytest.approx(tone.std(), rel=0.005)
