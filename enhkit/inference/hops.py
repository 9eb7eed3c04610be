"""A causal model, fed whole hops."""

import numpy as np

from enhkit.inference.lanes import Networks, lane_rows, no_estimates
from enhkit.inference.silence import SilenceGate


class Hops:
    """Takes blocks of any size and removes the model's delay. A one-channel model runs on each channel apart."""

    def __init__(self, networks: Networks, channels: int) -> None:
        traits = networks.engine.traits
        self._traits = traits
        self._channels = channels
        self._rows = lane_rows(traits, channels)
        self.lanes = [networks.new_lane() for _ in self._rows]
        self._gates = [SilenceGate(traits) for _ in self._rows]
        self._no_estimates = no_estimates(traits, channels)
        self._mixture = np.zeros((channels, 0), np.float32)  # The whole hops that are in the lanes.
        self._remainder: np.ndarray | None = None  # Less than a hop.
        self._to_drop = traits.delay  # Output that is still to come from before the first sample.
        self._end: int | None = None  # After the last block: where the recording ends in the output.

    def put(self, block: np.ndarray, last: bool = False) -> None:
        hop = self._traits.hop
        if self._remainder is not None:
            block = np.concatenate([self._remainder, block], 1)
            self._remainder = None
        if last:
            delay = self._traits.delay
            self._end = block.shape[1] + delay
            to_whole_hops = -self._end % hop
            block = np.pad(block, ((0, 0), (0, delay + to_whole_hops)))
        if spare := block.shape[1] % hop:
            self._remainder = block[:, -spare:]
            block = block[:, :-spare]
        self._mixture = block[: self._channels]
        if not block.size:
            return
        if len(self.lanes) == 1:  # The usual case. Live, the loop below would cost more than its work.
            self.lanes[0].put(block)
        else:
            for lane, rows in zip(self.lanes, self._rows, strict=True):
                lane.put(block[rows])

    def take(self) -> np.ndarray:
        mixture = self._mixture
        if not mixture.size:
            return self._no_estimates
        if len(self.lanes) == 1:
            estimates = self._gates[0].apply(mixture, self.lanes[0].finish())
        else:
            parts = zip(self._gates, mixture, self.lanes, strict=True)
            by_channel = [gate.apply(channel[None], lane.finish()) for gate, channel, lane in parts]
            estimates = np.concatenate(by_channel, 1)
        if self._to_drop or self._end is not None:
            estimates = estimates[..., self._to_drop : self._end]
            self._to_drop = max(self._to_drop - mixture.shape[1], 0)
        return estimates
