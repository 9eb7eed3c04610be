"""`separate` and `extract` with the bundled models, on a man and a woman in one room. No model has heard them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

import enhkit
from enhkit.audio import AudioWarning, find_audio, read_audio, resample
from enhkit.data import SimulatedRooms

RATE = 16000
TURN = 3 * RATE


def snr(estimate, reference):
    return 10 * np.log10(np.square(reference).sum() / (np.square(estimate - reference).sum() + 1e-20))


@pytest.fixture(scope="module")
def speech(sample):
    """Each one's dry speech."""
    folders = [sample / "speech/dev" / name for name in ("librivox", "june")]
    voices = [np.concatenate([read_audio(path, RATE)[0][:, 0] for path in find_audio(folder)]) for folder in folders]
    return [0.03 * voice / voice.std() for voice in voices]


@pytest.fixture(scope="module")
def talkers(speech):
    """Their images at one microphone, in four turns: he, she, both, he."""
    rooms = SimulatedRooms(rt60=(0.4, 0.4), distance=(1, 1))
    responses = rooms.draw(np.random.default_rng(0), 2, rooms.size(RATE), RATE)
    active = np.repeat([[1, 0, 1, 1], [0, 1, 1, 0]], TURN, 1)
    dry = np.stack([voice[: 4 * TURN] for voice in speech]) * active
    return fftconvolve(dry, responses, axes=1)[:, : 4 * TURN].astype(np.float32)


@pytest.fixture(scope="module")
def samples(speech):
    return [voice[4 * TURN :][: 8 * RATE] for voice in speech]


@pytest.fixture(scope="module")
def separator():
    return enhkit.load("two-talker")


@pytest.fixture(scope="module")
def extractor():
    return enhkit.load("one-talker")


def middle(turn):
    return slice(turn * TURN + RATE, (turn + 1) * TURN - RATE)


def test_whoever_speaks_alone_is_passed_undamaged(separator, talkers):
    mixture = talkers.sum(0)
    estimates = separator.separate(mixture, RATE)
    for turn, output in [(0, 0), (1, 1), (3, 0)]:
        np.testing.assert_allclose(estimates[output, middle(turn)], mixture[middle(turn)], atol=1e-7)
        assert not estimates[1 - output, middle(turn)].any()
    both = slice(2 * TURN, 3 * TURN)
    assert snr(estimates[:, both], talkers[:, both]) > 3  # The mixture has 0 dB.


def test_a_lone_talker_in_a_room_is_reported_and_left_whole(separator, talkers):
    with pytest.warns(AudioWarning, match="only one person"):
        first, second = separator.separate(talkers[0], RATE)
    np.testing.assert_allclose(first, talkers[0], atol=1e-7)
    assert not second.any()


@pytest.mark.parametrize("size", [1, 1281, RATE])
def test_silence_and_scraps_are_passed_on(separator, size):
    for audio in (np.zeros(size, np.float32), np.random.default_rng(0).normal(0, 0.01, size).astype(np.float32)):
        with pytest.warns(AudioWarning, match="no speech"):
            np.testing.assert_array_equal(separator.separate(audio, RATE), [audio, 0 * audio])


@pytest.mark.parametrize("person", [0, 1])
def test_extraction_gives_that_person_and_silence(extractor, talkers, samples, person):
    estimate = pickle.loads(pickle.dumps(extractor)).enhance(talkers.sum(0), RATE, enrolment=samples[person])
    assert snr(estimate, talkers[person]) > 7
    assert not estimate[middle(1 - person)].any()


def test_somebody_who_is_absent_gives_silence(extractor, talkers, samples):
    with pytest.warns(AudioWarning, match="nobody"):
        assert not extractor.enhance(talkers[0], RATE, enrolment=samples[1]).any()


def test_extraction_says_when_it_keeps_all_the_speech(extractor, talkers, samples):
    with pytest.warns(AudioWarning, match=r"all the speech is kept.*engine\.people"):
        extractor.enhance(talkers[0, :TURN], RATE, enrolment=samples[0])


@pytest.mark.parametrize("overrides", [[], ["engine.people=2"]])
def test_a_call_at_8_khz_is_split(talkers, overrides):
    call = resample(talkers.sum(0)[: 2 * TURN], RATE, 8000)
    turns = enhkit.load("two-talker", overrides).turns(call, 8000)
    assert [[label for start, end, label in turns if start < time < end] for time in (1.5, 4.5)] == [["s1"], ["s2"]]


