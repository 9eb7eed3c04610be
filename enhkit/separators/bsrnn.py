"""Band-split RNN (Luo and Yu, "Music source separation with band-split RNN", 2023)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator, Output
from enhkit.layers import (
    Level,
    Pointwise,
    ProjectedRnn,
    State,
    across,
    layer_norm,
    require_complex,
    require_positive,
    within,
)

Bands = Sequence[tuple[int, int]]

#: The paper's scheme for vocals: up to so many Hz, bands so many Hz wide.
VOCALS = ((1000, 100), (4000, 250), (8000, 500), (16000, 1000), (20000, 2000))


def band_widths(space: FeatureSpace, bands: Bands) -> list[int]:
    """How many bins each band has. The last takes what is left, and bands narrower than a bin are merged."""
    hertz = []
    start = 0
    for stop, width in bands:
        if stop <= start or width < 1:
            raise ValueError("bands must be pairs [up to Hz, width in Hz], rising, with widths of 1 or more")
        hertz += [*range(start, min(stop, space.rate), width), stop]
        start = stop
    top_bin = space.size - 1
    edge_bins = {round(2 * top_bin * edge / space.rate) for edge in hertz}
    edges = sorted({0, space.size} | {edge for edge in edge_bins if edge < top_bin})
    return [high - low for low, high in pairwise(edges)]


class BandSplit(nn.Module):
    """A norm and a linear layer for each band: real and imaginary parts `(B, T, F, 2)` to `(B, T, K, size)`."""

    def __init__(self, widths: list[int], size: int, causal: bool) -> None:
        super().__init__()
        self.widths = widths
        self.norms = nn.ModuleList(layer_norm(2 * width, causal) for width in widths)
        self.linears = nn.ModuleList(Pointwise(2 * width, size) for width in widths)

    def forward(self, parts: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        bands = zip(parts.split(self.widths, 2), self.norms, self.linears, strict=True)
        return torch.stack([linear(norm(band.flatten(2), lengths, state)) for band, norm, linear in bands], 2)


class ResidualRnn(nn.Module):
    """The branch of a residual step on `(N, L, size)`: a norm over each sequence, an LSTM and a linear layer."""

    def __init__(self, size: int, hidden: int, causal: bool) -> None:
        super().__init__()
        self.norm = layer_norm(size, causal)
        self.rnn = ProjectedRnn(size, hidden, causal)

    def forward(self, x: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        return self.rnn(self.norm(x, lengths, state), lengths, state)


class MaskEstimation(nn.Module):
    """A norm and an MLP with tanh and GLU for each band: `(B, T, K, size)` to complex masks `(B, S, T, F)`."""

    def __init__(self, widths: list[int], size: int, hidden: int, num_sources: int) -> None:
        super().__init__()
        self.num_sources = num_sources
        self.bands = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(size),
                Pointwise(size, hidden),
                nn.Tanh(),
                Pointwise(hidden, 4 * num_sources * width),  # A real and an imaginary part, and GLU's gate for each.
                nn.GLU(),
            )
            for width in widths
        )
        # Untrained masks start near an even split, and not at random phases. An untrained gate halves its value.
        for name, parameter in self.bands.named_parameters():
            if name.endswith("3.bias"):  # Of the second linear layer.
                values = parameter[: len(parameter) // 2]
                real_parts = values[::2]
                nn.init.constant_(real_parts, 2 / num_sources)

    def forward(self, x: Tensor) -> Tensor:
        parts = torch.cat([mlp(band) for mlp, band in zip(self.bands, x.unbind(2), strict=True)], 2)
        parts = parts.to(torch.promote_types(parts.dtype, torch.float32))
        parts = parts.unflatten(2, (-1, self.num_sources, 2))
        return torch.view_as_complex(parts.permute(0, 3, 1, 2, 4).contiguous())


class Bsrnn(MaskSeparator):
    """Splits the spectrum into K bands, runs LSTMs across time and across bands in turn, and predicts complex masks.

    Args:
        space: Describes the frames, which must be those of an STFT.
        num_sources: How many sources to estimate.
        size: The width of each band's features; N in the paper.
        hidden: The width of each direction of an LSTM.
        mask_hidden: The inner width of each band's mask estimator.
        blocks: How many times the two LSTMs alternate.
        bands: Pairs `[up to Hz, width in Hz]`, from the lowest up. One more band takes any bins above them.
        causal: Stream, with one-way LSTMs over time and running norms.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 128,
        hidden: int = 256,
        mask_hidden: int = 512,
        blocks: int = 12,
        bands: Bands = VOCALS,
        causal: bool = False,
    ) -> None:
        super().__init__(space, num_sources)
        require_complex(space)
        require_positive(size=size, hidden=hidden, mask_hidden=mask_hidden, blocks=blocks)
        self.causal = causal
        self.outputs["mask"] = Output(complex=True)
        widths = band_widths(space, bands)
        self.level = Level(space.frame_rate, causal)
        self.split = BandSplit(widths, size, causal)
        self.over_time = nn.ModuleList(ResidualRnn(size, hidden, causal) for _ in range(blocks))
        self.over_bands = nn.ModuleList(ResidualRnn(size, hidden, causal=False) for _ in range(blocks))
        self.estimation = MaskEstimation(widths, size, mask_hidden, num_sources)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        level = self.level(frames, lengths, state)[..., None]
        x = self.split(torch.view_as_real(frames) / level, lengths, state)
        for over_time, over_bands in zip(self.over_time, self.over_bands, strict=True):
            x = x + across(over_time, x, lengths, state)
            x = x + within(over_bands, x)
        return self.estimation(x)
