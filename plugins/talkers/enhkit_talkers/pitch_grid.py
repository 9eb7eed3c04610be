"""The bundled two-talker network. It splits each frame in two by pitch, then puts the frames in order by voice.

The two steps are Deep CASA's (Liu and Wang, 2019). Each has a loss of its own, so neither waits for the other to learn.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, Output, Scene, Separation, Separator, State, Target
from enhkit.dsp import apply_masks, power
from enhkit.layers import Level, require_complex, require_positive
from enhkit_talkers.harmonics import PEAKS, HarmonicBlock, LocalBlock, LocalConv, frame_norm
from enhkit_talkers.spectrum import NUM_MELS, NUM_PLACE_FEATURES, SpectrumGrid
from enhkit_talkers.tracking import Tracker, follow

#: The size of a voice's embedding.
VOICE_SIZE = 32
#: How many learned features the first step hands to the tracker for each half.
NUM_HINTS = 32

#: The real part of both masks when a frame is split evenly.
_EVEN = 0.5
#: The limit of a contrast. It is above `_EVEN`, so that a mask reaches 0 and 1 with a gradient left.
_MAX_CONTRAST = 0.65
#: What the network's outputs are multiplied by. The masks' sum is to move slowly, and their difference fast.
_CONTRAST_SCALE = 1 / 2
_IMAGINARY_SCALE = 1 / 4
_SHARED_SCALE = 1 / 32
_REFINEMENT_SCALE = 1 / 2
#: What the last layers' initial weights are multiplied by, so that untrained masks start near an even split.
_INITIAL_SCALE = 0.2
#: The powers of the energy by which a bin counts in following the frames, and a frame in ordering them.
_BIN_WEIGHT_EXPONENT = 0.3
_FRAME_WEIGHT_EXPONENT = 0.35
#: What is added to the energy of a half, and what its logarithm is divided by.
_HALF_ENERGY_FLOOR = 1e-2
_LOG_SCALE = 4
_EPS = 1e-12


class Sources(Target):
    """The talkers' own frames."""

    complex = True

    def forward(self, scene: Scene) -> Tensor:
        return scene.signals


@dataclass
class Split:
    """The first step's result: each frame in two halves, with swaps between neighbouring frames undone."""

    #: The real part that both masks share, and what the first adds and the second takes away before `_limit`,
    #: `(B, T, places)`.
    shared: Tensor
    contrast: Tensor
    #: The imaginary part of the first mask, and minus that of the second, `(B, T, fine bins)`.
    imaginary: Tensor
    #: Learned features of each half, `(B, 2, T, NUM_HINTS)`.
    hints: Tensor
    #: How much each frame's contrast resembles the last one's, from 0 to 1, `(B, T, 1)`.
    continuity: Tensor


def _limit(contrast: Tensor) -> Tensor:
    return _MAX_CONTRAST * contrast / (1 + contrast * contrast).sqrt()


