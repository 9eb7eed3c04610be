"""The label of a speech probability: in which frames a signal speaks."""

import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import power
from enhkit.interfaces import FeatureSpace, Scene, Target
from enhkit.layers import zero_padding

_LOWEST_HZ = 100  # Below it lie offsets and rumble.
_NEARBY_SECONDS = 0.4  # A frame is judged against the loudest one within this time on either side.
_SPEECH_RANGE_DB = 30  # How far speech reaches below the loudest frame nearby, or below the mixture.
_PAUSE_DB = 38  # A stretch whose loudest frame lies this far below the item's is a pause.


def _dilate(x: Tensor, frames: int) -> Tensor:
    """The largest of each value and the `frames` on either side of it, along the last axis."""
    return F.max_pool1d(x.flatten(0, -2), 2 * frames + 1, 1, frames).reshape(x.shape)


class Activity(Target):
    """1 in each frame where the signal speaks, `(B, count, T, 1)`.

    Levels are judged against the speech nearby, so a soft talker after a loud one counts too.

    Args:
        space: Describes the frames, which must be those of an STFT.
        gap_seconds: A shorter gap, as before a plosive or between two words, counts as speech.
    """

    bounds = (0.0, 1.0)

    def __init__(self, space: FeatureSpace, gap_seconds: float = 0.2) -> None:
        super().__init__()
        if not space.complex:
            raise ValueError("needs an STFT")
        self.lowest_bin = round(_LOWEST_HZ / (space.rate / 2) * (space.size - 1))
        self.nearby_frames = round(_NEARBY_SECONDS * space.frame_rate)
        self.half_gap_frames = round(gap_seconds * space.frame_rate / 2)

    def _energy(self, frames: Tensor, lengths: Tensor | None) -> Tensor:
        return zero_padding(power(frames[..., self.lowest_bin :]).sum(-1), lengths, -1)

    def forward(self, scene: Scene) -> Tensor:
        energy = self._energy(scene.signals, scene.lengths)
        nearby = _dilate(energy, self.nearby_frames)
        loudest = nearby.maximum(self._energy(scene.mixture, scene.lengths))
        audible = energy > loudest * 10 ** (-_SPEECH_RANGE_DB / 10)
        in_pause = nearby < energy.amax(-1, keepdim=True) * 10 ** (-_PAUSE_DB / 10)
        speaking = (audible & ~in_pause).to(energy.dtype)
        # Morphological closing: dilating the speech fills short gaps, and dilating the pauses restores their edges.
        silent = 1 - _dilate(speaking, self.half_gap_frames)
        return (1 - _dilate(silent, self.half_gap_frames))[..., None]
