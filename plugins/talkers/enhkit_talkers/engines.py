"""The engines that join a separator of two talkers with the voice network. No torch here."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import enhkit
from enhkit.inference import LoadedModel, Survey, SurveyingEngine
from enhkit_talkers.census import MAX_VOICES
from enhkit_talkers.cohort import Cohort
from enhkit_talkers.encoder import RATE, STEP, VoiceEncoder
from enhkit_talkers.surveys import EveryTalker, OneTalker

#: The separator takes each of the survey's chunks whole.
MAX_CHUNK_SECONDS = 3600


class Talkers(SurveyingEngine):
    """Keeps each person on one output, by their voice, and tells who spoke when.

    Args:
        wrapped: The folder's separator.
        threads: For one call.
        people: How many speak in each recording, if you know.
        voices: A voice model to use in place of the bundled one.
    """

    def __init__(
        self, wrapped: LoadedModel, threads: int, people: int | None = None, voices: Path | None = None
    ) -> None:
        if people is not None and not 1 <= people <= MAX_VOICES:
            raise ValueError(f"people must be from 1 to {MAX_VOICES}, not {people}")
        traits = wrapped.traits
        if traits.num_sources != 2 or traits.fixed_order or traits.multichannel or traits.out_channels or traits.inputs:
            raise ValueError("talkers needs a model that splits one channel into two talkers, with no further input")
        self.traits = enhkit.Traits(RATE, STEP, delay=0, max_hops=0, causal=False, num_sources=2, multichannel=False)
        self.separator = wrapped
        self.people = people
        self.encoder = VoiceEncoder(voices, threads)
        self.cohort = Cohort.of_model(self.encoder)

    def survey(self, **embeddings: np.ndarray) -> Survey:
        return EveryTalker(self.separator, self.encoder, self.people, self.cohort)


class Extraction(Talkers):
    """Gives the one person whose voice the input `enrolment` holds.

    Args:
        threads: For one call.
        device: For the separator.
        separator: Any model of two talkers that `enhkit.load` opens.
        people: How many speak in each recording, if you know.
        voices: A voice model to use in place of the bundled one.
    """

    def __init__(
        self,
        threads: int,
        device: str,
        separator: str = "two-talker",
        people: int | None = None,
        voices: Path | None = None,
    ) -> None:
        load = partial(enhkit.load, separator, device=device, chunk_seconds=MAX_CHUNK_SECONDS, threads=threads)
        wrapped = load()
        if wrapped.surveys:  # Only its network is wanted.
            wrapped = load(["engine=onnxruntime"])
        super().__init__(wrapped, threads, people, voices)
        self.traits = replace(self.traits, num_sources=1, inputs={"enrolment": "once"})

    def embed(self, name: str, waveform: np.ndarray) -> np.ndarray:
        return self.encoder.embed(waveform, RATE, "the sample of the voice")

    def survey(self, **embeddings: np.ndarray) -> Survey:
        return OneTalker(self.separator, self.encoder, self.people, embeddings["enrolment"], self.cohort)
