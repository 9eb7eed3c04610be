"""The bundled denoiser's network: few, dense operations on a handful of bands, so that one frame is cheap.

Bands share GRUs over time, as in band-split RNN (Luo and Yu, 2023), and exchange information through
gated MLPs (Liu, Dai, So and Le, 2021).
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.dsp import power
from enhkit.interfaces import FeatureSpace, MaskSeparator, Output
from enhkit.layers import RNN, RunningMean, State, with_history

_SILENCE = 1e-18


class Features(nn.Module):
    """What each bin is like, whatever the recording's level.

    For all bins: the log magnitude over that bin's running mean, and over the running mean of all bins.
    For the `low` lowest: how the phase turns since the last frame and towards the next bin, which marks harmonics.
    """

    products: Tensor

    def __init__(self, low: int, frames: float) -> None:
        super().__init__()
        self.low = low
        self.running = RunningMean(frames)
        # Takes the products of (re, im) with two other (re, im) pairs to the cosine and sine of both phase differences.
        turn = torch.tensor([[[1.0, 0.0], [0.0, -1.0]], [[0.0, 1.0], [1.0, 0.0]]])
        products = torch.einsum("ijk,ab->iajbk", turn, torch.eye(2)).reshape(8, 4)
        self.register_buffer("products", products / 2, persistent=False)

    def forward(self, frames: Tensor, state: State | None) -> tuple[Tensor, Tensor]:
        """`(B, T, F)` to the first feature alone, and to all features laid end to end, `(B, T, 2 F + 4 low)`."""
        energy = power(frames) + _SILENCE
        size = energy.sqrt()
        loudness = size.sqrt()
        sounding = (energy.amax(-1, keepdim=True) > 2 * _SILENCE).to(size.dtype)
        mean = self.running(loudness, state, sounding)
        level = mean.mean(-1, keepdim=True) + _SILENCE
        floor = 0.03 * level  # What lies 60 dB below the average bin counts as nothing.
        logs = (loudness + floor).log()
        rise = 2 * (logs - (mean + floor).log()).clamp(max=3)
        shape = (logs - level.log()).clamp(max=3)
        phase = torch.view_as_real(frames)[:, :, : self.low + 1] / size[:, :, : self.low + 1, None]
        own = phase[:, :, :-1]
        others = torch.cat([with_history(own, 1, state)[:, :-1], phase[:, :, 1:]], -1)
        turns = (own[..., None] * others[..., None, :]).flatten(-2) @ self.products
        return rise, torch.cat([rise, shape, turns.flatten(-2)], -1)


class BandGroup(nn.Module):
    """`count` bands of `width` bins from bin `first`. They share one layer in and one layer out."""

    index: Tensor

    def __init__(self, first: int, count: int, width: int, num_bins: int, low: int, size: int, sources: int) -> None:
        super().__init__()
        self.count = count
        margin = 6
        bins = first + width * torch.arange(count)[:, None] + torch.arange(-margin, width + margin)
        bins = bins.clamp(0, num_bins - 1)
        parts = [bins, num_bins + bins]
        if first + count * width <= low:
            phase_bins = bins[:, margin - 2 : 2 - margin].clamp(max=low - 1)
            parts += [2 * num_bins + 4 * phase_bins + offset for offset in range(4)]
        self.register_buffer("index", torch.cat(parts, 1).flatten(), persistent=False)
        self.embed = nn.Linear(len(self.index) // count, size)
        self.project = nn.Linear(2 * size, width * sources * 3)
        with torch.no_grad():
            self.project.weight.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        return self.embed(features.index_select(-1, self.index).unflatten(-1, (self.count, -1)))


class Block(nn.Module):
    """On `(B, bands, T, size)`: a GRU along time for each band, then a gated MLP whose gate mixes the bands."""

    def __init__(self, bands: int, size: int, inner: int) -> None:
        super().__init__()
        self.rnn = RNN(size, size, cell="gru")
        self.value = nn.Linear(2 * size, inner)
        self.gate = nn.Linear(2 * size, inner)
        self.across = nn.Parameter(torch.eye(bands) + torch.randn(bands, bands) / bands)
        self.out = nn.Linear(inner, size)

    def forward(self, x: Tensor, state: State | None) -> Tensor:
        normed = F.layer_norm(x, x.shape[-1:])
        memory = self.rnn(normed.flatten(0, 1), None, state).reshape(x.shape)
        both = torch.cat([normed, memory], -1)
        gate = self.across @ F.relu(self.gate(both)).flatten(2)
        value = self.value(both)
        return x + memory + self.out(value * gate.reshape(value.shape))


class BandGru(MaskSeparator):
    """A causal complex mask. `bands` lists `[count, width]` from the lowest up, and covers all bins but the last."""

    causal = True

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 64,
        inner: int = 64,
        blocks: int = 3,
        bands: Sequence[tuple[int, int]] = ((8, 8), (4, 16), (4, 32)),
        mean_seconds: float = 1.5,
    ) -> None:
        super().__init__(space, num_sources)
        spans = [count * width for count, width in bands]
        if not space.complex or sum(spans) != space.size - 1:
            raise ValueError(f"needs an STFT, and bands that cover its {space.size - 1} lower bins, not {sum(spans)}")
        self.outputs["mask"] = Output(complex=True)
        self.features = Features(spans[0], mean_seconds * space.frame_rate)
        self.groups = nn.ModuleList(
            BandGroup(sum(spans[:index]), count, width, space.size, spans[0], size, num_sources)
            for index, (count, width) in enumerate(bands)
        )
        self.counts = [count for count, _ in bands]
        self.position = nn.Parameter(0.1 * torch.randn(sum(self.counts) * size))
        self.blocks = nn.ModuleList(Block(sum(self.counts), size, inner) for _ in range(blocks))
        self.head = nn.Linear(2 * size, 2 * size)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        with torch.autocast(frames.device.type, enabled=False):
            rise, features = self.features(frames, state)
        embedded = torch.cat([group(features) for group in self.groups], 2)
        x = first = (embedded + self.position.view(embedded.shape[2:])).transpose(1, 2).contiguous()
        for block in self.blocks:
            x = block(x, state)
        hidden = F.relu(self.head(torch.cat([F.layer_norm(x, x.shape[-1:]), first], -1))).transpose(1, 2)
        parts = zip(self.groups, hidden.split(self.counts, 2), strict=True)
        values = torch.cat([group.get_submodule("project")(part).flatten(2) for group, part in parts], -1).to(
            rise.dtype
        )
        values = torch.cat([values, values[..., -3 * self.num_sources :]], -1)
        offset, slope, turn = values.unflatten(-1, (-1, self.num_sources, 3)).permute(4, 0, 3, 1, 2)
        # A band's few values cannot hold each bin's detail, so they say how far to trust the bin's own level.
        gain = torch.sigmoid(torch.addcmul(offset, slope, rise[:, None]))
        return torch.view_as_complex(torch.stack([gain, gain * turn.tanh()], -1))
