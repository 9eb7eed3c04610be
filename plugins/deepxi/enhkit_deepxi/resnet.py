"""ResNet (Zhang, Nicolson, Wang, Paliwal and Wang, "DeepMMSE", 2020)."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.layers import TimeConv, require_positive
from enhkit_deepxi.features import FeatureName
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.separator import DeepXi


def _activate(x: Tensor) -> Tensor:
    """ReLU, then a layer norm without weights."""
    return F.layer_norm(x.relu(), x.shape[-1:])


class _Block(nn.Module):
    """A residual bottleneck block, with an activation before each of its three layers."""

    def __init__(self, width: int, bottleneck: int, kernel: int, dilation: int, causal: bool) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, bottleneck)
        self.conv = TimeConv(bottleneck, bottleneck, kernel, dilation, causal=causal)
        self.widen = nn.Linear(bottleneck, width)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        inner = self.narrow(_activate(x))
        inner = self.conv(_activate(inner), lengths, state)
        return x + self.widen(_activate(inner))


class ResNet(DeepXi):
    """The separator `deepxi`: residual blocks of dilated convolutions that estimate the a priori SNR.

    Args:
        space: The encoder's frames, which must be complex.
        num_sources: How many sources to estimate.
        gain: The gain function that turns ξ into a mask. It has no weights, so it can change after training.
        features: `magnitude`, the paper's input, or `relative`, log power less its running mean.
        depth: The number of blocks (B in the paper).
        width: The channels between blocks (d_model).
        bottleneck: The channels inside a block (d_f).
        kernel: The length of each convolution over time, in frames (k).
        dilations: The dilation rates, which the blocks take in turn.
        causal: Whether the convolutions see only the past, so that the model streams.

    Examples:
        >>> import torch, enhkit
        >>> model = enhkit.build_model({"separator": {"name": "deepxi", "depth": 2, "width": 16}})
        >>> xi_db = model.analyse(torch.randn(1, 4000)).extras["xi_db"]
        >>> batch, sources, frames, bins = xi_db.shape
        >>> sources, bins
        (1, 257)
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        gain: GainName = "mmse-lsa",
        features: FeatureName = "magnitude",
        depth: int = 40,
        width: int = 256,
        bottleneck: int = 64,
        kernel: int = 3,
        dilations: Sequence[int] = (1, 2, 4, 8, 16),
        causal: bool = True,
    ) -> None:
        require_positive(
            depth=depth, width=width, bottleneck=bottleneck, kernel=kernel, dilations=min(dilations, default=0)
        )
        super().__init__(space, num_sources, gain, features, width)
        self.causal = causal
        self.first = nn.Sequential(nn.Linear(self.features.size, width), nn.LayerNorm(width), nn.ReLU())
        self.blocks = nn.ModuleList(
            _Block(width, bottleneck, kernel, dilations[index % len(dilations)], causal) for index in range(depth)
        )

    def hidden(self, features: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.first(features)
        for block in self.blocks:
            x = block(x, lengths, state)
        return x
