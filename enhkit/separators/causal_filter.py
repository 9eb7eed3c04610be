"""The optional second stage of `band-gru`: a filter over each low bin's neighbours that adds no latency.

It is the causal counterpart of the second stage of `band-filter`, built for a stream, where the number of operators
costs more than their arithmetic: neighbours are picked by index, and the layers are dense.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.layers import State, delay
from enhkit.layers.bands import NUM_PHASE_FEATURES

#: How many bins to each side the MLP reads this frame's levels and gains from, and everything else.
_WIDE_MARGIN = 2
_NARROW_MARGIN = 1
#: A row starts with four sections, each with the real and imaginary parts of the lowest `low + 1` bins.
_SPECTRUM, _MASK, _LAST_SPECTRUM, _LAST_MASK = range(4)
_NUM_SECTIONS = 4
#: The taps as (section, bins up): a bin itself, its previous frame, and the bins below and above it.
_TAPS = ((_SPECTRUM, 0), (_LAST_SPECTRUM, 0), (_SPECTRUM, -1), (_SPECTRUM, 1))


def _real_index(low: int, section: int, bins: Tensor) -> Tensor:
    """Where the real parts of some bins lie in a row. Each imaginary part follows its real part."""
    return 2 * (section * (low + 1) + bins)


def _feature_index(low: int, num_bins: int) -> Tensor:
    """Where each low bin's inputs lie, `(low, inputs)`, in a row that ends with the features of `BinFeatures`."""
    wide, narrow = (
        (torch.arange(low)[:, None] + torch.arange(-margin, margin + 1)).clamp(0, low - 1)
        for margin in (_WIDE_MARGIN, _NARROW_MARGIN)
    )
    rise = 2 * _NUM_SECTIONS * (low + 1)
    shape = rise + num_bins
    phases = [shape + num_bins + NUM_PHASE_FEATURES * narrow + offset for offset in range(NUM_PHASE_FEATURES)]
    gains = [_real_index(low, _MASK, wide), _real_index(low, _LAST_MASK, narrow)]
    return torch.cat([*gains, rise + wide, shape + wide, *phases], 1)


def _tap_index(low: int) -> Tensor:
    """Where the real and imaginary part of each low bin's taps lie, `(low, 2 * taps)`."""
    bins = torch.arange(low)[:, None]
    reals = [_real_index(low, section, (bins + up).abs()) for section, up in _TAPS]
    return torch.cat([real + part for real in reals for part in (0, 1)], 1)


class CausalFilter(nn.Module):
    """An MLP that all low bins share gives complex weights for each one's masked neighbours. They start at zero.

    Args:
        num_bins: The size of the spectrum, F.
        count: The number of bands that are filtered, from bin 0 up.
        width: The bins in each of them.
        band_size: The width of the first stage's features for a band.
        size: The width of the MLP.
    """

    feature_index: Tensor
    tap_index: Tensor
    half_turns: Tensor
    products: Tensor

    def __init__(self, num_bins: int, count: int, width: int, band_size: int, size: int) -> None:
        super().__init__()
        self.low = low = count * width
        feature_index = _feature_index(low, num_bins)
        self.first = nn.Linear(feature_index.shape[1], size, bias=False)
        self.context = nn.Linear(band_size, width * size)
        self.second = nn.Linear(size, size)
        self.taps = nn.Linear(size, 2 * len(_TAPS))
        nn.init.zeros_(self.taps.weight)
        nn.init.zeros_(self.taps.bias)
        # In a hop of half a window, the phase of bin k advances by k half turns.
        frames_back = torch.tensor([int(section == _LAST_SPECTRUM) for section, _ in _TAPS]).repeat_interleave(2)
        half_turns = (-1.0) ** (torch.arange(low)[:, None] * frames_back)
        # A matrix that turns the four real products of each weight and tap into the sum of their complex products.
        products = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [-1.0, 0.0]]).repeat(len(_TAPS), 1)
        self.register_buffer("feature_index", feature_index.flatten(), persistent=False)
        self.register_buffer("tap_index", _tap_index(low).flatten(), persistent=False)
        self.register_buffer("half_turns", half_turns.flatten(), persistent=False)
        self.register_buffer("products", products, persistent=False)

    def forward(self, masked: Tensor, mask: Tensor, features: Tensor, bands: Tensor, state: State | None) -> Tensor:
        """The masked spectrum with the filter's result added to its low bins.

        Args:
            masked: The masked spectrum, complex `(B, 1, T, F)`.
            mask: Its mask, complex `(B, 1, T, F)`.
            features: All features that `BinFeatures` gives for the mixture.
            bands: The first stage's last layer for the filtered bands, `(B, T, count, band_size)`.
            state: `None` for whole signals, or the stream's state.
        """
        batch, _, _, num_bins = masked.shape
        spectrum = torch.view_as_real(masked).reshape(batch, -1, 2 * num_bins)
        gains = torch.view_as_real(mask).reshape(batch, -1, 2 * num_bins)
        span = 2 * (self.low + 1)
        lowest = spectrum[:, :, :span]
        now = torch.cat([lowest, gains[:, :, :span]], 2)
        row = torch.cat([now, delay(now, 1, state), features], 2)

        inputs = row.index_select(2, self.feature_index).reshape(-1, self.first.in_features)
        x = F.relu(self.first(inputs) + self.context(bands.flatten(0, 2)).reshape(-1, self.first.out_features))
        x = x + F.relu(self.second(x))
        weights = self.taps(x).to(row.dtype).tanh().reshape(-1, 2, 1)

        taps = (row.index_select(2, self.tap_index) * self.half_turns).reshape(-1, 1, 2)
        with torch.autocast(masked.device.type, enabled=False):
            added = (weights * taps).reshape(-1, len(self.products)) @ self.products
        # The previous frame must not sound on into digital silence.
        has_sound = lowest.abs().amax(2, keepdim=True).sign()
        added = F.pad(added.reshape(batch, -1, 2 * self.low) * has_sound, (0, 2 * (num_bins - self.low)))
        return torch.view_as_complex((spectrum + added).reshape(batch, 1, -1, num_bins, 2))
