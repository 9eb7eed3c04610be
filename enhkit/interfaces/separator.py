"""Separators: frames of a mixture to frames of its sources."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from enhkit.dsp.noise import seeded_noise
from enhkit.dsp.spectra import add_axis, apply_masks
from enhkit.errors import ConfigError
from enhkit.interfaces.transforms import FeatureSpace
from enhkit.layers.channels import pick_channel
from enhkit.layers.masks import Activation, MaskHead
from enhkit.layers.state import State, delay
from enhkit.traits import InputKind

Owner = Literal["references", "noises", "dereverberated"]


@dataclass(frozen=True)
class Input:
    """Declares a signal that a separator takes beside the mixture.

    An `aligned` input has the mixture's timing, as the far end of a call does, and arrives as frames `(B, T, F)`.
    A `once` input has a length of its own, as a sample of a voice does, and arrives as the separator's `embed` left it.
    """

    kind: InputKind

    def __post_init__(self) -> None:
        if self.kind not in get_args(InputKind):
            raise ValueError(f"an input is 'aligned' or 'once', not {self.kind!r}")


@dataclass(frozen=True)
class Output:
    """Declares an extra that a loss can train: whose it is, and the values that it can take (`None`: not stated).

    An `estimate` holds frames of the signals themselves, as an early stage of a network gives them, and not a label.
    """

    of: Owner = "references"
    bounds: tuple[float, float] | None = None
    complex: bool | None = None
    estimate: bool = False

    @classmethod
    def from_head(cls, head: MaskHead, of: Owner = "references") -> "Output":
        return cls(of, head.bounds, head.complex)


@dataclass
class Separation:
    """What a separator gives.

    `estimates` is `(B, S, T, F)`, or `(B, S, C, T, F)` if the separator states `gives_channels`.
    An extra is `(B, K, T, F)`, or `(B, K, C, T, F)` with one for each channel.
    `losses` are the separator's own, each `(B,)`; they are added to the model's loss as they are.
    """

    estimates: Tensor
    extras: dict[str, Tensor] = field(default_factory=dict)
    losses: dict[str, Tensor] = field(default_factory=dict)


class Separator(nn.Module, ABC):
    """The constructor is given `space` and `num_sources` (and `ref_channel`, if it names it); the rest is config.

    The attributes below may be set on the class or in the constructor.

    One with a `once` input may write `embed(self, name, frames, lengths)`. It reduces that input's frames, `(B, T, F)`,
    to a real tensor `(B, ...)` of a fixed shape, once for each recording, and is trained with the rest.
    Without it the input arrives as `enhkit.dsp.average_spectrum` of its frames, `(B, F)`, which no gain changes.
    """

    #: No output depends on a later frame. Such a separator streams, if it passes `state` to its layers.
    causal: bool = False
    #: Its output at frame t is about frame t - `look_ahead`, so a causal network sees as many frames ahead.
    look_ahead: int = 0
    #: Extras `(B, S, T, ...)` that its graph gives too, if it is causal. As in any stream, they are `look_ahead` late.
    graph_extras: tuple[str, ...] = ()
    #: It takes `(B, C, T, F)`. Otherwise it gets the reference channel alone, `(B, T, F)`.
    multichannel: bool = False
    #: The only number of channels that a multichannel separator takes, if it has such a limit.
    takes_channels: int | None = None
    #: It gives this many channels of each source, `(B, S, C, T, F)`.
    gives_channels: int | None = None
    #: Its state has the batch on axis 0, so that streams can share a call. `enhkit check` holds it to that.
    batch_first: bool = False
    #: Its output depends on its `seed`; see `Sampler`.
    stochastic: bool = False
    #: The microphone that estimates are aligned to. The model sets it.
    ref_channel: int = 0
    # `inputs`, a dict of `Input`s by name, declares further signals, which `forward` gets as keywords. Like `embed`,
    # it has no default here, which would hide a separator's own layer of that name.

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
        """`lengths` counts frames. What is returned for the padding does not matter. Inputs come as keywords."""

    def training_forward(self, frames: Tensor, references: Tensor, lengths: Tensor | None, **inputs: Any) -> Separation:
        """Write this if training must see the references' frames, `(B, S, [C,] T, F)`, as flow matching must.

        It then takes the place of `forward` in training steps. Validation still runs `forward`.
        """
        return self(frames, lengths, None, **inputs)

    def delayed(self, frames: Tensor, state: State | None) -> Tensor:
        """Frames `(B, ..., T, F)` made late by `look_ahead`, so that they have the timing of the output."""
        return delay(frames, self.look_ahead, state, -2)


class MaskSeparator(Separator):
    """A separator that multiplies the mixture's frames by one mask for each source.

    If it is multichannel, the masks apply to the reference channel; or with `gives_channels`, to all channels.
    """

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
        """`(B, [C,] T, F)` to real or complex masks `(B, S, T, F)`. Each input is a further keyword.

        With `gives_channels` they may also be `(B, S, C, T, F)`, one for each channel.
        """

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Separation:
        masks = self.masks(frames, lengths, state, **inputs)
        if not torch.compiler.is_exporting():
            self._check_masks(masks, frames)
        factors = add_axis(masks, 2) if self.gives_channels and masks.ndim == 4 else masks
        if frames.ndim == 4 and not self.gives_channels:
            frames = pick_channel(frames.movedim(1, 2), self.ref_channel)
        elif frames.ndim == 3 and self.gives_channels:
            frames = add_axis(frames, 1)
        return Separation(apply_masks(self.delayed(frames, state), factors), {"mask": masks})

    def _check_masks(self, masks: Tensor, frames: Tensor) -> None:
        """Refuse masks that broadcasting would spread over the wrong axes. One value for all of an axis is allowed."""
        channels = (self.gives_channels,) if self.gives_channels and masks.ndim == 5 else ()
        expected = (len(frames), self.num_sources, *channels, *frames.shape[-2:])
        fits = masks.ndim == len(expected) and masks.shape[1] == self.num_sources
        if not fits or any(size not in (wanted, 1) for size, wanted in zip(masks.shape, expected, strict=True)):
            raise ConfigError(
                f"{type(self).__name__}.masks gave the shape {tuple(masks.shape)}, and must give "
                f"(batch, sources, {'channels, ' if channels else ''}frames, features), here {expected}"
            )


class Sampler(Separator):
    """A separator that draws random numbers, as flow and diffusion models do. Take them from `noise`."""

    stochastic = True

    def __init__(self, space: FeatureSpace, num_sources: int, seed: int = 0) -> None:
        super().__init__(space, num_sources)
        self.seed = seed

    def noise(self, like: Tensor, state: State | None = None, draw: int = 0) -> Tensor:
        """Gaussian noise of unit variance, real or complex, with the shape of `like`, `(B, ..., T, F)`.

        In training it is new at each call. Otherwise it depends only on `seed`, `draw` and the place in the item,
        so a recording gives the same result alone, in a batch, streamed and exported.
        Give each call within one `forward` a `draw` of its own, such as the number of the sampling step.
        """
        if self.training:
            return torch.randn_like(like)
        return seeded_noise(like, (self.seed, draw), state)
