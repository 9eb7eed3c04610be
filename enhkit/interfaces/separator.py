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

#: The field of a batch whose signals an `Output` describes.
Owner = Literal["references", "noises", "dereverberated"]


@dataclass(frozen=True)
class Input:
    """Declares a signal that a separator takes beside the mixture. List these by name in the separator's `inputs`.

    Args:
        kind: `aligned` for a signal with the mixture's timing, such as the far end of a call. The separator gets its
            frames, `(B, T, F)`. `once` for a signal with a length of its own, such as a sample of a voice. The
            separator gets its embedding.

    Examples:
        >>> inputs = {"far_end": Input("aligned"), "enrolment": Input("once")}
    """

    kind: InputKind

    def __post_init__(self) -> None:
        if self.kind not in get_args(InputKind):
            raise ValueError(f"an input is 'aligned' or 'once', not {self.kind!r}")


@dataclass(frozen=True)
class Output:
    """Declares an extra: a further output of a separator, such as a mask, that a loss can train.

    Args:
        of: The field of the batch that its labels are made from.
        bounds: The lowest and highest value that it can take, or `None` if not stated.
        complex: Whether it is complex, or `None` if not stated.
        estimate: It holds frames of the signals themselves, as an early stage of a network gives them. A loss then
            compares it with those signals, and needs no `Target`.
    """

    of: Owner = "references"
    bounds: tuple[float, float] | None = None
    complex: bool | None = None
    estimate: bool = False

    @classmethod
    def from_head(cls, head: MaskHead, of: Owner = "references") -> "Output":
        """Declare the masks that a `MaskHead` gives.

        Args:
            head: The layer.
            of: The field of the batch that the labels are made from.

        Returns:
            A declaration with the head's bounds and type.
        """
        return cls(of, head.bounds, head.complex)


@dataclass
class Separation:
    """What a separator returns.

    Args:
        estimates: The sources' frames, `(B, S, T, F)`, or `(B, S, C, T, F)` if the separator states `gives_channels`.
        extras: Further outputs by name, such as masks. Each is `(B, K, [C,] T, F)` for K signals.
        losses: The separator's own losses by name, each `(B,)`. They are added to the model's loss without a weight.
    """

    estimates: Tensor
    extras: dict[str, Tensor] = field(default_factory=dict)
    losses: dict[str, Tensor] = field(default_factory=dict)


