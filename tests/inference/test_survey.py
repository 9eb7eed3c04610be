"""Engines that hear the whole recording first. The stand-in gives each chunk to one output, by its loudness."""

import numpy as np
import pytest
import soundfile

import enhkit
from enhkit.audio import AudioReader, AudioWarning, Interval, write_rttm
from enhkit.cli import open_estimates
from enhkit.inference import Findings, Spool, Survey, SurveyingEngine, spool

RATE, HOP = 16000, 160


class Normalising(Survey):
    """The first output is the recording, and the second is that over its peak, which only a first pass can know."""

    def __init__(self, log):
        self.log = log
        self.heard = []

    def hear(self, chunk):
        self.heard.append(chunk)

    def conclude(self):
        self.peak = max((np.abs(chunk.samples).max() for chunk in self.heard), default=1)
        return Findings([Interval(0.25, 1.5, "s1")], ["a note"])

    def estimate(self, chunk):
        earlier = self.heard.pop(0)
        assert earlier.own == chunk.own and chunk.own.start % HOP == 0
        np.testing.assert_array_equal(earlier.samples, chunk.samples)
        return np.stack([chunk.samples, 0.5 * chunk.samples / self.peak])

    def close(self):
        self.log.append("closed")


class TwoPasses(SurveyingEngine):
    traits = enhkit.Traits(RATE, HOP, 0, 0, False, 2, False)

    def __init__(self):
        self.log = []

    def survey(self):
        return Normalising(self.log)


@pytest.mark.parametrize("size", [0, 1, RATE, 14400, 14401, 5 * RATE + 7])
def test_the_first_estimates_depend_on_the_last_samples(noise, size):
    x = noise(size)
    x[-1:] = 2
    engine = TwoPasses()
    with pytest.warns(AudioWarning, match="a note"):
        estimates = enhkit.load(engine, chunk_seconds=1).separate(x, RATE)
    np.testing.assert_allclose(estimates, [x, x / 4], atol=1e-6)
    assert engine.log == ["closed"]


@pytest.mark.parametrize("rate, channels", [(16000, 1), (44100, 2), (8000, 3)])
def test_blocks_that_come_once_give_what_an_array_does(noise, snr, monkeypatch, rate, channels):
    monkeypatch.setattr(spool, "IN_MEMORY", 1000)
    x = noise(3 * rate, 1) * np.float32([1, -0.5, 0.2][:channels])
    model = enhkit.load(TwoPasses(), chunk_seconds=1)

    def reused_buffer():
        buffer = np.empty((rate // 4, channels), np.float32)
        for block in np.split(x, 12):
            buffer[:] = block
            yield buffer

    with model.survey(reused_buffer(), rate) as surveyed:
        assert (surveyed.turns, surveyed.notes) == (model.turns(x, rate), ["a note"])
        estimates = np.concatenate(list(surveyed.blocks()), 1)
    with pytest.warns(AudioWarning):
        assert snr(estimates, model.separate(x, rate)) > 90
    assert snr(estimates[0], x) > 60


def test_a_bad_sample_closes_the_survey(noise):
    engine = TwoPasses()
    with pytest.raises(enhkit.InputError):
        enhkit.load(engine).separate(np.append(noise(RATE), np.nan), RATE)
    assert engine.log == ["closed"]


def test_other_engines_refuse_to_tell_turns(model_of, noise, cli, tmp_path):
    with pytest.raises(enhkit.ConfigError, match="who spoke when"):
        model_of(lambda x: x).turns(noise(RATE), RATE)
    soundfile.write(tmp_path / "in.wav", noise(RATE), RATE)
    status, _, error = cli("separate", tmp_path / "in.wav", "-o", tmp_path / "out", "--rttm", "--model", "denoise")
    assert status == 2 and "--rttm" in error and not (tmp_path / "out").exists()


def test_a_command_gets_estimates_of_either_engine_and_names_the_file_in_notes(model_of, noise, tmp_path, capsys):
    path = tmp_path / "in.wav"
    x = noise(RATE)
    soundfile.write(path, x, RATE, "FLOAT")
    cases = [
        (enhkit.load(TwoPasses()), [Interval(0.25, 1.5, "s1")], f"{path}: a note\n"),
        (model_of(lambda x: x), [], ""),
    ]
    for model, turns, said in cases:
        with AudioReader(path) as reader, open_estimates(model, reader, reader.blocks()) as estimates:
            sources = np.concatenate(list(estimates.blocks), 1)
        np.testing.assert_allclose(sources[0, :, 0], x, atol=1e-5)
        assert estimates.turns == turns
        assert capsys.readouterr().err == said


def test_a_spool_gives_back_any_array():
    arrays = [np.arange(6, dtype=np.int16).reshape(2, 3).T, np.zeros((0, 2)), np.float32([1.5])[::-1]]
    kept = Spool()
    for array in arrays:
        kept.put(array)
    for back, array in zip(kept, arrays, strict=True):
        np.testing.assert_array_equal(back, array, strict=True)
    kept.close()


def test_rttm_has_ten_columns_whatever_the_name(tmp_path):
    write_rttm(tmp_path / "a.rttm", "my talk\nSPEAKER", [Interval(0.25, 1.5, "s1")])
    assert (tmp_path / "a.rttm").read_text() == "SPEAKER my_talk_SPEAKER 1 0.250 1.250 <NA> <NA> s1 <NA> <NA>\n"
