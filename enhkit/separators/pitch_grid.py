"""The bundled two-talker network. It splits each frame by pitch, then sorts the frames by voice.

The two steps are Deep CASA's (Liu and Wang, 2019). Each has a loss of its own, so neither waits for the other to learn.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.dsp import apply_masks, power
from enhkit.interfaces import FeatureSpace, Output, Scene, Separation, Separator, Target
from enhkit.layers import Level, State, masked_mean, require_complex, require_positive
from enhkit.separators.harmonics import (
    PEAKS,
    HarmonicBlock,
    LocalBlock,
    LocalConv,
    frame_norm,
    harmonic_numbers,
    interpolation,
)
from enhkit.separators.tracking import Tracker, follow

MELS = 48
VOICE_SIZE = 32
HINTS = 32


class Sources(Target):
    """The talkers' own frames."""

    complex = True

    def forward(self, scene: Scene) -> Tensor:
        return scene.signals


def _mel_bands(hz: Tensor, count: int) -> Tensor:
    """Triangles that add up to 1 in each bin, `(bins, count)`: they pool energies, and spread masks."""
    mels = torch.log1p(hz / 700)
    return interpolation((mels - mels[0]) / (mels[-1] - mels[0]) * (count - 1), count)


def _turn(now: Tensor, before: Tensor) -> Tensor:
    """`now` times the conjugate of `before`, as pairs of real and imaginary parts."""
    (a, b) = now.unbind(-1)
    (c, d) = before.unbind(-1)
    return torch.stack([a * c + b * d, b * c - a * d], -1)


def _squash(x: Tensor) -> Tensor:
    """Into ±0.65, so that a half plus it reaches 0 and 1 with a gradient left."""
    return 0.65 * x / (1 + x * x).sqrt()