class Separator(nn.Module, ABC):
    """The base class of networks that turn the frames of a mixture into the frames of its sources.

    Implement `forward`, or subclass `MaskSeparator` if the network predicts masks. The model gives the constructor
    `space` and `num_sources`, and `ref_channel` if it names that argument. Its other arguments are its keys in a
    config. The flags and counts below may be set on the class or in the constructor.

    To take further signals, set `inputs` to a dict of `Input`s by name; `forward` then gets each as a keyword.
    For a `once` input you may write `embed(self, name, frames, lengths)`, which reduces that input's frames,
    `(B, T, F)`, to a real tensor `(B, ...)` of a fixed shape. It runs once for each recording, and is trained with the
    rest. Without it, the embedding is `enhkit.dsp.average_spectrum` of the frames, `(B, F)`.

    Args:
        space: Describes the encoder's frames. `space.size` is F.
        num_sources: How many sources to estimate, S.

    Attributes:
        causal: No output depends on a later frame. Such a separator streams, if it passes `state` to its layers.
        look_ahead: How many frames ahead a causal network may see. Its output at frame t then describes frame
            t - `look_ahead`; the model compensates for the shift.
        graph_extras: Names of extras, `(B, S, T, ...)`, that the ONNX graph of a causal model also outputs. As in
            any stream, they are `look_ahead` frames late.
        multichannel: It takes all channels, `(B, C, T, F)`. Otherwise it gets the reference channel, `(B, T, F)`.
        takes_channels: The number of channels that a multichannel separator needs, or `None` for any.
        gives_channels: The number of channels in each estimate, or `None` for estimates without that axis.
        batch_first: It promises that its state has the batch on axis 0, so that streams can share a call.
            `enhkit check` then fails if they cannot.
        stochastic: Its output depends on its `seed`; see `Sampler`.
        ref_channel: The microphone that estimates are aligned to, counted from 0. The model sets it.
        outputs: The extras that a loss may name, each declared by an `Output`. Fill it in the constructor.
        targets: Its own `Target`s, by the name that a loss uses. They are fitted before training and stored with it.
        default_loss: Loss terms, written as in a config, that apply when the config gives none.

    Examples:
        >>> import torch
        >>> from enhkit.dsp import Framing
        >>> class Mapping(Separator):
        ...     causal = True
        ...
        ...     def __init__(self, space, num_sources):
        ...         super().__init__(space, num_sources)
        ...         self.linear = torch.nn.Linear(space.size, num_sources * space.size)
        ...
        ...     def forward(self, frames, lengths=None, state=None):
        ...         estimates = self.linear(frames).unflatten(-1, (self.num_sources, -1))
        ...         return Separation(estimates.transpose(1, 2))
        >>> space = FeatureSpace(8000, size=64, framing=Framing(16, 8), learned=True)
        >>> Mapping(space, num_sources=2)(torch.randn(1, 10, 64)).estimates.shape
        torch.Size([1, 2, 10, 64])
    """

    causal: bool = False
    look_ahead: int = 0
    graph_extras: tuple[str, ...] = ()
    multichannel: bool = False
    takes_channels: int | None = None
    gives_channels: int | None = None
    batch_first: bool = False
    stochastic: bool = False
    ref_channel: int = 0
    # `inputs` and `embed` have no default here, which would hide a separator's own layer of either name.

    def __init__(self, space: FeatureSpace, num_sources: int) -> None:
        super().__init__()
        self.space = space
        self.num_sources = num_sources
        self.outputs: dict[str, Output] = {}
        self.targets = nn.ModuleDict()
        self.default_loss: list[dict[str, Any]] = []

    @abstractmethod
    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        """Estimate the frames of each source. Each declared input arrives as a further keyword.

        Args:
            frames: The mixture's frames, `(B, T, F)`, or `(B, C, T, F)` if `multichannel`. An STFT's are complex.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state. Pass it to each layer that looks along time.

        Returns:
            The estimates and any extras. Their values in the padding do not matter.
        """

    def training_forward(self, frames: Tensor, references: Tensor, lengths: Tensor | None, **inputs: Any) -> Separation:
        """Override this if training must see the references, as flow matching does.

        It then replaces `forward` in training steps. Validation still runs `forward`.

        Args:
            frames: As for `forward`.
            references: The references' frames, `(B, S, [C,] T, F)`.
            lengths: As for `forward`.
            **inputs: The declared inputs.

        Returns:
            The same as `forward`, usually with `losses` of its own.
        """
        return self(frames, lengths, None, **inputs)

    def delayed(self, frames: Tensor, state: State | None) -> Tensor:
        """Delay frames by `look_ahead`, to give them the timing of the output before a mask is applied to them.

        Args:
            frames: Frames with the mixture's timing, `(B, ..., T, F)`.
            state: As `forward` was given it.

        Returns:
            The delayed frames, in the same shape.
        """
        return delay(frames, self.look_ahead, state, -2)


