from torch import Tensor, nn

from enhkit import FeatureSpace, MaskSeparator, State
from enhkit.dsp import magnitude
from enhkit.layers import RNN


class StoredNet(MaskSeparator):
    """A GRU on log magnitudes. Arguments after `num_sources` are its keys in a config."""

    causal = True

    def __init__(self, space: FeatureSpace, num_sources: int, hidden: int = 128, layers: int = 2) -> None:
        super().__init__(space, num_sources)
        self.norm = nn.LayerNorm(space.size)
        self.rnn = RNN(space.size, hidden, layers, cell="gru")
        self.head = self.mask_head(hidden)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Frames (batch, time, size) to masks (batch, sources, time, size)."""
        features = self.norm((magnitude(frames) + 1e-5).log())
        return self.head(self.rnn(features, lengths, state))
