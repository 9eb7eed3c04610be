"""The parts of a band network: features of each bin, their grouping into bands, and a block that works on bands."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.dsp.spectra import power
from enhkit.layers.norms import RunningMean
from enhkit.layers.rnn import RNN
from enhkit.layers.state import State, delay, fold_state

#: The power that is added to every bin; a frame with less than this of its own is digital silence.
_SILENCE = 1e-18
#: Added to each bin's root magnitude, as a share of the mean over all bins. It is a floor 60 dB below that mean.
_FLOOR = 0.03
#: How many bins on each side of its own a band sees: of the magnitude features, and of the phase features.
_MAGNITUDE_MARGIN = 6
_PHASE_MARGIN = 2
NUM_PHASE_FEATURES = 4


class BinFeatures(nn.Module):
    """Causal features of each bin of a spectrum, which do not depend on the recording's level.

    All bins get two. The *rise* is the log of the magnitude over that bin's running mean. The *shape* is the log of
    the magnitude's square root over the running mean of all bins. The lowest bins get four more, which mark harmonics:
    the cosine and sine of the phase difference to the previous frame, and to the next bin.

    Args:
        low: How many bins get the phase features.
        frames: The time constant of the running means, in frames.
    """

    products: Tensor

    def __init__(self, low: int, frames: float) -> None:
        super().__init__()
        self.low = low
        self.running = RunningMean(frames)
        # A matrix that turns the 8 real products of a with two neighbours b into both of the complex a · conj(b).
        conjugate_product = torch.tensor([[[1.0, 0.0], [0.0, -1.0]], [[0.0, 1.0], [1.0, 0.0]]])
        products = torch.einsum("ijk,ab->iajbk", conjugate_product, torch.eye(2)).reshape(8, NUM_PHASE_FEATURES)
        self.register_buffer("products", products / 2, persistent=False)

    def forward(self, frames: Tensor, state: State | None = None) -> tuple[Tensor, Tensor]:
        """Compute the features.

        Args:
            frames: A complex spectrum, `(B, T, F)`.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The rise, `(B, T, F)`; and rise, shape and phase features laid end to end, `(B, T, 2 F + 4 low)`.
        """
        powers = power(frames) + _SILENCE
        magnitude = powers.sqrt()
        compressed = magnitude.sqrt()
        active = (powers.amax(-1, keepdim=True) > 2 * _SILENCE).to(magnitude.dtype)
        mean = self.running(compressed, state, active)
        level = mean.mean(-1, keepdim=True) + _SILENCE**0.25  # The fourth root of a power is a root magnitude.
        floor = _FLOOR * level
        floored = compressed + floor
        rise = 2 * (floored / (mean + floor)).log()
        shape = (floored / level).log()

        phasors = torch.view_as_real(frames)[:, :, : self.low + 1] / magnitude[:, :, : self.low + 1, None]
        own = phasors[:, :, :-1]
        previous_frame = delay(own, 1, state)
        next_bin = phasors[:, :, 1:]
        neighbours = torch.cat([previous_frame, next_bin], -1)
        phase_differences = (own[..., None] * neighbours[..., None, :]).flatten(-2) @ self.products
        return rise, torch.cat([rise, shape, phase_differences.flatten(-2)], -1)


def band_index(first: int, count: int, width: int, num_bins: int, low: int) -> Tensor:
    """Where bands find their features among those of `BinFeatures`: their own bins' and a few on each side.

    Args:
        first: The lowest bin of the first band.
        count: How many bands follow each other from there.
        width: The bins in each band.
        num_bins: The size of the spectrum, F.
        low: As for `BinFeatures`. If the first band starts below it, the bands get the phase features too.

    Returns:
        Indices, `(count, features)`.
    """
    starts = first + width * torch.arange(count)[:, None]

    def bins(margin: int, limit: int) -> Tensor:
        return (starts + torch.arange(-margin, width + margin)).clamp(0, limit - 1)

    nearby = bins(_MAGNITUDE_MARGIN, num_bins)
    parts = [nearby, num_bins + nearby]
    if first < low:
        phases = 2 * num_bins + NUM_PHASE_FEATURES * bins(_PHASE_MARGIN, low)
        parts += [phases + offset for offset in range(NUM_PHASE_FEATURES)]
    return torch.cat(parts, 1)


def group_indices(bands: Sequence[tuple[int, int]], num_bins: int, low: int) -> list[Tensor]:
    """The `band_index` of each group of bands.

    Args:
        bands: The `(count, width)` of each group. The groups follow each other from bin 0 up.
        num_bins: The size of the spectrum, F.
        low: As for `BinFeatures`.

    Returns:
        For each group, indices `(count, features)`.
    """
    indices = []
    first = 0
    for count, width in bands:
        indices.append(band_index(first, count, width, num_bins, low))
        first += count * width
    return indices


def row_norm(x: Tensor) -> Tensor:
    """A layer norm without weights, computed in the precision of its input.

    Args:
        x: Rows of features, `(N, C)`.

    Returns:
        Each row with zero mean and unit variance, `(N, C)`.
    """
    with torch.autocast(x.device.type, enabled=False):  # Autocast would widen every row to 32 bits and back.
        return F.layer_norm(x, x.shape[1:])


class BandBlock(nn.Module):
    """A GRU along time that all bands share, then a gated MLP (Liu, Dai, So and Le, 2021) whose gate mixes the bands.

    It works on rows, `(T * B * bands, size)`: time-major and flat is what cuDNN and onnxruntime run without copies.

    Args:
        bands: The number of bands.
        size: The width of a row, and of the GRU.
        inner: The width of the MLP.
        recurrent: Whether it has the GRU. Without one, each frame stands alone.
    """

    def __init__(self, bands: int, size: int, inner: int, recurrent: bool) -> None:
        super().__init__()
        in_size = 2 * size if recurrent else size
        self.bands = bands
        self.rnn = RNN(size, size, cell="gru") if recurrent else None
        self.value = nn.Linear(in_size, inner)
        self.gate = nn.Linear(in_size, inner)
        self.across = nn.Parameter(torch.eye(bands) + torch.randn(bands, bands) / bands)
        self.out = nn.Linear(inner, size)

    def forward(self, x: Tensor, batch: int, state: State | None = None) -> Tensor:
        """Apply the block, with its residual connections.

        Args:
            x: The rows, `(T * B * bands, size)`.
            batch: The number of items, B.
            state: `None` for whole signals, or the stream's state.

        Returns:
            Rows of the same shape.
        """
        size = x.shape[1]
        features = row_norm(x)
        if self.rnn is not None:
            sequences = features.reshape(-1, batch * self.bands, size).transpose(0, 1)
            memory = self.rnn(sequences, None, fold_state(state, batch))
            memory = memory.transpose(0, 1).reshape(-1, size).to(x.dtype)
            x = x + memory
            features = torch.cat([features, memory], 1)
        gate = F.relu(self.gate(features)).reshape(-1, self.bands, self.gate.out_features)
        gate = self.across @ gate
        return x + self.out(self.value(features) * gate.flatten(0, 1))
