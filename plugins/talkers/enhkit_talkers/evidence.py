"""The first pass over a recording: what the separator and the voice network make of each step."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from enhkit.inference import Chunk
from enhkit_talkers.encoder import VoiceEncoder, own_steps, whole_steps

#: Speech counts only within this many dB of the level that `LOUD_QUANTILE` of the steps stay under.
FAINT_DB = 45
LOUD_QUANTILE = 0.98
#: Talk is in the background where the loudest step within `NEAR_STEPS` is this many dB under that level.
BACKGROUND_DB = 25
#: A step tells of a voice fully down to the first of these levels below the loudest step within `NEAR_STEPS`, and
#: not at all from the second on. Breaths, tails and the noise in pauses would otherwise make a voice of their own.
SALIENT_DB = (10, 25)
NEAR_STEPS = 12


@dataclass(frozen=True)
class Evidence:
    """For each of T steps. The separator's two outputs are the `halves`: they may be two people, or one torn in two."""

    #: Voice vectors of the mixture, `(T, size)`, and of its halves, `(T, 2, size)`. A longer one is surer.
    mixture: np.ndarray
    halves: np.ndarray
    #: The energy of each half, `(T, 2)`.
    energies: np.ndarray
    #: The probabilities that somebody speaks in the mixture, and that two people do, `(T,)`.
    speech: np.ndarray
    overlap: np.ndarray

    @classmethod
    def gather(cls, encoder: VoiceEncoder, chunk: Chunk, halves: np.ndarray) -> Self:
        """For the own part of a chunk, given the separator's `halves` of all of it, `(2, n)`."""
        own = own_steps(chunk.own)
        steps = encoder.steps(chunk.samples)
        return cls(
            mixture=steps.vectors[own],
            halves=np.stack([encoder.steps(half).vectors[own] for half in halves], 1),
            energies=whole_steps(halves).var(-1).T[own],
            speech=steps.speech[own],
            overlap=steps.overlap[own],
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @cached_property
    def shares(self) -> np.ndarray:
        """Each half's share of the energy, `(T, 2)`."""
        return self.energies / np.maximum(self.energies.sum(1, keepdims=True), np.finfo(np.float32).tiny)

    @cached_property
    def salience(self) -> np.ndarray:
        """How much each step tells of whoever speaks, from 0 to 1, `(T,)`."""
        return self.speech * np.interp(self._peaks - self._levels, SALIENT_DB, (1, 0)).astype(np.float32)

    @cached_property
    def foreground(self) -> np.ndarray:
        """Whether each step is in or beside the louder talk, `(T,)`."""
        return self._peaks > np.quantile(self._levels, LOUD_QUANTILE) - BACKGROUND_DB

    @cached_property
    def _levels(self) -> np.ndarray:
        return 10 * np.log10(self.energies.sum(1) + np.finfo(np.float32).tiny)

    @cached_property
    def _peaks(self) -> np.ndarray:
        return sliding_window_view(np.pad(self._levels, NEAR_STEPS, "edge"), 2 * NEAR_STEPS + 1).max(1)

    def without_faint_speech(self) -> Self:
        """Count very faint steps as pauses. The voice network ignores level, and would find people next door."""
        return self.only_in(self._levels > np.quantile(self._levels, LOUD_QUANTILE) - FAINT_DB)

    def only_in(self, steps: np.ndarray) -> Self:
        """Count all but the `steps` that are true, `(T,)`, as pauses."""
        return replace(self, speech=np.where(steps, self.speech, 0), overlap=np.where(steps, self.overlap, 0))

    def normalised(self) -> Self:
        """Scale all vectors alike, so that those of the mixture's salient speech have a mean length of 1."""
        total = np.linalg.norm(self.mixture, axis=1) @ self.salience
        scale = self.salience.sum() / total if total > 0 else 1
        return replace(self, mixture=self.mixture * scale, halves=self.halves * scale)

    def __len__(self) -> int:
        return len(self.speech)

    def __getitem__(self, steps: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[steps] for field in fields(self)))
