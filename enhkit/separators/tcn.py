"""Conv-TasNet's temporal convolutional network (Luo and Mesgarani, "Conv-TasNet", 2019)."""

from torch import Tensor, nn

from enhkit.interfaces import FeatureSpace, MaskSeparator
from enhkit.layers import Activation, Bottleneck, Pointwise, Prelu, State, TimeConv, layer_norm, require_positive


class ConvBlock(nn.Module):
    """The 1-D convolutional block: 1 × 1 convolution, PReLU, norm, depthwise convolution, PReLU, norm, 1 × 1."""

    def __init__(self, size: int, hidden: int, out_size: int, kernel: int, dilation: int, causal: bool) -> None:
        super().__init__()
        self.expand = Pointwise(size, hidden)
        self.first_activation = Prelu()
        self.first_norm = layer_norm(hidden, causal)
        self.depthwise = TimeConv(hidden, hidden, kernel, dilation, groups=hidden, causal=causal)
        self.second_activation = Prelu()
        self.second_norm = layer_norm(hidden, causal)
        self.project = Pointwise(hidden, out_size)

    def forward(self, x: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.first_norm(self.first_activation(self.expand(x)), lengths, state)
        x = self.second_norm(self.second_activation(self.depthwise(x, lengths, state)), lengths, state)
        return self.project(x)


class Tcn(MaskSeparator):
    """In the paper's letters, `size` is B, `hidden` H, `skip` Sc, `kernel` P, `blocks` X and `repeats` R.

    With a `skip` of 0 there are no skip paths, and the masks come from the last block's output.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        size: int = 128,
        hidden: int = 512,
        skip: int = 128,
        kernel: int = 3,
        blocks: int = 8,
        repeats: int = 3,
        causal: bool = False,
        activation: Activation = "sigmoid",
    ) -> None:
        super().__init__(space, num_sources)
        require_positive(size=size, hidden=hidden, kernel=kernel, blocks=blocks, repeats=repeats)
        if skip < 0:
            raise ValueError(f"skip must be at least 0, not {skip}")
        self.causal = causal
        self.size = size
        self.skip = skip
        self.bottleneck = Bottleneck(space.size, size, causal)
        # One projection gives a block's residual and its skip output. Nothing would read the last block's residual.
        out_sizes = [size + skip] * (blocks * repeats - 1) + [skip or size]
        self.blocks = nn.ModuleList(
            ConvBlock(size, hidden, out_size, kernel, 2 ** (index % blocks), causal)
            for index, out_size in enumerate(out_sizes)
        )
        self.activation = Prelu()
        self.head = self.mask_head(skip or size, activation)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        skips = x.new_zeros(self.skip)
        *blocks, last = self.blocks
        for block in blocks:
            residual, skip = block(x, lengths, state).split([self.size, self.skip], -1)
            x = x + residual
            skips = skips + skip
        return self.head(self.activation(last(x, lengths, state) + (skips if self.skip else x)))
