"""The bundled two-talker model, on a man and a woman whom it never heard."""

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import read_audio
from enhkit.losses import SiSnr, pit_loss
from enhkit.registry import get_registry
from enhkit.testing import check_model

RATE = 16000


@pytest.fixture(scope="module")
def model():
    return enhkit.load("two-talker")


@pytest.fixture(scope="module")
def talkers(sample):
    names = ["librivox/austen-0870.flac", "june/vm-review.flac"]
    voices = [read_audio(sample / "speech/dev" / name, RATE)[0][: 4 * RATE, 0] for name in names]
    return np.stack([0.05 * voice / voice.std() for voice in voices])


def test_it_separates_them_at_their_levels(model, talkers):
    estimates = model.separate(talkers.sum(0), RATE)
    loss, _ = pit_loss(SiSnr(), torch.from_numpy(estimates)[None], torch.from_numpy(talkers)[None])
    assert -loss > 9
    assert np.abs(20 * np.log10(estimates.std(1) / talkers.std(1))).max() < 2


def test_it_does_the_same_40_db_quieter(model, talkers):
    loud, quiet = (model.separate(talkers.sum(0) * gain, RATE) / gain for gain in (1, 0.01))
    assert np.square(loud - quiet).sum() < 0.01 * np.square(loud).sum()


def test_one_talker_leaves_one_output_quiet(model, talkers):
    for voice in talkers:
        low, high = sorted(model.separate(voice, RATE).std(1))
        assert low < high / 10


def test_talkers_who_take_turns_keep_their_outputs_across_long_pauses(model, talkers):
    order = [0, 1, 1, 0, 1, 0, 0, 1]
    turns = np.pad(talkers[order], ((0, 0), (0, 3 * RATE)))
    estimates = model.separate(turns.ravel(), RATE).reshape(2, len(order), -1)
    outputs = estimates.std(2).argmax(0)
    assert list(outputs ^ outputs[0]) == order


def test_it_passes_the_checks_and_is_small(model):
    check_model(model.module)
    assert sum(path.stat().st_size for path in get_registry().load("bundled", "two-talker").iterdir()) < 5e6
