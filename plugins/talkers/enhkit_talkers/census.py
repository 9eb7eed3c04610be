"""Finding how many people speak in a recording, and what they sound like.

It begins with one voice. Each round tries several ways to add another, and keeps the one that fits best among those
in which the voices seem to be different people. Those who are much fainter than the rest are sought last.
"""

from collections.abc import Iterator

import numpy as np

from enhkit_talkers.cohort import NO_COHORT, Cohort
from enhkit_talkers.decoding import Assignment, assign, half_weights
from enhkit_talkers.encoder import STEP_SECONDS, unit
from enhkit_talkers.evidence import Evidence

MAX_VOICES = 6
#: Two voices are one person's above this cosine, once it is corrected for how little speech each is estimated from.
SAME_PERSON = 0.55
#: The same from the third voice on, when it is also corrected for how common the voices are. For the second voice
#: that correction can lose people in real meetings, whose voices are unlike the cohort's.
SAME_OF_SEVERAL = 0.5
#: Those limits are this much higher for two voices that the separator keeps in different halves.
PARTED_WEIGHT = 0.2
#: A third voice and those after it must also raise the score by this much for each step of speech.
MIN_GAIN = 0.02
#: A second voice that raises it by this much is a person however alike the two are, as when they speak at once.
SURE_GAIN = 0.06
#: What any further voice gains in all, by fitting the noise of the estimates. That does not count.
CHANCE_GAIN = 7.0
#: A voice in the recording is sought as an expected one only above this cosine.
SOUGHT_LIKENESS = 0.35
#: A voice that beats both that and the cosines of all voices before it, by this much, is a person. A part of one
#: person's speech is seldom nearer than the whole, since it has more estimation noise.
NEARER = 0.06
#: In a voice that is estimated from this much speech, half of the variance is estimation noise.
NOISE_SECONDS = 1.0
#: A voice must speak for this long, and for this share of all the speech. Overlap counts twice.
MIN_SECONDS = 2.2
MIN_SHARE = 0.01
#: Where all voices are below this cosine, a further one needs only this gain for each step, and these seconds in the
#: foreground.
UNMISTAKABLE = 0.45
UNMISTAKABLE_GAIN = 0.007
UNMISTAKABLE_SECONDS = 1.6
#: New voices are sought among windows of this many steps.
WINDOW = 16
#: How many of the windows that fit the known voices worst are tried as a new voice.
NUM_OUTLIERS = 2
#: How often voices are fitted to the windows, and then to the path through the steps.
WINDOW_ROUNDS = 4
PATH_ROUNDS = 2
#: A longer recording is searched in this many pieces of `PIECE_STEPS`, evenly spread: 8 minutes in all.
MAX_PIECES = 96
PIECE_STEPS = 64


def find_voices(
    evidence: Evidence, people: int | None = None, expected: np.ndarray | None = None, cohort: Cohort = NO_COHORT
) -> Assignment:
    """Assign all steps to the recording's voices.

    Args:
        evidence: Of the whole recording.
        people: How many speak, if that is known. That many voices are then found, however alike they are.
        expected: A voice, `(size,)`, whose owner is then found even if they speak little, or sound like another.
        cohort: Tells how common a voice is.
    """
    excerpt = _excerpt(evidence)
    most = people or MAX_VOICES
    found = _as_one_voice(excerpt)
    if evidence.salience[~evidence.foreground].sum() * STEP_SECONDS >= MIN_SECONDS:
        # The foreground comes first, or talk in the background would take the place of somebody in it.
        foreground = _excerpt(evidence.only_in(evidence.foreground))
        voices = _add_voices(_as_one_voice(foreground), most, False, expected, cohort).voices
        if len(voices) == most:  # Fitted again, one of them would drift to the background.
            return assign(evidence, voices)
        if len(voices) > 1:
            found = assign(excerpt, voices)
    found = _add_voices(found, most, people is not None, expected, cohort)
    return found if excerpt is evidence else _fit(evidence, found.voices)


def _as_one_voice(evidence: Evidence) -> Assignment:
    return _fit(evidence, unit(_windows(evidence).sum(0, keepdims=True)))


def _add_voices(
    found: Assignment, most: int, is_known: bool, expected: np.ndarray | None, cohort: Cohort
) -> Assignment:
    """Add voices up to `most`, for as long as each is another person, or regardless if that number `is_known`."""
    windows = _windows(found.evidence)
    while found.num_voices < most:
        fitted = [_fit(found.evidence, voices) for voices in _with_one_more(found, windows, expected)]
        plausible = [candidate for candidate in fitted if candidate.seconds.min() > 0]
        if not is_known:
            plausible = [each for each in plausible if _has_another_person(each, found, expected, cohort)]
        if not plausible:
            break
        found = max(plausible, key=lambda candidate: candidate.score)
    return found


