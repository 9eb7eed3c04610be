"""Masks from a recurrent network (Kolbæk, Yu, Tan and Jensen, utterance-level PIT, 2017)."""

from typing import Literal

from torch import Tensor, nn

from enhkit.dsp import apply_masks, magnitude
from enhkit.interfaces import FeatureSpace, Output, Separation, Separator
from enhkit.interfaces.separator import Owner
from enhkit.layers import RNN, Activation, MaskHead, State


class RnnSeparator(Separator):
    """Normalised log magnitudes, an RNN, and a mask for each source.

    It can also predict a mask for each of `num_noises` noise types, and `num_dereverb` dereverberation masks
    (one, or one for each source). Those are trained beside the source masks and do not change the estimates.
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
        for name, of, count in wanted:
            if count:
                self.heads[name] = head = MaskHead(self.rnn.out_size, space.size, count, activation)
                self.outputs[name] = Output.from_head(head, of)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        features = (magnitude(frames) + 1e-5).log() if self.space.complex else frames
        hidden = self.rnn(self.norm(features), lengths, state)
        extras = {name: head(hidden) for name, head in self.heads.items()}
        return Separation(apply_masks(frames, extras["mask"]), extras)