class MaskSeparator(Separator):
    """The base class of separators that multiply the mixture's frames by one mask for each source.

    Implement `masks`. A multichannel separator's masks apply to the reference channel, or to all channels if it
    states `gives_channels`. A loss can train the masks as the extra `mask`.

    Args:
        space: Describes the encoder's frames. `space.size` is F.
        num_sources: How many sources to estimate, S.

    Examples:
        >>> import torch
        >>> from enhkit.dsp import magnitude
        >>> from enhkit.encoders import StftEncoder
        >>> from enhkit.layers import RNN
        >>> class GruMasks(MaskSeparator):
        ...     causal = True
        ...
        ...     def __init__(self, space, num_sources, hidden: int = 16):
        ...         super().__init__(space, num_sources)
        ...         self.rnn = RNN(space.size, hidden, cell="gru")
        ...         self.head = self.mask_head(hidden)
        ...
        ...     def masks(self, frames, lengths, state):
        ...         return self.head(self.rnn(magnitude(frames), lengths, state))
        >>> encoder = StftEncoder(16000)
        >>> frames = encoder(torch.randn(1, 4096))
        >>> GruMasks(encoder.space, num_sources=2)(frames).estimates.shape
        torch.Size([1, 2, 17, 257])
    """

    def __init__(self, space: FeatureSpace, num_sources: int) -> None:
        super().__init__(space, num_sources)
        self.outputs["mask"] = Output()

    def mask_head(self, in_size: int, activation: Activation = "sigmoid") -> MaskHead:
        """Build the last layer for `masks`, and declare its range, so that a label that it cannot reach is refused.

        Args:
            in_size: The width of the features that it takes.
            activation: The masks' activation; see `enhkit.layers.MaskHead`.

        Returns:
            A layer from `(B, T, in_size)` to `(B, S, T, F)`. Keep it as an attribute.
        """
        head = MaskHead(in_size, self.space.size, self.num_sources, activation)
        self.outputs["mask"] = Output.from_head(head)
        return head

    @abstractmethod
    def masks(self, frames: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """Predict the masks. Each declared input arrives as a further keyword.

        Args:
            frames: The mixture's frames, `(B, T, F)`, or `(B, C, T, F)` if `multichannel`. An STFT's are complex.
            lengths: Each item's number of frames, `(B,)`, or `None` if none is padded.
            state: `None` for whole signals, or the stream's state. Pass it to each layer that looks along time.

        Returns:
            Real or complex masks, `(B, S, T, F)`. With `gives_channels` they may also be `(B, S, C, T, F)`.
        """

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None, **inputs: Tensor
    ) -> Separation:
        """Apply `masks` to the mixture.

        Args:
            frames: As for `masks`.
            lengths: As for `masks`.
            state: As for `masks`.
            **inputs: The declared inputs.

        Returns:
            The masked frames, with the masks as the extra `mask`.

        Raises:
            ConfigError: The masks have the wrong shape.
        """
        masks = self.masks(frames, lengths, state, **inputs)
        if not torch.compiler.is_exporting():
            self._check_masks(masks, frames)
        factors = add_axis(masks, 2) if self.gives_channels and masks.ndim == 4 else masks
        if frames.ndim == 4 and not self.gives_channels:
            frames = pick_channel(frames.movedim(1, 2), self.ref_channel)
        elif frames.ndim == 3 and self.gives_channels:
            frames = add_axis(frames, 1)
        estimates = apply_masks(self.delayed(frames, state), factors)
        return Separation(estimates, {"mask": masks})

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
    """The base class of separators that draw random numbers, as flow and diffusion models do. Take them from `noise`.

    Args:
        space: Describes the encoder's frames.
        num_sources: How many sources to estimate, S.
        seed: Chooses the noise outside training.
    """

    stochastic = True

    def __init__(self, space: FeatureSpace, num_sources: int, seed: int = 0) -> None:
        super().__init__(space, num_sources)
        self.seed = seed

    def noise(self, like: Tensor, state: State | None = None, draw: int = 0) -> Tensor:
        """Draw Gaussian noise of unit variance.

        In training it is new at each call. Otherwise it depends only on `seed`, `draw` and the position in the item,
        so a recording gives the same result alone, in a batch, streamed and exported.

        Args:
            like: A real or complex tensor, `(B, ..., T, F)`.
            state: As `forward` was given it.
            draw: A different number for each call within one `forward`, such as the number of the sampling step.

        Returns:
            Noise with the shape, type and device of `like`.
        """
        if self.training:
            return torch.randn_like(like)
        return seeded_noise(like, (self.seed, draw), state)
