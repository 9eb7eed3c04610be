"""One recording, from its chunks to its outputs: for all talkers, or for one whose voice is known."""

from abc import abstractmethod

import numpy as np

from enhkit.inference import Chunk, Findings, LoadedModel, Spool, Survey
from enhkit_talkers.census import find_voices
from enhkit_talkers.cohort import NO_COHORT, Cohort
from enhkit_talkers.decoding import Assignment
from enhkit_talkers.encoder import RATE, STEP, VoiceEncoder
from enhkit_talkers.evidence import Evidence
from enhkit_talkers.timeline import route, speaking, turns

#: A voice can be the sample's only above this cosine, once it is corrected for how common the two are.
MIN_LIKENESS = 0.4
#: Another voice is the same person as the one nearest to the sample if its cosine with the sample is less than this
#: much lower, or if the cosine between the two is above `SAME_VOICE`.
SAMPLE_MARGIN = 0.15
SAME_VOICE = 0.65
#: Unless this share of that voice's speech overlaps the first one's: nobody talks over themselves. In simulated
#: scenes, the share is under 0.25 for talkers who take turns, and over 0.45 for talkers who speak at once.
MAX_OVERLAP_SHARE = 0.4
#: In deciding who speaks most, talk in the background counts about this much.
BACKGROUND_WEIGHT = 0.05
#: Steps that are kept before and after a turn, for soft onsets and the room's decay.
LEAD_STEPS = 3
TRAIL_STEPS = 5
COUNT_ADVICE = "If more speak, give --set engine.people=N"


class VoiceSurvey(Survey):
    """Separates each chunk into halves and keeps them, finds whose they are, and then routes them to the outputs."""

    def __init__(
        self, separator: LoadedModel, encoder: VoiceEncoder, people: int | None = None, cohort: Cohort = NO_COHORT
    ) -> None:
        self._separator = separator
        self._encoder = encoder
        self._people = people
        self._cohort = cohort
        self._evidence: list[Evidence] = []
        self._spool = Spool()
        self._halves = iter(self._spool)
        self._tail = np.zeros((2, 0), np.float32)
        self._samples_read = 0
        self._samples_given = 0
        self._wanted = np.zeros((0, 2, 0), bool)

    @abstractmethod
    def decide(self, evidence: Evidence, seconds: float) -> tuple[np.ndarray, Findings]:
        """Whether each output gets each half at each step, `(S, 2, T)`, and what to report."""

    def hear(self, chunk: Chunk) -> None:
        halves = self._separator.separate(chunk.samples, RATE)
        shared = self._tail @ halves[:, : self._tail.shape[1]].T
        if np.trace(shared[::-1]) > np.trace(shared):  # Go on in the order of the last chunk.
            halves = halves[::-1]
        context = len(chunk.samples) - chunk.own.stop
        self._tail = halves[:, chunk.own.stop - context :]
        self._spool.put(halves)
        self._evidence.append(Evidence.gather(self._encoder, chunk, halves))
        self._samples_read += chunk.own.stop - chunk.own.start

    def conclude(self) -> Findings:
        if not self._evidence:
            return Findings()
        evidence = Evidence.join(self._evidence)
        self._evidence.clear()
        self._wanted, findings = self.decide(evidence.without_faint_speech().normalised(), self._samples_read / RATE)
        return findings

    def estimate(self, chunk: Chunk) -> np.ndarray:
        first = (self._samples_given - chunk.own.start) // STEP
        steps = np.arange(first, first + -(-len(chunk.samples) // STEP))
        self._samples_given += chunk.own.stop - chunk.own.start
        return route(self._wanted[..., steps], chunk.samples, next(self._halves))

    def close(self) -> None:
        self._spool.close()


class EveryTalker(VoiceSurvey):
    """The two who speak most get an output each, in the order in which they begin. Others join the likelier one."""

    def decide(self, evidence: Evidence, seconds: float) -> tuple[np.ndarray, Findings]:
        found = find_voices(evidence, self._people, cohort=self._cohort)
        active = speaking(found)
        by_amount = np.argsort(-(found.foreground_seconds + BACKGROUND_WEIGHT * found.seconds))
        main = sorted(by_amount[:2], key=lambda voice: active[voice].argmax())
        others = by_amount[2:]
        outputs = (found.voices @ found.voices[main].T).argmax(1)
        wanted = outputs[found.owners.T] == np.arange(2)[:, None, None]

        notes = []
        if not active.any():
            notes.append("no speech was found: all is on s1, and s2 is silent")
        elif found.num_voices == 1:
            notes.append(f"only one person was found: they are on s1, and s2 is silent. {COUNT_ADVICE}")
        elif len(others):
            shared = ", ".join(f"s{number} is on s{outputs[voice] + 1}" for number, voice in enumerate(others, 3))
            notes.append(f"{found.num_voices} people were found, and there are two outputs: {shared}")
        return wanted, Findings(turns(active[[*main, *others]], seconds), notes)


class OneTalker(VoiceSurvey):
    """The recording's voice that is most like `voice` gets the only output, which is silent between its turns."""

    def __init__(
        self,
        separator: LoadedModel,
        encoder: VoiceEncoder,
        people: int | None,
        voice: np.ndarray,
        cohort: Cohort = NO_COHORT,
    ) -> None:
        super().__init__(separator, encoder, people, cohort)
        self._voice = voice

    def decide(self, evidence: Evidence, seconds: float) -> tuple[np.ndarray, Findings]:
        found = find_voices(evidence, self._people, self._voice, self._cohort)
        is_own = self._own_voices(found)
        active = speaking(found)[is_own].any(0)
        if not active.any():
            note = "nobody was found who sounds like the sample, so the result is silent"
            return np.zeros((1, 2, len(evidence)), bool), Findings(notes=[note])
        near_turn = np.convolve(active, np.ones(LEAD_STEPS + 1 + TRAIL_STEPS))[LEAD_STEPS:-TRAIL_STEPS] > 0
        wanted = near_turn & is_own[found.owners.T]
        notes = []
        if is_own.all() and self._people is None:
            notes.append(f"only one person was found, so all the speech is kept. {COUNT_ADVICE}")
        return wanted[None], Findings(turns(active[None], seconds), notes)

    def _own_voices(self, found: Assignment) -> np.ndarray:
        """Which of the recording's voices are the wanted person's, `(K,)`.

        Somebody who laughs, or raises their voice, can be found as two voices.
        """
        cosines = found.voices @ self._voice
        excess = self._cohort.excess(found.voices) + self._cohort.excess(self._voice[None])
        is_possible = cosines - excess / 2 > MIN_LIKENESS
        nearest = np.where(is_possible, cosines, -1).argmax()
        is_own = np.zeros(found.num_voices, bool)
        if self._people is None:
            is_as_near = cosines > cosines[nearest] - SAMPLE_MARGIN
            is_alike = found.voices @ found.voices[nearest] > SAME_VOICE
            takes_turns = found.seconds_together[nearest] < MAX_OVERLAP_SHARE * found.seconds
            is_own = (is_as_near | is_alike) & takes_turns
        is_own[nearest] = True
        return is_own & is_possible
