"""Conversations: who speaks when, with the timing of real talk.

By default the next talker starts about 0.2 s after a turn ends, as in Levinson and Torreira, "Timing in turn-taking
and its implications for processing models of language" (2015), and in a third of cases before it ends. Speech between
pauses has a median of 1.2 s and a mean of 1.7 s, and about 4% of the time is overlap.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from enhkit.data import effects
from enhkit.data.augment import Augmentation
from enhkit.data.limits import check_share
from enhkit.data.talkers import Ingredients

if TYPE_CHECKING:
    from enhkit.data.mixing import Mixing

#: The deviation of the logarithm of a phrase's length, which sets its mean 1.37 times above its median.
PHRASE_SPREAD = 0.79
#: The median of a pause within a turn, and the deviation of its logarithm.
PAUSE_SECONDS = 0.5
PAUSE_SPREAD = 0.6
SHORTEST_SECONDS = 0.2
BACK_CHANNEL_SECONDS = (0.2, 0.55)
BACK_CHANNEL_DB = (-8.0, -2.0)
#: The talk starts this long before the item does, so that an item begins at any moment of it.
LEAD_IN_SECONDS = 10.0
#: Timelines are drawn until every talker has a turn, up to this many.
ATTEMPTS = 30
#: A phrase is read from where speech sets in to where it dips, as judged in frames of this length.
FRAME_SECONDS = 0.02
SEARCH_FRAMES = 40
#: In that search, levels are floored at this share of the mean, and the inside counts this much against each end.
LEVEL_FLOOR = 0.01
INSIDE_WEIGHT = 3


class Phrase(NamedTuple):
    """One talker's speech between two pauses, in seconds."""

    talker: int
    start: float
    end: float
    back_channel: bool = False


class Conversation(Augmentation):
    """The talkers take turns. `ratio_db` then holds between their levels while they speak.

    Args:
        share: The share of the items.
        phrase_seconds: The median length of speech between two pauses.
        keep_turn: The chance that a talker goes on after a phrase.
        gap_seconds: The mean time from the end of a turn to the start of the next.
        gap_spread: Its standard deviation. A negative gap is an overlap.
        back_channels: Short responses by listeners, such as "mm-hm", for each second of speech.
    """

    order = -10

    def __init__(
        self,
        share: float = 1.0,
        phrase_seconds: float = 1.23,
        keep_turn: float = 0.5,
        gap_seconds: float = 0.19,
        gap_spread: float = 0.45,
        back_channels: float = 0.08,
    ) -> None:
        super().__init__(share)
        if not (SHORTEST_SECONDS <= phrase_seconds <= 60 and -5 <= gap_seconds <= 60 and 0 <= gap_spread <= 60):
            raise ValueError("needs phrase_seconds from 0.2, gap_seconds from -5 and gap_spread from 0, each up to 60")
        self.phrase_seconds = phrase_seconds
        self.keep_turn = check_share("keep_turn", keep_turn)
        self.gap_seconds = gap_seconds
        self.gap_spread = gap_spread
        self.back_channels = check_share("back_channels", back_channels)

    def timeline(self, talkers: int, seconds: float, rng: np.random.Generator) -> list[Phrase]:
        """The phrases that reach into the first `seconds`. Nobody overlaps themselves."""
        phrases = []
        talker = int(rng.integers(talkers))
        free_from = np.full(talkers, -np.inf)
        start = -LEAD_IN_SECONDS
        while start < seconds:
            end = start + max(self.phrase_seconds * rng.lognormal(0, PHRASE_SPREAD), SHORTEST_SECONDS)
            phrases.append(Phrase(talker, start, end))
            free_from[talker] = end
            num_responses = rng.poisson(self.back_channels * (end - start))
            for moment in np.sort(rng.uniform(start, end, num_responses)):
                listener = _another(talker, talkers, rng)
                if moment > free_from[listener]:
                    free_from[listener] = moment + rng.uniform(*BACK_CHANNEL_SECONDS)
                    phrases.append(Phrase(listener, moment, free_from[listener], back_channel=True))
            if talkers == 1 or rng.random() < self.keep_turn:
                start = end + PAUSE_SECONDS * rng.lognormal(0, PAUSE_SPREAD)
            else:
                talker = _another(talker, talkers, rng)
                start = max(end + rng.normal(self.gap_seconds, self.gap_spread), start, free_from[talker])
        return [phrase for phrase in phrases if phrase.end > 0 and phrase.start < seconds]

    def ingredients(self, item: Ingredients, mixing: "Mixing", rng: np.random.Generator) -> None:
        present = np.flatnonzero(item["speech"].any(1))
        if not len(present):
            return
        seconds = mixing.size / mixing.rate
        for _ in range(ATTEMPTS):
            phrases = self.timeline(len(present), seconds, rng)
            if len(_talkers_with_a_turn(phrases, seconds)) == len(present):
                break
        for talker, row in enumerate(present):
            own = [phrase for phrase in phrases if phrase.talker == talker]
            item["speech"][row], share = _lay_out(item["speech"][row], own, mixing.rate, rng)
            if share:  # The level is set over the whole item, silence included.
                item["speech_db"][row] += 10 * np.log10(share)


def _talkers_with_a_turn(phrases: list[Phrase], seconds: float) -> set[int]:
    """Those who say more than a back-channel within the first `seconds`."""
    talkers = set()
    for phrase in phrases:
        seconds_inside = min(phrase.end, seconds) - max(phrase.start, 0)
        if seconds_inside > SHORTEST_SECONDS and not phrase.back_channel:
            talkers.add(phrase.talker)
    return talkers


def _another(talker: int, talkers: int, rng: np.random.Generator) -> int:
    """A random talker other than `talker`, if there is one."""
    return int(talker + rng.integers(1, max(talkers, 2))) % talkers


def _lay_out(
    speech: np.ndarray, phrases: list[Phrase], rate: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Successive pieces of `speech` at the times of `phrases`, and the share of the time that they fill."""
    frame = min(round(FRAME_SECONDS * rate), len(speech))
    energies = effects.frame_energies(speech, frame)
    levels = np.log(np.tile(energies, 2) + LEVEL_FLOOR * energies.mean() + 1e-12)
    laid_out = np.zeros_like(speech)
    position = 0
    filled = 0.0
    for phrase in phrases:
        start = max(round(phrase.start * rate), 0)
        size = min(round(phrase.end * rate), len(speech)) - start
        frames = min(size // frame, len(energies))
        if not frames:
            continue
        first = _best_start(levels, position % len(energies), frames)
        piece = speech.take(np.arange(size) + first * frame, mode="wrap")
        gain = 10 ** (rng.uniform(*BACK_CHANNEL_DB) / 20) if phrase.back_channel else 1
        laid_out[start : start + size] = effects.fade(piece, frame) * gain
        position = first + frames
        filled += size * gain**2
    return laid_out, filled / len(speech)


def _best_start(levels: np.ndarray, position: int, frames: int) -> int:
    """The frame soon after `position` from which `frames` frames are loud inside and quiet at both ends."""
    starts = np.arange(position, min(position + SEARCH_FRAMES, len(levels) - frames))
    totals = np.r_[0, levels.cumsum()]
    inside = (totals[starts + frames] - totals[starts]) / frames
    contrast = INSIDE_WEIGHT * inside - levels[starts] - levels[starts + frames]
    return int(starts[np.argmax(contrast)])
