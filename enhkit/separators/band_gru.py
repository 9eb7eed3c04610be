"""The bundled denoiser's network: few, dense operations on a handful of bands, so that one frame is cheap.

Bands share GRUs over time, as in band-split RNN (Luo and Yu, 2023), and exchange information through
gated MLPs (Liu, Dai, So and Le, 2021).
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.dsp import apply_masks
from enhkit.interfaces import FeatureSpace, MaskSeparator, Output, Separation
from enhkit.layers import BandBlock, BinFeatures, State, group_indices, row_norm
from enhkit.separators.causal_filter import CausalFilter

#: Each bin of each source gets three values: the offset and slope of its gain, and its phase correction.
_MASK_VALUES = 3
#: The standard deviation of the bands' initial position embeddings.
_POSITION_STD = 0.1
#: The last layers' initial weights are scaled by this, so that untrained masks start near one half.
_OUTPUT_SCALE = 0.1


class BandGru(MaskSeparator):
    """Predicts a causal complex mask for each source. Bands of one width share their first and their last layer.

    Args:
        space: Describes the frames, which must be those of an STFT.
        num_sources: How many sources to estimate.
        size: The width of a band's features, and of the GRUs.
        inner: The width of the MLPs.
        blocks: How many blocks have a GRU. One without precedes them.
        bands: Groups `[count, width in bins]` from the lowest up, covering all bins but the last. The first group
            also gets phase features.
        mean_seconds: The time constant of the running mean that levels are measured against.
        speech_probability: Also give the extra of that name, `(B, S, T, 1)`. Train it with the target `activity`.
        filter_size: The width of a second stage, for one source, that filters the first group's bins; 0 for none.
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
        speech_probability: bool = False,
        filter_size: int = 0,
    ) -> None:
        super().__init__(space, num_sources)
        spans = [count * width for count, width in bands]
        if not space.complex or sum(spans) != space.size - 1:
            raise ValueError(f"needs an STFT, and bands that cover its {space.size - 1} lower bins, not {sum(spans)}")
        if filter_size < 0:
            raise ValueError(f"filter_size must be at least 0, not {filter_size}")
        if filter_size and num_sources != 1:
            raise ValueError(f"a filter_size above 0 needs one source, not {num_sources}")
        self.outputs["mask"] = Output(bounds=(0.0, 1.0), complex=True)
        self.counts = [count for count, _ in bands]
        num_bands = sum(self.counts)
        low = spans[0]
        values_per_bin = num_sources * _MASK_VALUES

        self.features = BinFeatures(low, mean_seconds * space.frame_rate)
        indices = group_indices(bands, space.size, low)
        self.in_spans = [index.numel() for index in indices]
        self.out_spans = [span * values_per_bin for span in spans]
        self.register_buffer("index", torch.cat([index.flatten() for index in indices]), persistent=False)

        self.inputs = nn.ModuleList(nn.Linear(index.shape[1], size, bias=False) for index in indices)
        self.position = nn.Parameter(_POSITION_STD * torch.randn(num_bands, size))
        self.blocks = nn.ModuleList(
            BandBlock(num_bands, size, inner, recurrent=depth > 0) for depth in range(blocks + 1)
        )
        self.head = nn.Linear(2 * size, 2 * size)
        self.projections = nn.ModuleList(nn.Linear(2 * size, width * values_per_bin) for _, width in bands)
        with torch.no_grad():
            for parameter in self.projections.parameters():
                parameter.mul_(_OUTPUT_SCALE)
        self.detector = None
        if speech_probability:
            self.outputs["speech_probability"] = Output(bounds=(0.0, 1.0))
            self.detector = nn.Linear(num_bands * 2 * size, num_sources)
        self.filter = CausalFilter(space.size, *bands[0], 2 * size, filter_size) if filter_size else None

    def _hidden(self, frames: Tensor, state: State | None) -> tuple[Tensor, Tensor, Tensor]:
        """The last layer of each band, `(T * B * bands, 2 * size)`, and both results of `BinFeatures`."""
        batch = frames.shape[0]
        size = self.position.shape[1]
        with torch.autocast(frames.device.type, enabled=False):
            rise, features = self.features(frames, state)
        gathered = features.transpose(0, 1).index_select(2, self.index)
        groups = gathered.split(self.in_spans, 2)
        parts = zip(self.inputs, groups, self.counts, strict=True)
        x = torch.cat([layer(group.unflatten(2, (count, -1))) for layer, group, count in parts], 2)
        embedded = (x + self.position.to(x.dtype)).reshape(-1, size)
        x = embedded
        for block in self.blocks:
            x = block(x, batch, state)
        hidden = F.relu(self.head(torch.cat([row_norm(x), embedded], 1)))
        return hidden, rise, features

    def _project(self, hidden: Tensor, rise: Tensor) -> Tensor:
        """Turn the bands' last layer and each bin's rise into complex masks, `(B, S, T, F)`."""
        batch = rise.shape[0]
        bands, size = self.position.shape
        groups = hidden.reshape(-1, bands, 2 * size).split(self.counts, 1)
        values = [
            layer(group.flatten(0, 1)).reshape(-1, batch, span)
            for layer, group, span in zip(self.projections, groups, self.out_spans, strict=True)
        ]
        # No band holds the last bin, so it copies its neighbour.
        last_bin = values[-1][..., -_MASK_VALUES * self.num_sources :]
        joined = torch.cat([*values, last_bin], 2).to(rise.dtype)
        joined = joined.unflatten(2, (-1, self.num_sources, _MASK_VALUES)).permute(1, 3, 0, 2, 4)
        offset, slope, phase = joined.split(1, -1)  # Each is (B, S, T, F, 1).
        # A band's features cannot hold each bin's detail, so each bin's gain is also a function of its own rise.
        real = torch.sigmoid(offset + slope * rise[:, None, :, :, None])
        imag = real * phase.tanh()
        return torch.view_as_complex(torch.cat([real, imag], -1))

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        hidden, rise, _ = self._hidden(frames, state)
        return self._project(hidden, rise)

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Separation:
        batch = frames.shape[0]
        hidden, rise, features = self._hidden(frames, state)
        masks = self._project(hidden, rise)
        estimates = apply_masks(frames, masks)
        extras = {"mask": masks}
        if self.filter is not None:
            bands = hidden.reshape(-1, batch, len(self.position), hidden.shape[1])[:, :, : self.counts[0]]
            estimates = self.filter(estimates, masks, features, bands.transpose(0, 1), state)
        if self.detector is not None:
            logits = self.detector(hidden.reshape(-1, self.detector.in_features)).to(rise.dtype)
            extras["speech_probability"] = logits.sigmoid().reshape(-1, batch, self.num_sources, 1).permute(1, 2, 0, 3)
        return Separation(estimates, extras)
