"""A causal model, fed whole hops."""

import numpy as np

from enhkit.inference.lanes import Networks, lane_rows, no_estimates
from enhkit.inference.silence import SilenceGate


class Hops:
    """Takes blocks of any size and removes the model's delay. A one-channel model runs on each channel apart."""

    def __init__(self, networks: Networks, channels: int) -> None:
        self._traits = traits = networks.engine.traits
        self._channels = channels
        self._rows = lane_rows(traits, channels)
        self.lanes = [networks.new_lane() for _ in self._rows]
        self._gates = [SilenceGate(traits) for _ in self._rows]
        self._nothing = no_estimates(traits, channels)
        self._mixture = np.zeros((channels, 0), np.float32)  # The whole hops that are in the lanes.
        self._spare: np.ndarray | None = None  # Less than a hop.
        self._early = traits.delay  # Output that is still to come from before the first sample.
        self._end: int | None = None

    def put(self, block: np.ndarray, last: bool = False) -> None:
        hop, delay = self._traits.hop, self._traits.delay
        if self._spare is not None:
            block = np.concatenate([self._spare, block], 1)
        if last:
            self._end = block.shape[1] + delay
            block = np.pad(block, ((0, 0), (0, delay + -self._end % hop)))
        size = block.shape[1] // hop * hop
        self._spare = block[:, size:] if size < block.shape[1] else None
        self._mixture = block[: self._channels, :size]
        if size:
            for lane, rows in zip(self.lanes, self._rows, strict=True):
                lane.put(block[rows, :size])

    def take(self) -> np.ndarray:
        mixture = self._mixture
        if not mixture.size:
            return self._nothing
        if len(self.lanes) == 1:
            estimates = self._gates[0].apply(mixture, self.lanes[0].finish())
        else:
            parts = zip(self._gates, mixture, self.lanes, strict=True)
            estimates = np.concatenate([gate.apply(own[None], lane.finish()) for gate, own, lane in parts], 1)
        early = self._early
        self._early = max(early - mixture.shape[1], 0)
        return estimates[..., early : self._end]