def _most_alike(found: Assignment, cohort: Cohort) -> float:
    """The highest cosine between two of the voices, corrected as for `SAME_OF_SEVERAL`."""
    gains = np.sqrt(1 + NOISE_SECONDS / found.seconds)  # Spearman's correction for attenuation.
    excess = cohort.excess(found.voices, gains)
    alike = found.voices @ found.voices.T * np.outer(gains, gains) - (excess[:, None] + excess) / 2
    return float((alike - PARTED_WEIGHT * found.parted)[np.triu_indices(found.num_voices, 1)].max())


def _has_another_person(candidate: Assignment, found: Assignment, expected: np.ndarray | None, cohort: Cohort) -> bool:
    """Whether a candidate with one more voice than was found has one more person, and not one person twice."""
    seconds = candidate.seconds
    least_seconds = (seconds + candidate.seconds_together.sum(1)).min()
    gain = candidate.score - found.score
    steps = candidate.evidence.speech.sum()
    most_alike = _most_alike(candidate, cohort if found.num_voices > 1 else NO_COHORT)

    if least_seconds < MIN_SHARE * seconds.sum():
        return False
    is_unmistakable = most_alike < UNMISTAKABLE and candidate.foreground_seconds.min() > UNMISTAKABLE_SECONDS
    if is_unmistakable and gain > CHANCE_GAIN + UNMISTAKABLE_GAIN * steps:
        return True
    if least_seconds < MIN_SECONDS:
        return False
    if expected is not None:
        nearer = (candidate.voices @ expected).max() - (found.voices @ expected).max(initial=SOUGHT_LIKENESS)
        if nearer > NEARER and gain > CHANCE_GAIN:
            return True
    if found.num_voices == 1:
        return bool(gain > (0 if most_alike < SAME_PERSON else CHANCE_GAIN + SURE_GAIN * steps))
    return bool(most_alike < SAME_OF_SEVERAL and gain > CHANCE_GAIN + MIN_GAIN * steps)


def _fit(evidence: Evidence, voices: np.ndarray) -> Assignment:
    """Viterbi training: assign the steps to the voices, and estimate the voices again from their steps."""
    for _ in range(PATH_ROUNDS):
        found = assign(evidence, voices)
        voices = found.voices
    return found


def _with_one_more(found: Assignment, windows: np.ndarray, expected: np.ndarray | None) -> Iterator[np.ndarray]:
    """Guesses at the voices, `(K + 1, size)`, if there is one more than was found."""
    voices = found.voices
    if len(voices) == 1:  # The separator may have told two people apart.
        weights = half_weights(found.evidence) * found.evidence.overlap[:, None]
        yield unit(np.einsum("th,thd->hd", weights, found.evidence.halves))
    if expected is not None:
        yield np.vstack([voices, expected])

    fits = windows @ voices.T
    unexplained = np.linalg.norm(windows, axis=1) - fits.max(1)
    for window in np.argsort(-unexplained)[:NUM_OUTLIERS]:
        yield _cluster(windows, np.vstack([voices, unit(windows[window])]))

    for index, voice in enumerate(voices):  # A voice may be two, which lie along its principal axis.
        own = fits.argmax(1) == index
        residuals = windows[own] - fits[own, index, None] * voice
        axis = np.linalg.eigh(residuals.T @ residuals)[1][:, -1]
        yield _cluster(windows, np.vstack([np.delete(voices, index, 0), unit(voice + axis), unit(voice - axis)]))


def _cluster(windows: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """Spherical k-means, from `voices`."""
    for _ in range(WINDOW_ROUNDS):
        nearest = (windows @ voices.T).argmax(1)
        voices = unit((nearest == np.arange(len(voices))[:, None]) @ windows)
    return voices


def _windows(evidence: Evidence) -> np.ndarray:
    """The sums of voice vectors, `(count, size)`: of the mixture where one speaks, and of the halves where two do."""
    starts = np.arange(0, len(evidence), WINDOW)
    alone = evidence.mixture * (evidence.salience * (1 - evidence.overlap))[:, None]
    together = evidence.halves * (half_weights(evidence) * evidence.overlap[:, None])[..., None]
    return np.vstack([np.add.reduceat(vectors, starts) for vectors in (alone, together[:, 0], together[:, 1])])


def _excerpt(evidence: Evidence) -> Evidence:
    """At most `MAX_PIECES` of the recording, spread evenly over its speech."""
    if len(evidence) <= MAX_PIECES * PIECE_STEPS:
        return evidence
    spoken = np.cumsum(evidence.speech, dtype=np.float64)
    starts = np.searchsorted(spoken, np.arange(MAX_PIECES) * spoken[-1] / MAX_PIECES)
    steps = np.unique(starts[:, None] + np.arange(PIECE_STEPS))
    return evidence[steps[steps < len(evidence)]]
