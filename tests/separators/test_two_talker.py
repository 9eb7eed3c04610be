"""The bundled two-talker model, on a man and a woman whom it never heard."""

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import read_audio
from enhkit.losses import SiSnr, pit_loss
from enhkit.models.locate import locate_model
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
    assert -loss > 6
    assert np.abs(20 * np.log10(estimates.std(1) / talkers.std(1))).max() < 2


def test_it_does_the_same_40_db_quieter(model, talkers):
    loud, quiet = (model.separate(talkers.sum(0) * gain, RATE) / gain for gain in (1, 0.01))
    assert np.square(loud - quiet).sum() < 0.01 * np.square(loud).sum()


@pytest.mark.xfail(strict=True, reason="these weights still split some lone voices; see the model card")
def test_one_talker_leaves_one_output_quiet(model, talkers):
    for voice in talkers:
        low, high = sorted(model.separate(voice, RATE).std(1))
        assert low < high / 5


def test_it_passes_the_checks_and_is_small(model):
    check_model(model.module)
    assert sum(path.stat().st_size for path in locate_model("two-talker").iterdir()) < 5e6
