"""Who is who, on made-up evidence whose truth is known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from enhkit_talkers import census
from enhkit_talkers.cohort import NO_COHORT, Cohort
from enhkit_talkers.decoding import viterbi
from enhkit_talkers.encoder import STEP, STEP_SECONDS, unit
from enhkit_talkers.evidence import Evidence
from enhkit_talkers.surveys import EveryTalker, OneTalker
from enhkit_talkers.timeline import route

TURN = 40


def evidence_of(script, seed=0, cosine=0):
    """`TURN` steps for each word: "ab" is a in the first half and b in the second, and "aa" is a, torn in two."""
    rng = np.random.default_rng(seed)
    own = unit(rng.standard_normal((3, 128)))
    voices = dict(zip("abc", np.sqrt(1 - cosine) * own + np.sqrt(cosine / 128), strict=True))
    halves = np.repeat([[voices[letter] for letter in word] for word in script.split()], TURN, 0)
    overlap = np.repeat([0.05 if word[0] == word[1] else 0.8 for word in script.split()], TURN)

    def noisy(vectors):
        return unit(vectors + 0.1 * rng.standard_normal(vectors.shape))

    return Evidence(noisy(halves.mean(1)), noisy(halves), np.ones((len(halves), 2)), np.ones(len(halves)), overlap)


def kept_turns(evidence, sample, people=None, cohort=NO_COHORT):
    """Whether extraction keeps the first half in the middle of each word of the script."""
    survey = OneTalker(None, None, people, sample, cohort)
    wanted, _ = survey.decide(evidence, len(evidence) * STEP_SECONDS)
    survey.close()
    return wanted[0, 0, TURN // 2 :: TURN].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_finds_what_an_exhaustive_search_does(seed):
    rng = np.random.default_rng(seed)
    scores, costs = rng.standard_normal((6, 3)), rng.random(6)
    distances = np.abs(np.arange(3)[:, None] - np.arange(3))

    def total(path):
        return scores[np.arange(6), path].sum() - costs[1:] @ distances[path[:-1], path[1:]]

    best = max(product(range(3), repeat=6), key=total)
    path, score = viterbi(scores, distances, costs)
    assert tuple(path) == best and score == pytest.approx(total(best))


@pytest.mark.parametrize("script", ["aa aa aa", "ab ba ab", "aa bb ab ba aa", "aa bb cc aa bc ab"])
def test_each_half_goes_to_its_owner(script):
    found = census.find_voices(evidence_of(script))
    owners = found.owners[TURN // 2 :: TURN].ravel()
    letters = script.replace(" ", "")
    assert found.num_voices == len(set(letters)) == len(set(zip(letters, owners, strict=True))) == len(set(owners))


@pytest.mark.parametrize(("script", "people"), [("aa bb aa bb", 1), ("ab ba ab ba", 2)])
def test_very_similar_voices_are_two_people_only_if_they_speak_at_once(script, people):
    assert census.find_voices(evidence_of(script, cosine=0.85)).num_voices == people


def test_overlap_that_the_separator_does_not_find_makes_no_second_person():
    evidence = evidence_of("ab ba ab ba", cosine=0.85)
    assert census.find_voices(replace(evidence, energies=evidence.energies * [1, 1e-3])).num_voices == 1


def test_the_scale_of_a_voice_models_vectors_does_not_matter():
    evidence = evidence_of("aa bb ab aa")
    scaled = replace(evidence, mixture=evidence.mixture * 40, halves=evidence.halves * 40).normalised()
    np.testing.assert_allclose(scaled.mixture, evidence.mixture)
    np.testing.assert_allclose(scaled.halves, evidence.halves)


def test_a_known_number_of_people_overrules_the_count():
    assert census.find_voices(evidence_of("aa bb cc"), people=2).num_voices == 2
    assert census.find_voices(evidence_of("aa bb"), people=1).num_voices == 1
    brief = evidence_of("aa aa bb")[: 2 * TURN + 15]
    assert [census.find_voices(brief, people).num_voices for people in (None, 2)] == [1, 2]


@pytest.mark.parametrize(
    ("script", "people", "kept"),
    [
        ("aa bb cc", None, [True, True, False]),
        ("aa bb cc", 3, [True, False, False]),
        ("aa bb cc ab", None, [True, False, False]),
    ],
)
def test_extraction_keeps_both_voices_of_one_person_unless_they_are_known_to_be_two(script, people, kept):
    evidence = evidence_of(script)
    first, second = (unit(evidence.mixture[start : start + TURN].sum(0)) for start in (0, TURN))
    assert kept_turns(evidence, unit(first + 0.9 * second), people)[:3] == kept


@pytest.mark.parametrize(("cosines", "kept"), [((0.5, 0.45), [True, True]), ((0.8, 0.58), [True, False])])
def test_a_second_voice_is_kept_if_the_sample_cannot_tell_it_from_the_nearest(cosines, kept):
    evidence = evidence_of("aa bb cc")
    voices = unit(evidence.mixture.reshape(3, TURN, -1).sum(1))
    known = np.linalg.lstsq(voices, [*cosines, 0])[0]
    unrelated = np.linalg.svd(voices)[2][-1]
    assert kept_turns(evidence, known + np.sqrt(max(1 - known @ known, 0)) * unrelated) == [*kept, False]


@pytest.mark.parametrize(("cosine", "kept"), [(0.7, True), (0.55, False)])
def test_a_second_voice_is_kept_if_it_is_very_like_the_nearest(cosine, kept):
    evidence = evidence_of("aa bb aa bb", cosine=cosine)
    sample = unit(evidence.mixture[:TURN].sum(0))
    assert census.find_voices(evidence, None, sample).num_voices == 2
    assert kept_turns(evidence, sample) == [True, kept] * 2


@pytest.mark.parametrize("seed", range(3))
def test_a_third_person_who_speaks_less_than_the_others_is_found(seed):
    assert census.find_voices(evidence_of("aa bb " * 8 + "cc", seed, cosine=0.4)).num_voices == 3


@pytest.mark.parametrize(("cosine", "people"), [(0.2, 3), (0.5, 2)])
def test_a_brief_turn_is_another_persons_only_if_the_voice_is_unmistakable(cosine, people):
    evidence = evidence_of("aa bb aa bb cc", cosine=cosine)[: 4 * TURN + 25]
    assert census.find_voices(evidence).num_voices == people


def strangers(shared):
    """Each has this cosine with what the voices of `evidence_of` have in common."""
    own = unit(np.random.default_rng(9).standard_normal((200, 128)))
    return Cohort(unit(np.sqrt(1 - shared**2) * own + shared / np.sqrt(128)))


@pytest.mark.parametrize(("shared", "people"), [(0.8, 3), (0, 2)])
def test_a_similar_third_voice_is_another_persons_if_many_strangers_sound_so(shared, people):
    evidence = evidence_of("aa bb ab ab cc cc", cosine=0.55)
    assert census.find_voices(evidence, cohort=strangers(shared)).num_voices == people


@pytest.mark.parametrize(("shared", "kept"), [(0.9, False), (0, True)])
def test_a_voice_is_not_the_samples_if_many_strangers_are_as_like_it(shared, kept):
    evidence = evidence_of("aa aa bb", cosine=0.5)
    sample = unit(evidence.mixture[-TURN:].sum(0))
    assert kept_turns(evidence[: 2 * TURN], sample, cohort=strangers(shared)) == [kept] * 2


@pytest.mark.parametrize(("first_half_holds", "people"), [("a", 2), ("ab", 1), ("", 1)])
def test_similar_voices_are_two_people_if_the_separator_keeps_them_apart(first_half_holds, people):
    script = "aa bb " + "aa " * 16
    in_first = np.repeat([word[0] in first_half_holds for word in script.split()], TURN)
    evidence = replace(evidence_of(script, cosine=0.62), energies=np.stack([in_first, ~in_first], 1) + 1e-3)
    assert census.find_voices(evidence).num_voices == people


def with_faint(letter, script, **options):
    """That person is 35 dB below the others."""
    evidence = evidence_of(script, **options)
    levels = np.repeat([10**-3.5 if letter in word else 1 for word in script.split()], TURN)
    return replace(evidence, energies=evidence.energies * levels[:, None])


@pytest.mark.parametrize("pieces", [96, 8])
@pytest.mark.parametrize("people", [None, 2, 3])
def test_talk_in_the_background_takes_nobodys_output(people, pieces, monkeypatch):
    monkeypatch.setattr(census, "MAX_PIECES", pieces)
    wanted, _ = EveryTalker(None, None, people).decide(with_faint("c", "aa bb aa bb" + " cc" * 12, cosine=0.3), 51.2)
    assert wanted[:, 0, TURN // 2 : 4 * TURN : TURN].tolist() == [[True, False] * 2, [False, True] * 2]


@pytest.mark.parametrize("people", [None, 2])
def test_a_faint_person_gets_the_output_that_is_free(people):
    wanted, _ = EveryTalker(None, None, people).decide(with_faint("b", "aa aa bb bb bb"), 16.0)
    assert wanted[1, 0, TURN // 2 :: TURN].tolist() == [False, False, True, True, True]


def test_a_lone_talker_after_a_much_louder_noise_stays_one_person():
    evidence = evidence_of("cc " + "aa bb " * 4, cosine=0.85)  # a and b are one person's tones.
    evidence.energies[:TURN] *= 1e4
    assert census.find_voices(evidence.only_in(np.arange(len(evidence)) >= 2 * TURN)).num_voices == 1


def test_extraction_finds_a_faint_person():
    evidence = with_faint("c", "aa bb cc cc cc")
    assert kept_turns(evidence, unit(evidence.mixture[-TURN:].sum(0))) == [False, False, True, True, True]


@pytest.mark.parametrize("seed", range(3))
def test_extraction_finds_somebody_who_speaks_once_in_a_long_meeting(seed):
    evidence = evidence_of("cc " + "aa bb " * 32, seed, cosine=0.4)
    sample = unit(evidence_of("cc", seed, cosine=0.4).mixture.sum(0))
    assert kept_turns(evidence, sample) == [True] + [False] * 64


def test_a_long_recording_is_searched_in_pieces_and_assigned_whole(monkeypatch):
    monkeypatch.setattr(census, "MAX_PIECES", 4)
    found = census.find_voices(evidence_of("aa " * 8 + "bb " * 4))
    assert (
        found.num_voices == 2 and (found.owners[::TURN, 0] == found.owners[0, 0]).tolist() == [True] * 8 + [False] * 4
    )


def test_a_third_person_is_reported_and_has_turns_of_their_own():
    wanted, findings = EveryTalker(None, None).decide(evidence_of("cc aa aa bb bb bb"), 19.0)
    assert [turn.label for turn in findings.turns] == ["s3", "s1", "s2"] and findings.turns[-1].end == 19.0
    assert "3 people" in findings.notes[0] and (wanted.sum(0) == 1).all()


def test_routing_loses_nothing_and_never_clicks():
    first = np.random.default_rng(0).random((2, 50)) < 0.5
    halves = np.float32([[0.3], [0.7]]) * np.ones(50 * STEP - 5, np.float32)
    outputs = route(np.stack([first, ~first]), halves.sum(0), halves)
    np.testing.assert_allclose(outputs.sum(0), 1, atol=1e-6)
    assert np.abs(np.diff(outputs)).max() < 0.01 and np.ptp(outputs) == pytest.approx(1)
