"""ResNet (Zhang, Nicolson, Wang, Paliwal and Wang, "DeepMMSE", 2020)."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, State
from enhkit.layers import TimeConv
from enhkit_deepxi.features import FeatureName
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.separator import DeepXi, require_positive


def _activate(x: Tensor) -> Tensor:
    return F.layer_norm(x.relu(), x.shape[-1:])


class _Block(nn.Module):
    def __init__(self, width: int, bottleneck: int, kernel: int, dilation: int, causal: bool) -> None:
        super().__init__()
        self.narrow = nn.Linear(width, bottleneck)
        self.conv = TimeConv(bottleneck, bottleneck, kernel, dilation, causal=causal)
        self.widen = nn.Linear(bottleneck, width)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        inner = self.conv(_activate(self.narrow(_activate(x))), lengths, state)
        return x + self.widen(_activate(inner))


class ResNet(DeepXi):
    """`depth` residual bottleneck blocks of convolutions over time, which take the `dilations` in turn."""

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
