"""The network of the bundled `studio` model: `band-gru` in both directions of time, then a filter on the low bins.

The first stage gives a complex mask. The second adds a weighted sum of each low bin's neighbours, as deep filtering
does (Mack and Habets, 2020), which restores the harmonics that a mask alone leaves rough.

Spectra travel as their real and imaginary parts, which run and export faster than complex tensors.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, Separation, Separator
from enhkit.layers import RNN, BinFeatures, State, group_indices, require_positive, row_norm, zero_padding

#: A bin itself, the frames before and after it, and the bins below and above it.
_TAPS = 5
#: What the filter reads of each bin besides phases: its rise, its level before and after the mask, and the mask.
_LEVELS = 4
#: In the filter's features, all gains below -40 dB look alike.
_GAIN_FLOOR = 0.01
#: The first stage predicts three values for each bin: the offset and slope of its gain, and its phase correction.
_MASK_VALUES = 3
#: Keeps the phase of an empty bin finite.
_POWER_FLOOR = 1e-20
#: The standard deviation of the bands' initial position embeddings.
_POSITION_STD = 0.1


class TwoWayBlock(nn.Module):
    """A bidirectional GRU along time that all bands share, if `hidden` is not 0; then a gated MLP across the bands."""

    def __init__(self, bands: int, size: int, hidden: int) -> None:
        super().__init__()
        self.bands = bands
        self.rnn = RNN(size, hidden, cell="gru", bidirectional=True) if hidden else None
        self.recall = nn.Linear(2 * hidden, size, bias=False) if hidden else nn.Identity()
        self.value = nn.Linear(size + 2 * hidden, size)
        self.gate = nn.Linear(size + 2 * hidden, size)
        self.across = nn.Parameter(torch.eye(bands) + torch.randn(bands, bands) / bands)
        self.out = nn.Linear(size, size)

    def forward(self, x: Tensor, batch: int, lengths: Tensor | None) -> Tensor:
        """Rows, `(T * B * bands, size)`, to rows; `batch` is B."""
        size = x.shape[1]
        features = row_norm(x)
        if self.rnn is not None:
            sequences = features.reshape(-1, batch * self.bands, size).transpose(0, 1)
            band_lengths = None if lengths is None else lengths.repeat_interleave(self.bands)
            memory = self.rnn(sequences, band_lengths)
            memory = memory.transpose(0, 1).flatten(0, 1).to(x.dtype)
            x = x + self.recall(memory)
            features = torch.cat([features, memory], 1)
        gate = F.relu(self.gate(features)).reshape(-1, self.bands, size)
        gate = self.across @ gate
        return x + self.out(self.value(features) * gate.flatten(0, 1))


class NeighbourFilter(nn.Module):
    """Two 3 × 3 convolutions that give complex weights for each low bin and its four neighbours.

    Args:
        size: The width of the first stage's features for a band.
        count: The number of bands that are filtered.
        width: The bins in each of them.
        channels: The channels of the convolutions.
    """

    half_turns: Tensor

    def __init__(self, size: int, count: int, width: int, channels: int) -> None:
        super().__init__()
        self.context = nn.Linear(size, width * channels)
        num_phase_features = 2 * (_TAPS - 1)  # A cosine and a sine for each neighbour.
        self.first = nn.Conv2d(_LEVELS + num_phase_features, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)
        self.taps = nn.Linear(channels, 2 * _TAPS)
        nn.init.zeros_(self.taps.weight)
        nn.init.zeros_(self.taps.bias)
        # In a hop of half a window, the phase of bin k advances by k half turns.
        self.register_buffer("half_turns", (-1.0) ** torch.arange(count * width), persistent=False)

    def _neighbours(self, x: Tensor) -> Tensor:
        """`(B, T, low + 1)` to `(_TAPS, B, T, low)`."""
        padded = F.pad(x, (1, 0, 1, 1))
        before = padded[:, :-2, 1:-1] * self.half_turns
        after = padded[:, 2:, 1:-1] * self.half_turns
        below = padded[:, 1:-1, :-2]
        above = padded[:, 1:-1, 2:]
        return torch.stack([x[:, :, :-1], before, after, below, above])

    def _phase_differences(self, real: Tensor, imag: Tensor) -> Tensor:
        """The cosine and sine of each neighbour's phase less the bin's own, `(B, T, low, 8)`."""
        scale = (real * real + imag * imag + _POWER_FLOOR).rsqrt()
        cos = self._neighbours(real * scale)
        sin = self._neighbours(imag * scale)
        cosines = cos[1:] * cos[:1] + sin[1:] * sin[:1]
        sines = sin[1:] * cos[:1] - cos[1:] * sin[:1]
        return torch.cat([cosines, sines]).permute(1, 2, 3, 0)

    def forward(
        self, real: Tensor, imag: Tensor, levels: Tensor, bands: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The real and imaginary part of what to add to the masked low bins, each `(B, T, low)`.

        Args:
            real: The real part of the masked spectrum, `(B, T, low + 1)`.
            imag: Its imaginary part.
            levels: The features of each bin's level, `(B, T, low, _LEVELS)`.
            bands: The first stage's last layer for these bins' bands, `(B, T, count, size)`.
            lengths: Each item's number of frames, `(B,)`, or `None`.
        """
        features = torch.cat([levels, self._phase_differences(real.detach(), imag.detach())], -1)
        context = self.context(bands).reshape(*levels.shape[:3], -1).permute(0, 3, 1, 2)
        x = self.first(zero_padding(features, lengths).permute(0, 3, 1, 2))
        x = zero_padding(F.relu(x + context), lengths, 2)
        x = x + F.relu(self.second(x))
        weights = self.taps(x.permute(0, 2, 3, 1)).permute(3, 0, 1, 2).contiguous()
        weight_real, weight_imag = weights.to(real.dtype).tanh().split(_TAPS)
        real = self._neighbours(real)
        imag = self._neighbours(imag)
        filtered_real = (weight_real * real - weight_imag * imag).sum(0)
        filtered_imag = (weight_real * imag + weight_imag * real).sum(0)
        return filtered_real, filtered_imag


