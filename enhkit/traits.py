"""What a program must know of a model in order to run it. No torch here."""

import json
import keyword
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from enhkit.errors import ConfigError

InputKind = Literal["aligned", "once"]

#: The newest format of exported graphs. Format 2 adds inputs, output channels and the speech probability.
#: A graph with none of them has format 1.
GRAPH_FORMAT = 2

#: An input's name is also a keyword, a batch's field, a dataset's folder and a graph's input, so these are taken.
RESERVED_NAMES = frozenset(
    # Keywords of the calls that take inputs.
    {"self", "name", "frames", "lengths", "state", "audio", "rate", "block", "blocks", "clips", "frame", "key"}
    | {"max_attenuation", "channels"}
    # Fields of a batch.
    | {"mixture", "references", "noises", "dereverberated", "estimates", "enhanced", "text", "speech_probability"}
    # Folders and tables of a dataset.
    | {"noisy", "clean", "mix", "noise", "dereverb", "wav", "segments"}
)
_RESERVED_SERIES = re.compile(r"(s|spk|noise|dereverb|state_|next_state_)\d+")
_INPUT_NAME = re.compile(r"[a-z][a-z0-9_]*")

_NUMBERS = ("rate", "hop", "delay", "max_hops", "num_sources", "ref_channel", "out_channels")
_FLAGS = ("causal", "multichannel", "fixed_order", "stochastic", "speech_probability", "declip")


def check_input_name(name: object) -> None:
    """Raise `ValueError` unless an input may have this name."""
    if not isinstance(name, str) or not _INPUT_NAME.fullmatch(name):
        raise ValueError(f"an input cannot be named {name!r}: use small letters, digits and _, as in far_end")
    if name in RESERVED_NAMES or keyword.iskeyword(name) or _RESERVED_SERIES.fullmatch(name):
        raise ValueError(f"an input cannot be named {name!r}: that name is reserved, so choose another")


@dataclass(frozen=True)
class Traits:
    """What a program must know of a model in order to run it.

    Args:
        rate: The model's sample rate, in Hz.
        hop: The samples from one frame to the next. A causal model takes whole hops.
        delay: The samples by which a stream's output lags its input; 0 if the model is not causal.
        max_hops: The most hops that one call in a stream may take.
        causal: Whether the model streams.
        num_sources: How many sources it estimates.
        multichannel: Whether it takes all channels of a recording at once.
        ref_channel: The microphone that estimates are aligned to, counted from 0.
        fixed_order: Each output has a role of its own, such as speech or music, so outputs are never reordered.
        channels: The number of channels that a multichannel model needs, or `None` for any.
        inputs: The kind of each signal that it takes beside the mixture, `aligned` or `once`, in the order declared.
        out_channels: The number of channels in each estimate, or `None` for estimates without that axis.
        stochastic: Its output depends on a seed as well as on the input.
        speech_probability: In a stream, it also tells how likely each source is to speak in each hop.
        declip: Clipped peaks are restored before a recording reaches the network. Not for a causal model.

    Examples:
        >>> traits = Traits(16000, hop=256, delay=256, max_hops=250, causal=True, num_sources=1, multichannel=False)
        >>> traits.latency
        512
        >>> Traits.from_metadata(traits.to_metadata()) == traits
        True
    """

    rate: int
    hop: int
    delay: int
    max_hops: int
    causal: bool
    num_sources: int
    multichannel: bool
    ref_channel: int = 0
    fixed_order: bool = False
    channels: int | None = None
    inputs: Mapping[str, InputKind] = field(default_factory=dict, hash=False)
    out_channels: int | None = None
    stochastic: bool = False
    speech_probability: bool = False
    declip: bool = False

    @property
    def latency(self) -> int:
        """Samples from a sound to its estimate in a stream: the delay, and the wait for a hop. 0 if not causal."""
        return self.delay + self.hop if self.causal else 0

    def named(self, kind: InputKind) -> list[str]:
        """List the inputs of one kind.

        Args:
            kind: `aligned` or `once`.

        Returns:
            Their names, in the order declared.
        """
        return [name for name, own_kind in self.inputs.items() if own_kind == kind]

    def check_inputs(self, names: Iterable[str]) -> None:
        """Check that a caller has given exactly the model's inputs.

        Args:
            names: The names of the inputs that were given.

        Raises:
            ConfigError: One is unknown, or one is missing.
        """
        given = list(names)
        for name in given:
            if name not in self.inputs:
                known = f"its inputs are {', '.join(self.inputs)}" if self.inputs else "it takes the mixture alone"
                raise ConfigError(f"this model has no input named {name}: {known}")
        if missing := [name for name in self.inputs if name not in given]:
            raise ConfigError(f"this model needs the input {' and the input '.join(missing)} beside the mixture")

    def to_metadata(self) -> dict[str, str]:
        """The traits as an exported graph states them. `channels` is left out: the graph's shapes give it."""
        values = {name: getattr(self, name) for name in (*_NUMBERS, *_FLAGS)}
        values["latency"] = self.latency
        needs_format_2 = self.inputs or self.out_channels or self.speech_probability
        values["enhkit_format"] = GRAPH_FORMAT if needs_format_2 else 1
        metadata = {name: str(int(value)) for name, value in values.items() if value is not None}
        if self.inputs:
            metadata["inputs"] = json.dumps(dict(self.inputs))
        return metadata

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], channels: int | None = None) -> "Traits":
        """Read the traits of an exported graph; the reverse of `to_metadata`.

        Args:
            metadata: The graph's metadata.
            channels: The number of channels that the graph's input has, if it is multichannel.

        Returns:
            The traits.

        Raises:
            ValueError: An entry is missing or malformed.
        """
        stated: dict[str, Any] = {name: int(metadata[name]) for name in _NUMBERS if name in metadata}
        stated |= {name: bool(int(metadata[name])) for name in _FLAGS if name in metadata}
        inputs = json.loads(metadata.get("inputs", "{}"))
        if not isinstance(inputs, dict) or any(kind not in get_args(InputKind) for kind in inputs.values()):
            raise ValueError(f"inputs must give each name the kind aligned or once, not {metadata['inputs']}")
        try:
            return cls(**stated, channels=channels, inputs=inputs)
        except TypeError as error:
            raise ValueError(str(error)) from error
