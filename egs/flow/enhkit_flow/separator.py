"""Conditional flow matching on compressed spectra, along a straight path from the noisy spectrum to the clean one.

    point(time) = (1 - time) * (noisy + sigma * |noisy| * noise) + time * clean

The network predicts `clean` from a point, so the velocity is (prediction - point) / (1 - time).
"""

from typing import Any

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace, Sampler, Separation, State
from enhkit.dsp import add_axis, compress, magnitude, power, scale
from enhkit.layers import RNN, BinFeatures, masked_mean, require_complex

EXPONENT = 0.5  # Of the magnitudes that the flow works on.
PHASE_BINS = 32  # The lowest bins, whose phase shows the harmonics of a voice.
MEMORY_SECONDS = 2.0  # Of the running means that make the features independent of the level.
MAX_RATIO = 3.0  # Of a point's magnitude to the noisy one's, as a feature.
FLOW_WEIGHT = 10.0  # Of the flow-matching loss, beside the terms of the config's loss.


class Flow(Sampler):
    """A causal GRU reads the noisy frames once, and a light network then takes each step of the flow.

    Args:
        space: The encoder's frames, which must be complex.
        num_sources: Must be 1.
        hidden: The width of both networks.
        steps: Euler steps from time 0 to 1. It may be changed after training.
        sigma: The noise at time 0, relative to each bin's magnitude, so that silence stays silent.
        seed: Which sample a recording gets.
    """

    causal = True

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        hidden: int = 160,
        steps: int = 3,
        sigma: float = 0.5,
        seed: int = 0,
    ) -> None:
        super().__init__(space, num_sources, seed)
        require_complex(space)
        if num_sources != 1 or steps < 1 or sigma <= 0:
            raise ValueError("flow needs num_sources: 1, at least one step, and a sigma above 0")
        self.steps = steps
        self.sigma = sigma
        low = min(PHASE_BINS, space.size - 1)
        self.features = BinFeatures(low, MEMORY_SECONDS * space.frame_rate)
        self.first = nn.Sequential(nn.Linear(2 * space.size + 4 * low, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.rnn = RNN(hidden, hidden, cell="gru")
        self.field = nn.Sequential(
            nn.Linear(2 * hidden + space.size + 1, hidden), nn.ReLU(), nn.Linear(hidden, 3 * space.size)
        )
        self.default_loss = [{"output": "spectrum", "criterion": "compressed", "weight": 100}]

    def condition(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> tuple[Tensor, Tensor]:
        """What all steps share: each bin's rise over its running mean, `(B, T, F)`, and a summary of each frame."""
        rise, features = self.features(frames, state)
        present = self.first(features)
        return rise, torch.cat([present, self.rnn(present, lengths, state)], -1)

    def predict(self, point: Tensor, time: Tensor, noisy: Tensor, rise: Tensor, summary: Tensor) -> Tensor:
        """The clean spectrum that `point`, `(B, T, F)`, is heading for; `time` is `(B, 1, 1)`.

        It masks the noisy spectrum, and corrects that estimate by how far the point lies from the path towards it.
        """
        ratio = (magnitude(point) / magnitude(noisy)).clamp(max=MAX_RATIO)
        hidden = torch.cat([summary, time * (ratio - 1), time.expand_as(summary[..., :1])], -1)
        bias, slope, correction_gate = self.field(hidden).chunk(3, -1)
        mask = (bias + (1 + slope) * rise).sigmoid()
        masked = scale(noisy, mask)
        deviation = point - between(noisy, masked, time)
        return masked + scale(deviation, 2 * time * correction_gate.sigmoid())

    def start(self, noisy: Tensor, state: State | None) -> Tensor:
        """A point at time 0."""
        return noisy + scale(self.noise(noisy, state), self.sigma * magnitude(noisy))

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        rise, summary = self.condition(frames, lengths, state)
        noisy = compress(frames, EXPONENT)
        point = self.start(noisy, state)
        for step in range(self.steps):
            time = rise.new_full((rise.shape[0], 1, 1), step / self.steps)
            clean = self.predict(point, time, noisy, rise, summary)
            steps_left = self.steps - step
            point = between(point, clean, torch.ones_like(time) / steps_left)
        return Separation(add_axis(compress(point, 1 / EXPONENT), 1))

    def training_forward(self, frames: Tensor, references: Tensor, lengths: Tensor | None, **inputs: Any) -> Separation:
        """Predict the clean spectrum from one random point of each item's path."""
        rise, summary = self.condition(frames, lengths, None)
        noisy = compress(frames, EXPONENT)
        clean = compress(references[:, 0], EXPONENT)
        time = torch.rand(len(frames), 1, 1, device=frames.device)
        point = between(self.start(noisy, None), clean, time)
        prediction = self.predict(point, time, noisy, rise, summary)
        error = masked_mean(power(prediction - clean), lengths, [1, 2])
        return Separation(add_axis(compress(prediction, 1 / EXPONENT), 1), losses={"flow": FLOW_WEIGHT * error})


def between(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    """The complex spectrum that lies `share` of the way from `start` to `end`."""
    return start + scale(end - start, share)