def test_both_commands_run_without_torch_or_scipy(talkers, samples, tmp_path):
    soundfile.write(tmp_path / "my talk.wav", resample(talkers.sum(0), RATE, 44100)[:, None] * [1, 0.5], 44100)
    soundfile.write(tmp_path / "her.flac", samples[1], RATE)
    code = "import sys; sys.modules.update(torch=None, scipy=None); from enhkit.cli.main import main; main()"
    for arguments in (["separate", "-o", ".", "--rttm"], ["extract", "--voice", "her.flac"]):
        command = [sys.executable, "-c", code, *arguments, "my talk.wav"]
        said = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
        assert [line.split()[0] for line in said.splitlines()] == ["wrote"]

    her = resample(talkers[1], RATE, 44100)[:, None] * [1, 0.5]
    for name in ("s2", "extracted"):
        assert snr(soundfile.read(tmp_path / f"my talk_{name}.wav")[0], her) > 7
    rows = [line.split() for line in (tmp_path / "my talk.rttm").read_text().splitlines()]
    assert {row[1] for row in rows} == {"my_talk"}
    speaking = [
        sorted(row[7] for row in rows if 0 <= time - float(row[3]) <= float(row[4])) for time in (1.5, 4.5, 7.5, 10.5)
    ]
    assert speaking == [["s1"], ["s2"], ["s1", "s2"], ["s1"]]


@pytest.mark.parametrize(
    "kind, message", [("silent", "is silent"), ("short", "s of speech"), ("hiss", "s of speech"), ("text", "--voice")]
)
def test_a_useless_sample_is_refused_before_anything_is_written(cli, samples, tmp_path, kind, message):
    signals = {"silent": np.zeros(RATE), "short": samples[0][: RATE // 2]}
    signals["hiss"] = np.random.default_rng(0).normal(0, 0.01, 4 * RATE)
    if kind in signals:
        soundfile.write(tmp_path / "voice.wav", signals[kind], RATE)
    else:
        (tmp_path / "voice.wav").write_text("no audio")
    soundfile.write(tmp_path / "in.wav", samples[0], RATE)
    status, _, error = cli("extract", tmp_path / "in.wav", "--voice", tmp_path / "voice.wav", "-o", tmp_path / "out")
    assert status == 2 and message in error and not (tmp_path / "out").exists()


def test_extract_replaces_neither_the_sample_nor_an_earlier_result(cli, samples, tmp_path):
    for name in ("in", "voice", "in_extracted"):
        soundfile.write(tmp_path / f"{name}.wav", samples[0], RATE)
    command = ["extract", tmp_path / "in.wav", "--voice", tmp_path / "voice.wav"]
    assert "already exists" in cli(*command)[2]
    assert "would replace the input" in cli(*command, "-o", tmp_path / "voice.wav", "--overwrite")[2]
    for model in ("denoise", "two-talker"):
        assert "input enrolment" in cli(*command, "--model", model)[2]


def test_info_describes_the_extractor(cli):
    status, table, error = cli("info", "one-talker")
    assert (status, error) == (0, "") and "enrolment (once)" in table


def test_any_separator_of_two_can_run_on_the_engine(talkers, tmp_path):
    for count in (2, 3):
        module = enhkit.build_model({"rate": 8000, "num_sources": count, "separator": {"name": "rnn", "hidden": 8}})
        enhkit.save_model(module, tmp_path / str(count))
    turns = enhkit.load(tmp_path / "2", ["engine=talkers"]).turns(talkers.sum(0)[: 2 * TURN], RATE)
    assert (turns[0].label, turns[-1].label) == ("s1", "s2")
    with pytest.raises(enhkit.ConfigError, match="two talkers"):
        enhkit.load(tmp_path / "3", ["engine=talkers"])


@pytest.mark.parametrize("name", ["two-talker", "one-talker"])
def test_a_key_of_the_engine_without_its_prefix_gets_a_hint(name):
    with pytest.raises(enhkit.ConfigError, match=r"Did you mean engine\.people=2\?"):
        enhkit.load(name, ["people=2"])