class BandFilter(Separator):
    """Estimates one source from a whole recording. Its features do not depend on the level.

    Args:
        space: Describes the frames, which must be those of an STFT.
        num_sources: Must be 1.
        size: The width of each band's features.
        hidden: The width of each direction of a GRU.
        blocks: How many blocks have a GRU. One without precedes them.
        channels: The channels of the filter's convolutions.
        bands: Groups `[count, width in bins]` from the lowest up, covering all bins but the last. The first group
            is filtered.
        mean_seconds: The time constant of the running mean that levels are measured against.
    """

    index: Tensor

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 128,
        hidden: int = 64,
        blocks: int = 2,
        channels: int = 32,
        bands: Sequence[tuple[int, int]] = ((8, 8), (4, 16), (4, 32)),
        mean_seconds: float = 1.5,
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, hidden=hidden, blocks=blocks, channels=channels)
        self.spans = [count * width for count, width in bands]
        self.counts = [count for count, _ in bands]
        if num_sources != 1:
            raise ValueError(f"it gives one source, not {num_sources}")
        if not space.complex or sum(self.spans) != space.size - 1:
            raise ValueError(f"needs an STFT, and bands that cover its {space.size - 1} lower bins")
        low = self.spans[0]
        num_bands = sum(self.counts)
        indices = group_indices(bands, space.size, low)
        self.feature_spans = [index.numel() for index in indices]
        self.register_buffer("index", torch.cat([index.flatten() for index in indices]), persistent=False)
        self.features = BinFeatures(low, mean_seconds * space.frame_rate)
        self.band_inputs = nn.ModuleList(nn.Linear(index.shape[1], size, bias=False) for index in indices)
        self.position = nn.Parameter(_POSITION_STD * torch.randn(num_bands, size))
        gru_widths = [0] + [hidden] * blocks
        self.blocks = nn.ModuleList(TwoWayBlock(num_bands, size, width) for width in gru_widths)
        self.head = nn.Linear(2 * size, size)
        self.projections = nn.ModuleList(nn.Linear(size, width * _MASK_VALUES) for _, width in bands)
        self.refiner = NeighbourFilter(size, *bands[0], channels)

    def _bands(self, features: Tensor, lengths: Tensor | None) -> Tensor:
        """The bins' features, `(B, T, ...)`, to the last layer of each band, `(T, B, bands, size)`."""
        batch = features.shape[0]
        gathered = features.transpose(0, 1).index_select(2, self.index)
        groups = gathered.split(self.feature_spans, 2)
        parts = zip(self.band_inputs, groups, self.counts, strict=True)
        x = torch.cat([layer(group.unflatten(2, (count, -1))) for layer, group, count in parts], 2)
        embedded = (x + self.position.to(x.dtype)).flatten(0, 2)
        x = embedded
        for block in self.blocks:
            x = block(x, batch, lengths)
        x = F.relu(self.head(torch.cat([row_norm(x), embedded], 1)))
        return x.reshape(-1, batch, *self.position.shape)

    def _mask(self, groups: Sequence[Tensor], rise: Tensor) -> tuple[Tensor, Tensor]:
        """The mask as `gain * (1 + i * tangent)`, where `tangent` is that of its phase. Both are `(B, T, F)`."""
        values = [layer(group.contiguous()).flatten(2) for layer, group in zip(self.projections, groups, strict=True)]
        last_bin = values[-1][..., -_MASK_VALUES:]  # No band holds the last bin, so it copies its neighbour.
        joined = torch.cat([*values, last_bin], 2).unflatten(2, (-1, _MASK_VALUES))
        offset, slope, tangent = joined.permute(3, 1, 0, 2).contiguous().to(rise.dtype).unbind()
        # A band's features cannot hold each bin's detail, so each bin's gain is also a function of its own rise.
        return torch.sigmoid(offset + slope * rise), tangent.tanh()

    def estimate(self, real: Tensor, imag: Tensor, features: Tensor, lengths: Tensor | None) -> Tensor:
        """Run both stages on real tensors.

        Args:
            real: The real part of the mixture's spectrum, `(B, T, F)`.
            imag: Its imaginary part.
            features: All features that `BinFeatures` gives for it.
            lengths: Each item's number of frames, `(B,)`, or `None`.

        Returns:
            The estimate's real and imaginary parts, `(B, T, F, 2)`.
        """
        size = self.space.size
        low = self.spans[0]
        rise = features[..., :size]
        groups = self._bands(features, lengths).split(self.counts, 2)
        gain, tangent = self._mask(groups, rise)
        masked_real = gain * (real - tangent * imag)
        masked_imag = gain * (imag + tangent * real)

        # `level` is the logarithm of the magnitude's root, and `rise` that of the magnitude.
        level = features[..., size : size + low]
        masked_level = level + (gain[..., :low] + _GAIN_FLOOR).log() / 2
        levels = torch.stack([rise[..., :low] / 2, level, masked_level, gain[..., :low]], -1)
        low_bands = groups[0].transpose(0, 1)
        added_real, added_imag = self.refiner(
            masked_real[..., : low + 1], masked_imag[..., : low + 1], levels, low_bands, lengths
        )
        added_real = F.pad(added_real, (0, size - low))
        added_imag = F.pad(added_imag, (0, size - low))
        return torch.stack([masked_real + added_real, masked_imag + added_imag], -1)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        with torch.autocast(frames.device.type, enabled=False):
            _, features = self.features(frames)
        real, imag = torch.view_as_real(frames).permute(3, 0, 1, 2).contiguous().unbind()
        estimate = self.estimate(real, imag, features, lengths)
        return Separation(torch.view_as_complex(estimate[:, None]))
