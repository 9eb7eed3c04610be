"""The rooms of a mixture: loose responses, measured rooms with several positions, and simulated ones."""

from pathlib import Path

import numpy as np

from enhkit.data import effects
from enhkit.data.pool import AudioPool
from enhkit.data.shoebox import SimulatedRooms

#: Measured responses are cut to this length, unless simulated ones are longer.
ROOM_SECONDS = 0.8


class Rooms:
    """Draws responses of `size` samples, each with its direct path at `effects.DIRECT_PATH` and 1.

    `loose` are folders of unrelated responses. `measured` have a subfolder for each room, with a response for each
    position of a source; each room needs `talkers` positions.
    """

    def __init__(
        self,
        loose: Path | list[Path] | None,
        measured: Path | list[Path] | None,
        simulated: SimulatedRooms | None,
        talkers: int,
        rate: int,
    ) -> None:
        self.rate = rate
        self.loose = None if loose is None else AudioPool(loose, rate)
        self.measured = None if measured is None else AudioPool(measured, rate)
        self.simulated = simulated
        self.size = effects.DIRECT_PATH + int(ROOM_SECONDS * rate)
        if simulated is not None:
            self.size = max(self.size, simulated.size(rate))
        if self.measured is not None:
            groups = self.measured.groups
            positions_in_room = np.bincount(groups)[groups]
            few = np.flatnonzero(positions_in_room < talkers)
            if len(few):
                names = ", ".join(str(self.measured.files[clip]) for clip in few)
                raise ValueError(
                    f"rooms: {talkers} talkers need as many positions in each room's subfolder; too few beside {names}"
                )

    @property
    def shared(self) -> bool:
        """Whether there are rooms that several sources can be in."""
        return self.measured is not None or self.simulated is not None

    def __bool__(self) -> bool:
        return self.shared or self.loose is not None

    def dry(self, count: int) -> np.ndarray:
        """`(count, size)` that change nothing."""
        return np.tile(effects.no_room(self.size), (count, 1))

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """`(count, size)`: different positions in one room, as far as it has them, or else unrelated responses."""
        num_loose = len(self.loose or ())
        num_measured = len(self.measured or ())
        num_recorded = num_loose + num_measured
        if self.simulated is not None and (not num_recorded or rng.random() < self.simulated.share):
            return self.simulated.draw(rng, count, self.size, self.rate)
        if self.measured is not None and (clip := rng.integers(num_recorded)) < num_measured:
            positions = np.flatnonzero(self.measured.groups == self.measured.groups[clip])
            return self._read(self.measured, np.resize(rng.permutation(positions), count).tolist())
        assert self.loose is not None
        return self._read(self.loose, [int(rng.integers(num_loose)) for _ in range(count)])

    def _read(self, pool: AudioPool, clips: list[int]) -> np.ndarray:
        return np.stack([effects.align_response(pool.read(clip), self.size) for clip in clips])
