"""Engines that make two passes: they analyse a whole recording before they give any of its estimates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from enhkit.audio import Interval
from enhkit.inference.chunker import Chunk
from enhkit.inference.engine import Engine, Network


@dataclass(frozen=True)
class Findings:
    """What a survey learned of a recording.

    Args:
        turns: Who spoke when, in order of their starts. The talker on the first output has the label `s1`, and so on.
        notes: What the user should be told, such as that only one person was found.
    """

    turns: Sequence[Interval] = ()
    notes: Sequence[str] = ()


class Survey(ABC):
    """An engine's work on one recording. It gets the same chunks twice, and in order both times.

    A chunk's `samples` are one channel, float32 `(n,)`, at the model's rate. Its own part starts at a whole hop.
    """

    @abstractmethod
    def hear(self, chunk: Chunk) -> None:
        """Analyse one chunk, in the first pass.

        Args:
            chunk: The next chunk.
        """

    @abstractmethod
    def conclude(self) -> Findings:
        """Decide over the whole recording. This is called once, between the passes.

        Returns:
            Who spoke when, and any notes for the user.
        """

    @abstractmethod
    def estimate(self, chunk: Chunk) -> np.ndarray:
        """Separate one chunk, in the second pass.

        Args:
            chunk: The next chunk.

        Returns:
            `(sources, n)` for all the chunk's samples, context included.
        """

    def close(self) -> None:  # noqa: B027 (a survey may have nothing to free)
        """Free what it holds. This is called however the run ends."""


class SurveyingEngine(Engine):
    """An engine that analyses a whole recording before it gives any estimate, as diarization needs.

    It is not causal, takes one channel, and has no aligned input. A subclass writes `survey` in place of `start`.
    """

    @abstractmethod
    def survey(self, **embeddings: np.ndarray) -> Survey:
        """Begin the work on one recording.

        Args:
            **embeddings: What `embed` made of each `once` input.

        Returns:
            A new survey.
        """

    def start(self, **embeddings: np.ndarray) -> Network:
        """Not used: enhkit calls `survey` instead.

        Args:
            **embeddings: Ignored.
        """
        raise NotImplementedError("this engine runs through `survey`")
