"""`enhance`, `separate` and `stream`, and the job planning that they share."""

import io
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

import enhkit


@pytest.fixture
def separator(tmp_path):
    config = {"separator": {"name": "rnn", "hidden": 8, "layers": 1}, "num_sources": 2}
    enhkit.save_model(enhkit.build_model(config), tmp_path / "separator")
    return tmp_path / "separator"


def test_a_file_comes_out_as_the_library_gives_it_and_the_same_each_time(cli, tmp_path, record):
    source = record(tmp_path / "noisy.wav", (70_000, 2), 44100, "PCM_24")
    assert cli("enhance", source, "--max-attenuation", 12)[:2] == (0, "")
    assert cli("enhance", source, "--max-attenuation", 12, "-o", tmp_path / "new/again.wav")[0] == 0
    result = tmp_path / "noisy_enhanced.wav"
    assert result.read_bytes() == (tmp_path / "new/again.wav").read_bytes()
    assert (soundfile.info(result).samplerate, soundfile.info(result).subtype) == (44100, "PCM_24")
    expected = enhkit.load("studio").enhance(*soundfile.read(source), max_attenuation=12)
    np.testing.assert_allclose(soundfile.read(result)[0], expected, atol=1e-5)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_folder_keeps_its_tree_and_survives_bad_files(cli, tmp_path, workers, record, names):
    for name in ("a.1.wav", "deep/b.flac", "deep/c.mp3"):
        record(tmp_path / "in" / name)
    record(tmp_path / "in/empty.wav", (0,))
    record(tmp_path / "wav.wav").rename(tmp_path / "in/film.amr")
    (tmp_path / "in/[red]\x1b.wav").write_text("hello")
    soundfile.write(tmp_path / "in/nan.wav", np.r_[np.zeros(140_000), np.nan], 16000, "FLOAT")
    status, _, errors = cli("enhance", tmp_path / "in", tmp_path / "absent.wav", "-o", tmp_path / "out", "-j", workers)
    assert status == 1
    assert names(tmp_path / "out") == ["a.1.wav", "deep/b.flac", "deep/c.mp3", "empty.wav", "film.wav"]
    assert soundfile.info(tmp_path / "out/empty.wav").frames == 0
    for message in (r"[red]\x1b.wav: not audio", "nan.wav: a NaN or infinite sample at 8.750 s", "3 of 8"):
        assert message in errors
    assert "absent.wav: No such file" in errors


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("in/a.wav -o in/a.wav", "would replace the input"),
        ("in -o in/../in", "would replace the input"),
        ("in/a.wav -o hard.wav", "would replace the input"),
        ("in -o link", "would replace the input"),
        ("in other -o out", "would both be written to out/a.wav"),
        ("other -o out", "would both be written to out/a.wav"),
        ("in -o out.wav", "needs one file"),
        ("in/a.wav -o out.wma", "cannot write this format"),
        ("in -o wav.scp", "is a file"),
        ("wav.scp -o out", "outside"),
        ("nothing -o out", "holds no recordings"),
        ("in -o out --shard 0/2", "K from 1 to N"),
        ("in -o out --max-attenuation nan", "0 or more"),
        ("in -o out --model denois", "denoise"),
        ("in -o out --set rat=1", "rate"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_written(cli, tmp_path, arguments, message, record, names):
    before = record(tmp_path / "in/a.wav").read_bytes()
    record(tmp_path / "other/a.wav")
    (tmp_path / "other/a.amr").touch()
    (tmp_path / "nothing").mkdir()
    (tmp_path / "link").symlink_to("in")
    os.link("in/a.wav", "hard.wav")
    (tmp_path / "wav.scp").write_text("../up in/a.wav\n")
    files = names(tmp_path)
    status, _, errors = cli("enhance", *arguments.split())
    assert status == 2 and message in errors
    assert names(tmp_path) == files and (tmp_path / "in/a.wav").read_bytes() == before


@pytest.mark.parametrize(
    "arguments", ["My team talk.wav", "My team talk.wav -o clean.wav", "talk.wav My team talk.wav -o out"]
)
def test_a_name_with_spaces_and_no_quotes_is_explained(cli, arguments, record, names):
    record("My team talk.wav")
    record("talk.wav")
    status, _, errors = cli("enhance", *arguments.split(), "--model", "denoise")
    assert status == 2 and "there is My team talk.wav; put quotes" in errors
    assert names() == ["My team talk.wav", "talk.wav"]


def test_an_output_without_its_option_is_explained(cli, record, names):
    record("noisy.wav")
    status, _, errors = cli("enhance", "noisy.wav", "clean.wav", "--model", "denoise")
    assert status == 1 and "put -o before it" in errors
    assert names() == ["noisy.wav", "noisy_enhanced.wav"]

    record("other.wav")
    record("noisy.wav other.wav")
    status, _, errors = cli("enhance", "noisy.wav", "other.wav", "--model", "denoise", "--overwrite")
    assert status == 0 and "note:" not in errors


def test_shards_of_a_table_do_each_recording_once(cli, tmp_path, record, names):
    source = record(tmp_path / "my take.flac")
    (tmp_path / "wav.scp").write_text(f"u1 {source}\nu2 {source}\nu3 cat '{source}' |\n")
    assert cli("enhance", tmp_path / "wav.scp", "-o", tmp_path / "out")[0] == 2
    for shard, expected in {"1/2": ["u1.flac", "u3.wav"], "2/2": ["u2.flac"], "4/4": []}.items():
        output = tmp_path / shard[0]
        assert cli("enhance", tmp_path / "wav.scp", "-o", output, "--allow-pipes", "--shard", shard)[0] == 0
        assert names(output) == expected


def test_separate_writes_a_file_for_each_source(cli, tmp_path, separator, record, names):
    source = record(tmp_path / "in/deep/talk.flac", rate=8000)
    record(tmp_path / "in/other.wav")
    assert cli("separate", tmp_path / "in", "-o", tmp_path / "out", "--model", separator, "--shard", "1/2")[0] == 0
    assert names(tmp_path / "out") == ["deep/talk_s1.wav", "deep/talk_s2.wav"]
    written = [soundfile.read(tmp_path / f"out/deep/talk_s{number}.wav")[0] for number in (1, 2)]
    np.testing.assert_allclose(written, enhkit.load(separator).separate(*soundfile.read(source)), atol=2e-5)
    status, _, errors = cli("enhance", source, "--model", separator)
    assert status == 2 and "use separate" in errors


def test_enhance_in_a_pipe(piped, tmp_path, record):
    source = record(tmp_path / "a.flac")
    status, output, errors = piped(source.read_bytes(), "enhance", "-", "-o", "-")
    assert (status, errors) == (0, b"")
    expected = enhkit.load("studio").enhance(*soundfile.read(source))
    np.testing.assert_allclose(soundfile.read(io.BytesIO(output))[0], expected, atol=2e-5)


def test_stream_equals_the_library(piped, tmp_path, separator, record):
    source = record(tmp_path / "a.wav", (9000, 2), 48000)
    audio = soundfile.read(source, dtype="int16")[0]
    status, output, errors = piped(audio.tobytes() + b"\0", "stream", "--rate", 48000, "--channels", 2)
    assert status == 0 and b"latency: 1680 samples" in errors and b"1 byte(s) were dropped" in errors
    expected = enhkit.load("denoise").enhance(audio, 48000)
    np.testing.assert_allclose(np.frombuffer(output, "<i2").reshape(-1, 2), expected, atol=1)

    output = piped(audio[:, 0].tobytes(), "stream", "--rate", 16000, "--model", separator)[1]
    expected = enhkit.load(separator).separate(audio[:, 0], 16000)
    np.testing.assert_allclose(np.frombuffer(output, "<i2").reshape(-1, 2).T, expected, atol=1)

    status, output, errors = piped(source.read_bytes(), "stream", "--rate", 48000)
    assert (status, output) == (1, b"") and b"not raw samples" in errors


def test_stream_answers_before_its_input_ends():
    command = [sys.executable, "-m", "enhkit", "stream", "--rate", "16000"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        os.write(process.stdin.fileno(), bytes(2 * 512))
        assert len(os.read(process.stdout.fileno(), 9999)) == 2 * 256
        assert len(process.communicate()[0]) == 2 * 256


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_stopping_leaves_no_file(tmp_path, name, record, names):
    number = getattr(signal, name)
    record(tmp_path / "in/a.wav", (2_000_000,), 2000)
    os.link(tmp_path / "in/a.wav", tmp_path / "in/b.wav")
    command = [sys.executable, "-m", "enhkit", "enhance", tmp_path / "in", "-o", tmp_path / "out", "-j", "2"]

    def as_in_a_terminal():
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as process:
        while not names(tmp_path / "out") and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + number and not names(tmp_path / "out")