class PitchGrid(Separator):
    """Complex masks for two talkers. Bins below `fine_hz` are kept, and the rest are pooled into `bands`."""

    advance: Tensor
    mels: Tensor
    bands: Tensor
    sieve: Tensor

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
        hz = torch.linspace(0, space.rate / 2, space.size)
        step = space.rate / 2 / (space.size - 1)
        if not 2 <= fine_hz / step <= space.size - 2:
            raise ValueError(
                f"fine_hz ({fine_hz:g}) needs two bins on each side, and this STFT's are {step:g} Hz apart"
            )
        self.fine = round(fine_hz / step)
        self.outputs |= {"mask": Output(complex=True), "unordered": Output(complex=True)}
        self.targets["sources"] = Sources()
        self.default_loss = [
            {"output": "waveform", "criterion": "thresholded_snr"},
            {"output": "unordered", "target": "sources", "criterion": "frame_pit"},
        ]

        numbers = harmonic_numbers(hz[: self.fine], pitches)
        sieve = (2 * math.pi * numbers).cos() * (numbers > 0.5) / numbers.clamp(min=1).sqrt()
        angles = 2 * math.pi * space.hop / space.rate * hz[: self.fine].double()
        # The turn of phase, from one frame to the next, of a tone at the centre of each bin.
        self.register_buffer("advance", torch.stack([angles.cos(), angles.sin()], -1).float(), persistent=False)
        self.register_buffer("mels", _mel_bands(hz, MELS), persistent=False)
        self.register_buffer("bands", _mel_bands(hz[self.fine :], bands), persistent=False)
        self.register_buffer("sieve", F.normalize(sieve, dim=1).T, persistent=False)

        places = self.fine + bands
        self.level = Level(space.frame_rate, causal=False)
        self.bins_in = LocalConv(8, size)
        self.frame_in = nn.Linear(MELS, frame_size)
        self.position = nn.Parameter(0.1 * torch.randn(places, size))
        self.blocks = nn.ModuleList(
            HarmonicBlock(F.pad(numbers, (0, bands)), size, pitch_size, frame_size) for _ in range(blocks)
        )
        self.last = LocalBlock(size)
        self.split = nn.Linear(size, 3)
        self.hints = nn.Linear(frame_size, 2 * HINTS)
        self.tracker = Tracker(2 * MELS + 2 * pitches + HINTS + 2, frame_size, hidden, VOICE_SIZE)
        self.boost = nn.Linear(frame_size, places)
        self.lean = nn.Linear(frame_size, places, bias=False)
        with torch.no_grad():
            for parameter in (self.split.weight, *self.boost.parameters(), self.lean.weight):
                parameter.mul_(0.2)

    def _features(self, low: Tensor, energy: Tensor, lengths: Tensor | None) -> Tensor:
        """`(B, T, places, 8)`: four views of the energy, and the turn of phase since the last frame and bin."""
        pooled = torch.cat([energy[..., : self.fine], energy[..., self.fine :] @ self.bands], -1) + 1e-6
        root = low * pooled[..., : self.fine, None] ** -0.425
        in_time = _turn(_turn(root, F.pad(root, (0, 0, 0, 0, 1, 0))[:, :-1]), self.advance)
        in_frequency = _turn(root, F.pad(root, (0, 0, 1, 0))[:, :, :-1])
        turns = F.pad(torch.cat([in_time, in_frequency], -1), (0, 0, 0, self.bands.shape[1]))
        usual = masked_mean(pooled, lengths, [1], keepdim=True) + 1e-6
        shape = (pooled / pooled.mean(2, keepdim=True)).sqrt().sqrt()
        views = [pooled**0.15 - 1, pooled.log() / 6, (pooled / usual).log() / 4 + 0.5, shape - 0.5]
        return torch.cat([torch.stack(views, -1), turns], -1)

    def _spread(self, x: Tensor) -> Tensor:
        return torch.cat([x[..., : self.fine], x[..., self.fine :] @ self.bands.T], -1)

    def _masks(self, shared: Tensor, contrast: Tensor, turn: Tensor) -> Tensor:
        real = self._spread(torch.stack([shared + contrast, shared - contrast], 1))
        imaginary = F.pad(torch.stack([turn, -turn], 1), (0, self.bands.shape[0]))
        return torch.view_as_complex(torch.stack([real, imaginary], -1))

    def _describe(self, energies: Tensor, mels: Tensor, lengths: Tensor | None) -> Tensor:
        """What each stream sounds like: its spectrum over the recording's and over the frame's, and its pitch."""
        own = (energies @ self.mels + 1e-3).log() / 4
        salience = (energies[..., : self.fine] + 1e-20).sqrt().sqrt() @ self.sieve
        salience = salience / (salience.square().sum(-1, keepdim=True).sqrt() + 0.5)
        usual = masked_mean(mels, lengths, [1], keepdim=True)
        return torch.cat([own - usual[:, None], own - mels[:, None], 6 * salience, 4 * (12 * salience).softmax(-1)], -1)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        device = frames.device.type
        with torch.autocast(device, enabled=False):
            level = self.level(frames, lengths, state)
            energy = power(frames) / level.square()
            features = self._features(torch.view_as_real(frames)[:, :, : self.fine] / level[..., None], energy, lengths)
            mels = (energy @ self.mels + 1e-3).log() / 4
        bins = self.bins_in(features, lengths)
        pitches = None
        frame = self.frame_in(mels)
        bins = bins + self.position.to(bins.dtype)
        for block in self.blocks:
            bins, pitches, frame = block(bins, pitches, frame, lengths)
        values = self.split(frame_norm(self.last(bins, lengths))).to(energy.dtype)
        hints = self.hints(frame_norm(frame)).to(energy.dtype).unflatten(2, (2, -1)).transpose(1, 2)

        with torch.autocast(device, enabled=False):
            shared = 0.5 + values[..., 2] / 32
            contrast = values[..., 0] / 2
            turn = values[..., : self.fine, 1] / 4
            guess = self._spread(_squash(contrast.detach()))
            signs, likeness = follow(guess * (energy + 1e-12) ** 0.3)
            contrast = signs * contrast
            turn = signs * turn
            guess = signs * guess
            unordered = apply_masks(frames, self._masks(shared, _squash(contrast), turn))
            energies = F.relu(torch.stack([0.5 + guess, 0.5 - guess], 1)).square() * energy[:, None]
            loudness = energies.sum(-1, keepdim=True) + 1e-2
            weights = ((guess.square() * energy).sum(-1, keepdim=True) + 1e-12) ** 0.35
            streams = [
                self._describe(energies, mels, lengths),
                torch.where(signs[:, None] > 0, hints, hints.flip(1)),
                loudness.log() / 4,
                2 * torch.stack([likeness, likeness], 1) - 1,
            ]
        belief, voices, states = self.tracker(torch.cat(streams, -1), loudness, weights, lengths)
        boost = self.boost(states.mean(1))
        lean = self.lean(states[:, 0] - states[:, 1])

        with torch.autocast(device, enabled=False):
            masks = self._masks(shared, belief * _squash(contrast * (1 + boost / 2) + lean / 2), belief * turn)
            unordered = torch.view_as_complex(
                torch.cat([torch.view_as_real(unordered), voices.unflatten(3, (-1, 2))], 3)
            )
            return Separation(apply_masks(frames, masks), {"mask": masks, "unordered": unordered})
