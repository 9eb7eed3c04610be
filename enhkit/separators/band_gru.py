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
        level = mean.mean(-1, keepdim=True) + _SILENCE**0.25
        floor = 0.03 * level  # What lies 60 dB below the average bin counts as nothing.
        heard = loudness + floor
        rise = 2 * (heard / (mean + floor)).log()
        shape = (heard / level).log()
        phase = torch.view_as_real(frames)[:, :, : self.low + 1] / size[:, :, : self.low + 1, None]
        own = phase[:, :, :-1]
        others = torch.cat([with_history(own, 1, state)[:, :-1], phase[:, :, 1:]], -1)
        turns = (own[..., None] * others[..., None, :]).flatten(-2) @ self.products
        return rise, torch.cat([rise, shape, turns.flatten(-2)], -1)


def _band_index(first: int, count: int, width: int, num_bins: int, low: int) -> Tensor:
    """Where each of `count` bands finds its features, `(count, features)`: its own bins and a few on each side."""

    def bins(margin: int, limit: int) -> Tensor:
        return (first + width * torch.arange(count)[:, None] + torch.arange(-margin, width + margin)).clamp(
            0, limit - 1
        )

    parts = [bins(6, num_bins), num_bins + bins(6, num_bins)]
    if first < low:
        parts += [2 * num_bins + 4 * bins(2, low) + offset for offset in range(4)]
    return torch.cat(parts, 1)


def _normed(x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):  # Autocast would widen every row to 32 bits and back.
        return F.layer_norm(x, x.shape[1:])


class Block(nn.Module):
    """A GRU along time for each band, if `recurrent`, then a gated MLP whose gate mixes the bands.

    It works on rows, `(T * B * bands, size)`: time-major and flat is what cuDNN and onnxruntime run without copies.
    """

    def __init__(self, bands: int, size: int, inner: int, recurrent: bool) -> None:
        super().__init__()
        self.bands = bands
        self.rnn = RNN(size, size, cell="gru") if recurrent else None
        self.value = nn.Linear((1 + recurrent) * size, inner)
        self.gate = nn.Linear((1 + recurrent) * size, inner)
        self.across = nn.Parameter(torch.eye(bands) + torch.randn(bands, bands) / bands)
        self.out = nn.Linear(inner, size)

    def forward(self, x: Tensor, batch: int, state: State | None) -> Tensor:
        size = x.shape[1]
        both = _normed(x)
        if self.rnn is not None:
            memory = self.rnn(both.reshape(-1, batch * self.bands, size).transpose(0, 1), None, state)
            memory = memory.transpose(0, 1).reshape(-1, size).to(x.dtype)
            x, both = x + memory, torch.cat([both, memory], 1)
        gate = self.across @ F.relu(self.gate(both)).reshape(-1, self.bands, self.gate.out_features)
        return x + self.out(self.value(both) * gate.flatten(0, 1))


class BandGru(MaskSeparator):
    """A causal complex mask. `bands` lists `[count, width]` from the lowest up, and covers all bins but the last.

    Bands of one width share their first and their last layer. One block without memory precedes the `blocks` with it.
    """

    causal = True
    index: Tensor

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 64,
        inner: int = 64,
        blocks: int = 2,
        bands: Sequence[tuple[int, int]] = ((8, 8), (4, 16), (4, 32)),
        mean_seconds: float = 1.5,
    ) -> None:
        super().__init__(space, num_sources)
        spans = [count * width for count, width in bands]
        if not space.complex or sum(spans) != space.size - 1:
            raise ValueError(f"needs an STFT, and bands that cover its {space.size - 1} lower bins, not {sum(spans)}")
        self.outputs["mask"] = Output(bounds=(0.0, 1.0), complex=True)
        self.counts = [count for count, _ in bands]
        self.features = Features(spans[0], mean_seconds * space.frame_rate)
        indices = [_band_index(sum(spans[:at]), *band, space.size, spans[0]) for at, band in enumerate(bands)]
        self.in_spans = [index.numel() for index in indices]
        self.out_spans = [span * num_sources * 3 for span in spans]
        self.register_buffer("index", torch.cat([index.flatten() for index in indices]), persistent=False)
        self.inputs = nn.ModuleList(nn.Linear(index.shape[1], size, bias=False) for index in indices)
        self.position = nn.Parameter(0.1 * torch.randn(sum(self.counts), size))
        self.blocks = nn.ModuleList(Block(sum(self.counts), size, inner, at > 0) for at in range(blocks + 1))
        self.head = nn.Linear(2 * size, 2 * size)
        self.projections = nn.ModuleList(nn.Linear(2 * size, width * num_sources * 3) for _, width in bands)
        with torch.no_grad():
            for parameter in self.projections.parameters():
                parameter.mul_(0.1)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        batch, (bands, size) = frames.shape[0], self.position.shape
        with torch.autocast(frames.device.type, enabled=False):
            rise, features = self.features(frames, state)
        groups = features.transpose(0, 1).index_select(2, self.index).split(self.in_spans, 2)
        parts = zip(self.inputs, groups, self.counts, strict=True)
        x = torch.cat([layer(group.unflatten(2, (count, -1))) for layer, group, count in parts], 2)
        x = first = (x + self.position.to(x.dtype)).reshape(-1, size)
        for block in self.blocks:
            x = block(x, batch, state)
        hidden = F.relu(self.head(torch.cat([_normed(x), first], 1)))
        groups = hidden.reshape(-1, bands, 2 * size).split(self.counts, 1)
        values = [
            layer(group.flatten(0, 1)).reshape(-1, batch, span)
            for layer, group, span in zip(self.projections, groups, self.out_spans, strict=True)
        ]
        last_bin = values[-1][..., -3 * self.num_sources :]
        joined = torch.cat([*values, last_bin], 2).to(rise.dtype).unflatten(2, (-1, self.num_sources, 3))
        offset, slope, turn = joined.permute(1, 3, 0, 2, 4).split(1, -1)
        # A band's few values cannot hold each bin's detail, so they say how far to trust the bin's own level.
        gain = torch.sigmoid(offset + slope * rise[:, None, :, :, None])
        return torch.view_as_complex(torch.cat([gain, gain * turn.tanh()], -1))
