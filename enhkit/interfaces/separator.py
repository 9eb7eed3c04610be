"""Separators: frames of a mixture to frames of its sources."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor, nn

from enhkit.dsp.spectra import apply_masks
from enhkit.interfaces.transforms import FeatureSpace
from enhkit.layers.masks import Activation, MaskHead
from enhkit.layers.state import State

Owner = Literal["references", "noises", "dereverberated"]


@dataclass(frozen=True)
class Output:
    """Declares an extra that a loss can train: whose it is, and the values that it can take (`None`: not stated)."""

    of: Owner = "references"
    bounds: tuple[float, float] | None = None
    complex: bool | None = None

    @classmethod
    def from_head(cls, head: MaskHead, of: Owner = "references") -> "Output":
        return cls(of, head.bounds, head.complex)


@dataclass
class Separation:
    """`estimates` is `(B, S, T, F)`. An extra is `(B, K, T, F)`, or `(B, K, C, T, F)` with one for each channel."""

    estimates: Tensor
    extras: dict[str, Tensor] = field(default_factory=dict)


class Separator(nn.Module, ABC):
    """The constructor is given `space` and `num_sources` (and `ref_channel`, if it names it); the rest is config."""

    #: No output depends on a later frame. Such a separator streams, if it passes `state` to its layers.
    causal: bool = False
    #: It takes `(B, C, T, F)`. Otherwise it gets the reference channel alone, `(B, T, F)`.
    multichannel: bool = False

    def __init__(self, space: FeatureSpace, num_sources: int) -> None:
        super().__init__()
        self.space = space
        self.num_sources = num_sources
        #: The extras that a loss may name.
        self.outputs: dict[str, Output] = {}
        #: `Target`s of its own, by the name that a loss uses. They are fitted before training and stored with it.
        self.targets = nn.ModuleDict()
        #: Loss terms, as a config would give them, for when the config gives none.
        self.default_loss: list[dict[str, Any]] = []

    @abstractmethod
    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        """`lengths` counts frames. What is returned for the padding does not matter."""


class MaskSeparator(Separator):
    """A separator that multiplies the mixture's frames by one mask for each source."""

    def __init__(self, space: FeatureSpace, num_sources: int) -> None:
        super().__init__(space, num_sources)
        self.outputs["mask"] = Output()

    def mask_head(self, in_size: int, activation: Activation = "sigmoid") -> MaskHead:
        """A last layer for `masks`. Its range is declared, so a label that it cannot reach is refused."""
        head = MaskHead(in_size, self.space.size, self.num_sources, activation)
        self.outputs["mask"] = Output.from_head(head)
        return head

    @abstractmethod
    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """`(B, T, F)` to real or complex masks `(B, S, T, F)`."""

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        masks = self.masks(frames, lengths, state)
        return Separation(apply_masks(frames, masks), {"mask": masks})
