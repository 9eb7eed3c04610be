"""Masks from a recurrent network (Kolbæk, Yu, Tan and Jensen, utterance-level PIT, 2017)."""

from typing import Literal

from torch import Tensor, nn

from enhkit.dsp import apply_masks, magnitude
from enhkit.interfaces import FeatureSpace, Output, Separation, Separator
from enhkit.interfaces.separator import Owner
from enhkit.layers import RNN, Activation, MaskHead, State

#: Keeps the logarithm of silence finite.
_MAGNITUDE_FLOOR = 1e-5


class RnnSeparator(Separator):
    """A layer norm, an RNN, and a mask for each source.

    Noise and dereverberation masks are trained beside the source masks, and do not change the estimates.

    Args:
        space: Describes the frames. Complex ones are read as log magnitudes.
        num_sources: How many sources to estimate.
        hidden: The width of each direction of the RNN.
        layers: The number of recurrent layers.
        cell: The kind of RNN.
        causal: Run forwards only, and so stream. Otherwise the RNN is bidirectional, as in the paper.
        dropout: The dropout probability between the layers.
        activation: The masks' activation; see `enhkit.layers.MaskHead`.
        num_noises: How many noise types get a mask, in the extra `noise_mask`.
        num_dereverb: How many masks the extra `dereverb_mask` has: 0, 1, or one for each source.
    """

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        hidden: int = 256,
        layers: int = 2,
        cell: Literal["lstm", "gru"] = "lstm",
        causal: bool = True,
        dropout: float = 0.0,
        activation: Activation = "sigmoid",
        num_noises: int = 0,
        num_dereverb: int = 0,
    ) -> None:
        super().__init__(space, num_sources)
        if num_dereverb not in (0, 1, num_sources):
            raise ValueError(f"num_dereverb must be 0, 1 or the number of sources ({num_sources})")
        self.causal = causal
        self.norm = nn.LayerNorm(space.size)
        self.rnn = RNN(space.size, hidden, layers, cell, bidirectional=not causal, dropout=dropout)
        self.heads = nn.ModuleDict()
        wanted: list[tuple[str, Owner, int]] = [
            ("mask", "references", num_sources),
            ("noise_mask", "noises", num_noises),
            ("dereverb_mask", "dereverberated", num_dereverb),
        ]
        for name, owner, count in wanted:
            if count:
                head = MaskHead(self.rnn.out_size, space.size, count, activation)
                self.heads[name] = head
                self.outputs[name] = Output.from_head(head, owner)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        features = (magnitude(frames) + _MAGNITUDE_FLOOR).log() if self.space.complex else frames
        hidden = self.rnn(self.norm(features), lengths, state)
        extras = {name: head(hidden) for name, head in self.heads.items()}
        return Separation(apply_masks(frames, extras["mask"]), extras)
