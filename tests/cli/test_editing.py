"""`--keep`, `--removed` and `--loudness`, alone and together."""

import re

import numpy as np
import pytest
import soundfile

from enhkit import ConfigError
from enhkit.audio import find_audio, read_audio
from enhkit.cli.stretches import parse_stretch, restore

RATE = 16000


def integers(path):
    return soundfile.read(path, dtype="int16", always_2d=True)[0].astype(int)


def loudness_and_peak(ffmpeg, path):
    log = ffmpeg(f"-i {path} -vn -af ebur128=peak=true -f null -")[1]
    return [float(re.findall(rf"{name}: +(\S+)", log)[-1]) for name in ("I", "Peak")]


@pytest.fixture
def talk(sample, in_tmp_path):
    """Three seconds of quiet speech in noise, as `talk.wav`."""
    speech = read_audio(find_audio(sample / "speech/dev")[0], RATE)[0][: 3 * RATE]
    noisy = 0.03 * speech / speech.std() + 0.003 * np.random.default_rng(0).standard_normal(speech.shape)
    soundfile.write("talk.wav", noisy, RATE)


@pytest.mark.parametrize(
    "text, start, end",
    [("0-12.5", 0, 12.5), ("1:30-1:45.25", 90, 105.25), ("59:59-1:00:01", 3599, 3601), (" .5 – 90:00", 0.5, 5400)],
)
def test_times_are_read_as_a_player_shows_them(text, start, end):
    stretch = parse_stretch(text)
    assert (stretch.start, stretch.end) == (start, end)


@pytest.mark.parametrize("text", ["", "5", "5-", "-1-2", "3-3", "4-2", "1:75-3:00", "1,5-2", "1-2-3", "0-inf", "0-1e3"])
def test_other_times_are_refused(text):
    with pytest.raises(ConfigError, match="--keep"):
        parse_stretch(text)


@pytest.mark.parametrize("seed", range(10))
def test_stretches_fade_smoothly_however_the_blocks_are_cut(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(1200, (3, 2), replace=False))
    stretches = [parse_stretch(f"{start / 1000}-{end / 1000}") for start, end in times]
    cleaned = np.zeros((RATE, 1), np.float32)
    cuts = [0, *np.sort(rng.integers(RATE, size=20)), RATE]
    blocks = [restore(stretches, cleaned[a:b], cleaned[a:b] + 1, a, RATE) for a, b in zip(cuts, cuts[1:], strict=False)]
    share = np.concatenate(blocks)[:, 0]
    milliseconds = np.arange(RATE)[:, None] / 16
    inside = ((times[:, 0] <= milliseconds) & (milliseconds < times[:, 1])).any(1)
    near = ((times[:, 0] - 20 <= milliseconds) & (milliseconds < times[:, 1] + 20)).any(1)
    assert (share[inside] == 1).all() and (share[~near] == 0).all()
    assert abs(np.diff(share)).max() < 0.005


@pytest.mark.parametrize("command", ["enhance", "dereverb"])
def test_kept_stretches_are_the_input_and_cleaned_plus_removed_is_too(cli, record, command):
    rate = 22050
    original = integers(record("in/a.flac", (4 * rate, 2), rate))
    assert cli(command, "in", "-o", "plain")[0] == 0
    keep = ["--keep", "0-0.5", "--keep", "0:02.9-0:03.1", "--keep", "1:00-2:00"]
    status, _, errors = cli(command, "in", "-o", "out", "--removed", "noise", *keep)
    assert status == 0 and "--keep 1:00-2:00 lies after its end, at 4.0 s" in errors
    cleaned = integers("out/a.flac")
    assert abs(cleaned + integers("noise/a.flac") - original).max() <= 1
    for start, end, expected in [(0, 0.5, original), (2.9, 3.1, original), (0.52, 2.88, integers("plain/a.flac"))]:
        part = slice(round(start * rate), round(end * rate))
        np.testing.assert_array_equal(cleaned[part], expected[part])
    assert (cleaned[rate : 2 * rate] != original[rate : 2 * rate]).mean() > 0.9


@pytest.mark.parametrize("first_live", [0])
def test_a_beamformed_result_is_compared_with_its_microphone(cli, talk, first_live):
    channel = soundfile.read("talk.wav")[0]
    microphones = np.stack([np.roll(channel, delay) for delay in range(4)], 1)
    microphones[:, :first_live] = 0
    soundfile.write("array.wav", microphones, RATE)
    assert cli("enhance", "array.wav", "--beamform", "-o", "out.wav", "--removed", "noise.wav", "--keep", "1-2")[0] == 0
    original = integers("array.wav")[:, [first_live]]
    assert abs(integers("out.wav") + integers("noise.wav") - original).max() <= 1
    np.testing.assert_array_equal(integers("out.wav")[RATE : 2 * RATE], original[RATE : 2 * RATE])


@pytest.mark.parametrize("suffix", [".wav", ".mp3", ".m4a", ".opus"])
def test_the_written_file_has_the_loudness_and_does_not_clip(cli, talk, ffmpeg, names, suffix):
    status, _, errors = cli("enhance", "talk.wav", "-o", f"out/loud{suffix}", "--loudness", -14)
    assert status == 0 and "warning" not in errors and names("out") == [f"loud{suffix}"]
    loudness, peak = loudness_and_peak(ffmpeg, f"out/loud{suffix}")
    assert loudness == pytest.approx(-14, abs=0.1 if suffix == ".wav" else 0.5)
    assert peak <= (-1 if suffix == ".wav" else 0)


@pytest.mark.parametrize("layout", ["2.1", "quad", "5.1"])
def test_loudness_weighs_channels_by_their_places(cli, talk, ffmpeg, layout):
    ffmpeg(f"-i talk.wav -t 2 -af pan={layout}|c0=0.3*c0|c1=0.3*c0|c2=c0 many.wav")
    assert cli("enhance", "many.wav", "-o", "out.wav", "--loudness", -23)[0] == 0
    assert loudness_and_peak(ffmpeg, "out.wav")[0] == pytest.approx(-23, abs=0.15)


def test_loudness_comes_last_so_the_balance_and_what_was_removed_stay(cli, talk):
    for name, options in {"plain": [], "loud": ["--loudness", -24]}.items():
        outputs = ["-o", f"{name}.wav", "--removed", f"{name}_noise.wav"]
        assert cli("enhance", "talk.wav", *outputs, "--keep", "0-1", *options)[0] == 0
    plain, loud = integers("plain.wav"), integers("loud.wav")
    gain = loud.std() / plain.std()
    assert gain > 1.5
    np.testing.assert_allclose(loud, gain * plain, atol=gain + 1)
    np.testing.assert_array_equal(integers("loud_noise.wav"), integers("plain_noise.wav"))


@pytest.mark.parametrize("num_samples", [0, 1, 300])
def test_the_shortest_recordings_take_every_option(cli, record, num_samples):
    record("a.wav", (num_samples,))
    assert cli("enhance", "a.wav", "-o", "b.wav", "--removed", "c.wav", "--keep", "0-0.01", "--loudness", -16)[0] == 0
    assert soundfile.info("b.wav").frames == soundfile.info("c.wav").frames == num_samples


@pytest.mark.parametrize("option", ["--loudness=16", "--loudness=nan", "--keep=2-1", "--bit-rate=fast"])
def test_a_wrong_value_is_refused_before_anything_is_written(cli, record, names, option):
    record("a.wav")
    assert cli("enhance", "a.wav", option)[0] == 2
    assert names() == ["a.wav"]