class PitchGrid(Separator):
    """Complex masks for two talkers.

    Its extras are `mask`; `unordered`, the frames as the first step splits them; and `voices`, an embedding of the
    talker in each half of those, `(B, 2, T, VOICE_SIZE)`. The criterion `frame_pit` trains the last two.

    Args:
        space: Describes the frames, which must be complex.
        num_sources: Must be 2.
        size: The features of each place in frequency.
        pitch_size: The features of each candidate pitch.
        frame_size: The features of each frame as a whole.
        hidden: The width of the tracker's BLSTMs.
        blocks: The number of harmonic blocks.
        pitches: The number of candidate pitches.
        fine_hz: The bins below it each keep a place.
        bands: The number of places that the bins above it are pooled into.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 16,
        pitch_size: int = 32,
        frame_size: int = 128,
        hidden: int = 96,
        blocks: int = 2,
        pitches: int = 48,
        fine_hz: float = 1280.0,
        bands: int = 32,
    ) -> None:
        super().__init__(space, num_sources)
        require_complex(space)
        require_positive(size=size, pitch_size=pitch_size, frame_size=frame_size, hidden=hidden)
        require_positive(blocks=blocks, pitches=pitches, bands=bands)
        if num_sources != 2 or size % PEAKS:
            raise ValueError(f"needs num_sources: 2, and a size that is a multiple of {PEAKS}")
        self.outputs["mask"] = Output(complex=True)
        self.outputs["unordered"] = Output(complex=True)
        self.outputs["voices"] = Output(complex=False)
        self.targets["sources"] = Sources()
        self.default_loss = [
            {"output": "waveform", "criterion": "thresholded_snr"},
            {"output": "unordered", "target": "sources", "criterion": "frame_pit"},
        ]
        self.grid = SpectrumGrid(space, fine_hz, bands, pitches)
        self.level = Level(space.frame_rate, causal=False)
        places = self.grid.num_places

        # The first step.
        self.bins_in = LocalConv(NUM_PLACE_FEATURES, size)
        self.frame_in = nn.Linear(NUM_MELS, frame_size)
        self.position = nn.Parameter(0.1 * torch.randn(places, size))
        self.blocks = nn.ModuleList(
            HarmonicBlock(self.grid.numbers, size, pitch_size, frame_size) for _ in range(blocks)
        )
        self.last = LocalBlock(size)
        self.split = nn.Linear(size, 3)
        self.hints = nn.Linear(frame_size, 2 * NUM_HINTS)

        # The second step. Beside its description and hints, a half has its energy and the frame's continuity.
        self.tracker = Tracker(self.grid.description_size + NUM_HINTS + 2, frame_size, hidden, VOICE_SIZE)
        self.boost = nn.Linear(frame_size, places)
        self.lean = nn.Linear(frame_size, places, bias=False)
        with torch.no_grad():
            for parameter in (self.split.weight, *self.boost.parameters(), self.lean.weight):
                parameter.mul_(_INITIAL_SCALE)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        # Spectra and masks stay in full precision; only the learned layers follow autocast.
        with torch.autocast(frames.device.type, enabled=False):
            level = self.level(frames, lengths)
            energy = power(frames) / level.square()
            features = self.grid.features(torch.view_as_real(frames) / level[..., None], energy, lengths)
            mels = self.grid.log_mels(energy)

        split = self._split_frames(features, mels, energy, lengths)
        order, voices, hidden = self._order_frames(split, mels, energy, lengths)
        # The tracker has seen the whole recording, and may sharpen a frame's split or lean it towards one half.
        boost = _REFINEMENT_SCALE * self.boost(hidden.mean(1))
        lean = _REFINEMENT_SCALE * self.lean(hidden[:, 0] - hidden[:, 1])

        with torch.autocast(frames.device.type, enabled=False):
            contrast = _limit(split.contrast * (1 + boost) + lean)
            masks = self.grid.masks(split.shared, order * contrast, order * split.imaginary)
            unordered_masks = self.grid.masks(split.shared, _limit(split.contrast), split.imaginary)
            extras = {"mask": masks, "unordered": apply_masks(frames, unordered_masks), "voices": voices}
            return Separation(apply_masks(frames, masks), extras)

    def _split_frames(self, features: Tensor, mels: Tensor, energy: Tensor, lengths: Tensor | None) -> Split:
        """The first step: harmonic blocks part each frame's two voices, in any order."""
        bins = self.bins_in(features, lengths)
        bins = bins + self.position.to(bins.dtype)
        frame = self.frame_in(mels)
        pitches = None
        for block in self.blocks:
            bins, pitches, frame = block(bins, pitches, frame, lengths)
        outputs = self.split(frame_norm(self.last(bins, lengths))).to(energy.dtype)
        hints = self.hints(frame_norm(frame)).to(energy.dtype).unflatten(2, (2, -1)).transpose(1, 2)

        with torch.autocast(energy.device.type, enabled=False):
            contrast = _CONTRAST_SCALE * outputs[..., 0]
            imaginary = _IMAGINARY_SCALE * outputs[..., : self.grid.num_fine, 1]
            shared = _EVEN + _SHARED_SCALE * outputs[..., 2]
            signs, continuity = follow(self._bin_contrast(contrast) * (energy + _EPS) ** _BIN_WEIGHT_EXPONENT)
        hints = torch.where(signs[:, None] > 0, hints, hints.flip(1))
        return Split(shared, signs * contrast, signs * imaginary, hints, continuity)

    def _order_frames(
        self, split: Split, mels: Tensor, energy: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The second step: the tracker reads both halves, and gives what `Tracker.forward` does."""
        with torch.autocast(energy.device.type, enabled=False):
            contrast = self._bin_contrast(split.contrast)
            masks = F.relu(torch.stack([_EVEN + contrast, _EVEN - contrast], 1))
            energies = masks.square() * energy[:, None]
            half_energy = energies.sum(-1, keepdim=True) + _HALF_ENERGY_FLOOR
            # A frame's order matters as much as its halves differ.
            weights = ((contrast.square() * energy).sum(-1, keepdim=True) + _EPS) ** _FRAME_WEIGHT_EXPONENT
            features = [
                self.grid.describe(energies, mels, lengths),
                split.hints,
                half_energy.log() / _LOG_SCALE,
                2 * torch.stack([split.continuity, split.continuity], 1) - 1,
            ]
        return self.tracker(torch.cat(features, -1), half_energy, weights, lengths)

    def _bin_contrast(self, contrast: Tensor) -> Tensor:
        """The contrast of each bin, `(B, T, F)`, for finding the order. No gradient goes back through it."""
        return self.grid.spread(_limit(contrast.detach()))
