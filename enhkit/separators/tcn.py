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
        x = self.expand(x)
        x = self.first_activation(x)
        x = self.first_norm(x, lengths, state)
        x = self.depthwise(x, lengths, state)
        x = self.second_activation(x)
        x = self.second_norm(x, lengths, state)
        return self.project(x)


class Tcn(MaskSeparator):
    """Stacks of dilated convolutional blocks that predict a mask for each source.

    With the `conv` encoder, which has the paper's N filters of length L, this is Conv-TasNet.

    Args:
        space: Describes the frames. Complex ones are read as log magnitudes.
        num_sources: How many sources to estimate; C in the paper.
        size: The channels of the bottleneck and of the residual paths; B in the paper.
        hidden: The channels inside a convolutional block; H in the paper.
        skip: The channels of the skip paths; Sc in the paper. With 0 there are none, and the masks come from the
            last block's output.
        kernel: The kernel size of the depthwise convolutions; P in the paper.
        blocks: The blocks in each repeat, whose dilations are 1, 2, 4 and so on; X in the paper.
        repeats: How often that stack is repeated; R in the paper.
        causal: Stream, with causal convolutions and cLN. Otherwise they are centred, and the norm is gLN.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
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
        # One projection gives a block's residual and its skip output. The last block needs only one of the two.
        last_size = skip if skip else size
        out_sizes = [size + skip] * (blocks * repeats - 1) + [last_size]
        dilations = [2**block for block in range(blocks)] * repeats
        self.blocks = nn.ModuleList(
            ConvBlock(size, hidden, out_size, kernel, dilation, causal)
            for out_size, dilation in zip(out_sizes, dilations, strict=True)
        )
        self.activation = Prelu()
        self.head = self.mask_head(last_size, activation)

    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        x = self.bottleneck(frames, lengths, state)
        skips = x.new_zeros(self.skip)
        *blocks, last = self.blocks
        for block in blocks:
            residual, skip = block(x, lengths, state).split([self.size, self.skip], -1)
            x = x + residual
            skips = skips + skip
        earlier = skips if self.skip else x
        x = last(x, lengths, state) + earlier
        return self.head(self.activation(x))
