"""Training the voice network: its scenes, their variation, and the teacher."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import signal

import enhkit
from enhkit.data import AudioPool
from enhkit.training import train
from enhkit_talkers import variation
from enhkit_talkers.speakers import SPEEDS, Speakers
from enhkit_talkers.teaching import Lessons, write_lessons

RATE = 16000
SIZE = 32


@pytest.fixture(scope="module")
def pool(sample):
    return AudioPool(sample / "speech/train", RATE)


@pytest.fixture(scope="module")
def teacher(pool, tmp_path_factory):
    """A teacher that gives each voice an axis of its own."""
    path = tmp_path_factory.mktemp("teacher") / "teacher.npz"
    axes = np.eye(SIZE)
    vectors = [[axes[[group * len(SPEEDS) + speed] * 2] for group in pool.groups] for speed in range(len(SPEEDS))]
    write_lessons(path, pool, vectors)
    return path


def small_config(sample, data=(), **task):
    folders = {"speech": str(sample / "speech/train"), "noise": str(sample / "noise/train")}
    scenes = {"name": "speakers", "rooms": 2, "count": 32, "reverb": 0} | folders | dict(data)
    return {
        "model": {"name": "voice-net", "hidden": 32, "dilations": [1], "wide": 32, "size": 16},
        "task": {"name": "speaker_labels", "voices": 30} | task,
        "data": {"train": scenes, "batch_size": 8, "workers": 0},
        "optimizer": {"lr": 0.01},
        "trainer": {"max_steps": 40, "validate_every": 4, "average": 0},
    }


def test_labels_follow_the_sound(sample):
    data = Speakers(sample / "speech/train", sample / "noise/train", snr_db=(80, 80), reverb=0, rooms=1, eq_db=0)
    items = enhkit.Batch.collate([data.item(0, np.random.default_rng(seed)) for seed in range(60)])
    talkers = items["activity"].sum(1)
    energies = items["mixture"].reshape(*talkers.shape, -1).var(-1)
    assert set(talkers.unique().tolist()) == {0, 1, 2} and items["leads"].sum(1).max() == 1
    assert energies[talkers == 0].mean() < 0.01 * energies[talkers > 0].mean()


def test_rumble_is_deep(sample):
    data = Speakers(sample / "speech/train", sample / "noise/train", rooms=1, rumble=1)
    with_rumble = np.stack([data.item(0, np.random.default_rng(seed))["mixture"] for seed in range(20)])
    data.rumble = 0
    without = np.stack([data.item(0, np.random.default_rng(seed))["mixture"] for seed in range(20)])
    hz, louder = signal.welch(with_rumble, RATE)
    gains = np.median(louder / signal.welch(without, RATE)[1], 0)
    assert gains[hz < 100].min() > 3 and gains[(hz > 1000) & (hz < 3000)].max() < 1.1


def test_it_learns_its_speakers(sample, tmp_path):
    train(small_config(sample), tmp_path)
    history = json.loads((tmp_path / "history.json").read_text())
    assert history[-1]["voice_loss"] < 0.7 * history[0]["voice_loss"]


def test_it_learns_from_a_teacher(sample, teacher, tmp_path):
    config = small_config(sample, {"teacher": str(teacher)}, teacher_weight=100)
    with pytest.raises(enhkit.ConfigError, match=f"model.size must be {SIZE}"):
        train(config, tmp_path / "narrow")
    config["model"] |= {"size": SIZE, "mean_reach": 25}
    config["trainer"] |= {"max_steps": 16, "validate_every": 16}
    train(config, tmp_path / "heeded")
    config["task"]["teacher_weight"] = 1e-6
    train(config, tmp_path / "ignored")
    heeded, ignored = (json.loads((tmp_path / run / "history.json").read_text())[-1] for run in ("heeded", "ignored"))
    assert heeded["teacher_loss"] < ignored["teacher_loss"] - 0.1


def test_a_teacher_is_missed_or_refused_by_name(sample, teacher, tmp_path):
    with pytest.raises(enhkit.ConfigError, match="a `teacher`"):
        train(small_config(sample, teacher_weight=1), tmp_path)
    with pytest.raises(enhkit.ConfigError, match="is for other speech"):
        Lessons(teacher, AudioPool(sample / "speech/dev", RATE))
    (tmp_path / "cut.npz").write_bytes(teacher.read_bytes()[:100])
    with pytest.raises(enhkit.ConfigError, match="is not a file that"):
        Lessons(tmp_path / "cut.npz", AudioPool(sample / "speech/dev", RATE))


def test_each_talker_is_taught_their_own_voice(sample, teacher):
    data = Speakers(sample / "speech/train", sample / "noise/train", rooms=1, teacher=teacher)
    items = enhkit.Batch.collate([data.item(0, np.random.default_rng(seed)) for seed in range(30)])
    speaking = items["activity"].any(-1)
    assert torch.equal(items["taught"].argmax(-1)[speaking], items["voices"][speaking])


def test_a_stretch_is_taught_by_the_parts_that_it_covers(pool, tmp_path):
    write_lessons(tmp_path / "parts.npz", pool, [[np.eye(4)] * len(pool)])
    size = pool.sizes[1]
    taught = Lessons(tmp_path / "parts.npz", pool).of_stretch(0, 1, size // 8, size // 2)
    np.testing.assert_allclose(taught / size, [1 / 8, 1 / 4, 0, 0], atol=1e-3)


def test_another_pitch_moves_the_harmonics_and_not_the_formant():
    pulses = np.arange(640) % 80 == 0  # 200 Hz, so a harmonic in every eighth bin.
    vowel = signal.lfilter(*signal.iirpeak(1500, 3, RATE), pulses)
    powers = torch.fft.rfft(torch.tensor(vowel).float() * torch.hann_window(640)).abs().square().expand(200, 1, -1)
    torch.manual_seed(0)
    moved = variation.with_other_pitch(powers)[:, 0]
    harmonics_per_bin = torch.fft.rfft(moved[:, :128], 1024).abs()[:, 64:].argmax(1).add(64) / 1024
    ratios = 1 / 8 / harmonics_per_bin
    assert ratios.min() < 0.8 and ratios.max() > 1.25
    centres = [spectra[..., :128] @ torch.arange(128.0) / spectra[..., :128].sum(-1) for spectra in (moved, powers[0])]
    assert (centres[0] / centres[1] - 1).abs().max() < 0.05


@pytest.mark.skipif(not find_spec("resemblyzer"), reason="needs Resemblyzer")
def test_resemblyzers_lessons_tell_the_speakers_apart(sample, pool, tmp_path):
    script = Path(__file__).parents[3] / "egs/voices/teach.py"
    subprocess.run([sys.executable, script, tmp_path / "teacher.npz", sample / "speech/train"], check=True)
    lessons = Lessons(tmp_path / "teacher.npz", pool)
    vectors = np.stack([lessons.of_stretch(1, clip, 0, size) for clip, size in enumerate(pool.sizes)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 2 * np.eye(len(pool))).argmax(1)
    assert np.array_equal(pool.groups[nearest], pool.groups)
