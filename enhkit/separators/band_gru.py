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
from enhkit.layers import BandBlock, BinFeatures, State, band_index, row_norm


class BandGru(MaskSeparator):
    """A causal complex mask. Bands of one width share their first and their last layer.

    Args:
        size: The width of a band's features, and of the GRUs.
        inner: The width of the MLPs.
        blocks: How many blocks have a GRU. One without precedes them.
        bands: `[count, width]` from the lowest up, covering all bins but the last. The first group gets phase features.
        mean_seconds: The time constant of the running mean that levels are measured against.
        speech_probability: Also give the extra of that name, `(B, S, T, 1)`. Train it with the target `activity`.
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
    ) -> None:
        super().__init__(space, num_sources)
        spans = [count * width for count, width in bands]
        if not space.complex or sum(spans) != space.size - 1:
            raise ValueError(f"needs an STFT, and bands that cover its {space.size - 1} lower bins, not {sum(spans)}")
        self.outputs["mask"] = Output(bounds=(0.0, 1.0), complex=True)
        self.counts = [count for count, _ in bands]
        self.features = BinFeatures(spans[0], mean_seconds * space.frame_rate)
        indices = [band_index(sum(spans[:at]), *band, space.size, spans[0]) for at, band in enumerate(bands)]
        self.in_spans = [index.numel() for index in indices]
        self.out_spans = [span * num_sources * 3 for span in spans]
        self.register_buffer("index", torch.cat([index.flatten() for index in indices]), persistent=False)
        self.inputs = nn.ModuleList(nn.Linear(index.shape[1], size, bias=False) for index in indices)
        self.position = nn.Parameter(0.1 * torch.randn(sum(self.counts), size))
        self.blocks = nn.ModuleList(BandBlock(sum(self.counts), size, inner, at > 0) for at in range(blocks + 1))
        self.head = nn.Linear(2 * size, 2 * size)
        self.projections = nn.ModuleList(nn.Linear(2 * size, width * num_sources * 3) for _, width in bands)
        with torch.no_grad():
            for parameter in self.projections.parameters():
                parameter.mul_(0.1)
        self.detector = None
        if speech_probability:
            self.outputs["speech_probability"] = Output(bounds=(0.0, 1.0))
            self.detector = nn.Linear(sum(self.counts) * 2 * size, num_sources)

    def _hidden(self, frames: Tensor, state: State | None) -> tuple[Tensor, Tensor]:
        """The last layer of each band, `(T * B * bands, 2 * size)`, and each bin's rise, `(B, T, F)`."""
        batch = frames.shape[0]
        size = self.position.shape[1]
        with torch.autocast(frames.device.type, enabled=False):
            rise, features = self.features(frames, state)
        groups = features.transpose(0, 1).index_select(2, self.index).split(self.in_spans, 2)
        parts = zip(self.inputs, groups, self.counts, strict=True)
        x = torch.cat([layer(group.unflatten(2, (count, -1))) for layer, group, count in parts], 2)
        x = first = (x + self.position.to(x.dtype)).reshape(-1, size)
        for block in self.blocks:
            x = block(x, batch, state)
        return F.relu(self.head(torch.cat([row_norm(x), first], 1))), rise

    def _project(self, hidden: Tensor, rise: Tensor) -> Tensor:
        """What `_hidden` gives to complex masks, `(B, S, T, F)`."""
        batch = rise.shape[0]
        bands, size = self.position.shape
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

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        return self._project(*self._hidden(frames, state))

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Separation:
        if self.detector is None:
            return super().forward(frames, lengths, state, **inputs)
        hidden, rise = self._hidden(frames, state)
        masks = self._project(hidden, rise)
        logits = self.detector(hidden.reshape(-1, self.detector.in_features)).to(rise.dtype)
        probability = logits.sigmoid().reshape(-1, frames.shape[0], self.num_sources, 1).permute(1, 2, 0, 3)
        return Separation(apply_masks(frames, masks), {"mask": masks, "speech_probability": probability})
