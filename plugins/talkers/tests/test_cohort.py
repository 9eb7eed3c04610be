"""The strangers' voices that a voice model keeps, and the recipe's script for them."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import enhkit
from enhkit.audio import find_audio, read_audio
from enhkit_talkers import VoiceEncoder
from enhkit_talkers.cohort import COHORT, USUAL_CROWDING, Cohort
from enhkit_talkers.encoder import BUNDLED, RATE

RECIPE = Path(__file__).parents[3] / "egs/voices"


@pytest.fixture
def folder(tmp_path):
    """A voice model without a cohort."""
    return shutil.copytree(BUNDLED, tmp_path / "voices", ignore=shutil.ignore_patterns(COHORT))


def speech_of(folder):
    return np.concatenate([read_audio(path, RATE)[0][:, 0] for path in find_audio(folder)])


def test_crowding_is_the_mean_cosine_with_the_nearest_tenth():
    axes = np.eye(3)
    cohort = Cohort(axes[[0] * 18 + [1] + [2]])
    np.testing.assert_allclose(cohort.excess(axes[:2]) + USUAL_CROWDING, [1, 0.5])


def test_the_bundled_cohort_is_in_the_bundled_models_space(sample):
    encoder = VoiceEncoder()
    voices = np.stack([encoder.embed(speech_of(sample / "speech/dev" / name), RATE) for name in ("librivox", "june")])
    cohort = Cohort.of_model(encoder)
    scrambled = np.random.default_rng(0).permutation(voices, axis=1)
    assert np.abs(cohort.excess(voices)).max() < 0.15 < -cohort.excess(scrambled).max()


def test_a_model_without_a_cohort_still_extracts(folder, sample):
    speech = speech_of(sample / "speech/dev/june")
    model = enhkit.load("one-talker", [f"engine.voices={folder}", "engine.people=1"])
    assert model.enhance(speech[: 4 * RATE], RATE, enrolment=speech[4 * RATE :]).std() > 0.9 * speech[: 4 * RATE].std()


@pytest.mark.parametrize("size", [0, 20, 200])
def test_a_cohort_that_is_cut_short_is_refused(folder, size):
    (folder / COHORT).write_bytes((BUNDLED / COHORT).read_bytes()[:size])
    with pytest.raises(enhkit.ConfigError, match=r"cohort\.npy is damaged"):
        enhkit.load("two-talker", [f"engine.voices={folder}"])


def test_another_models_cohort_is_refused(folder):
    np.save(folder / COHORT, np.eye(16))
    with pytest.raises(enhkit.ConfigError, match="for another voice model"):
        enhkit.load("two-talker", [f"engine.voices={folder}"])


def test_the_recipe_stores_the_voices_of_the_speech(folder, sample, monkeypatch):
    main = runpy.run_path(str(RECIPE / "cohort.py"))["main"]
    monkeypatch.setitem(main.__globals__, "SCENES", 3)
    main(folder, sample / "speech/dev")
    encoder = VoiceEncoder(folder)
    people = np.stack([encoder.embed(speech_of(path), RATE) for path in (sample / "speech/dev").iterdir()])
    voices = Cohort.of_model(encoder).voices
    assert len(voices) == 6 and (voices @ people.T).max(1).min() > 0.6
