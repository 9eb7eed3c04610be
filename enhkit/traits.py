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
    """A causal model takes 1 to `max_hops` whole hops a call, and its output is `delay` samples late."""

    rate: int
    hop: int
    delay: int
    max_hops: int
    causal: bool
    num_sources: int
    multichannel: bool
    ref_channel: int = 0
    #: Each output has a role of its own, such as speech and music, so outputs are never reordered.
    fixed_order: bool = False
    #: The only number of channels that a multichannel model takes, if it has such a limit.
    channels: int | None = None
    #: The kind of each signal that it takes beside the mixture, in the order declared.
    inputs: Mapping[str, InputKind] = field(default_factory=dict, hash=False)
    #: The channels of each estimate, if estimates have an axis for channels.
    out_channels: int | None = None
    #: It is a sampler: its output depends on a seed as well as on the input.
    stochastic: bool = False
    #: In a stream, it also tells how likely each source is to speak in each hop.
    speech_probability: bool = False
    #: Clipped peaks of a recording are restored before the network hears it. Not for a causal model.
    declip: bool = False

    @property
    def latency(self) -> int:
        """Samples from a sound to its estimate in a stream: the delay, and the wait for a hop. 0 if not causal."""
        return self.delay + self.hop if self.causal else 0

    def named(self, kind: InputKind) -> list[str]:
        """The names of the inputs of one kind."""
        return [name for name, own_kind in self.inputs.items() if own_kind == kind]

    def check_inputs(self, names: Iterable[str]) -> None:
        """Raise `ConfigError` unless `names` are exactly the model's inputs."""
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
        values["enhkit_format"] = GRAPH_FORMAT if self.inputs or self.out_channels or self.speech_probability else 1
        metadata = {name: str(int(value)) for name, value in values.items() if value is not None}
        if self.inputs:
            metadata["inputs"] = json.dumps(dict(self.inputs))
        return metadata

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], channels: int | None = None) -> "Traits":
        """The reverse of `to_metadata`. Raises `ValueError` if an entry is missing or malformed."""
        stated: dict[str, Any] = {name: int(metadata[name]) for name in _NUMBERS if name in metadata}
        stated |= {name: bool(int(metadata[name])) for name in _FLAGS if name in metadata}
        inputs = json.loads(metadata.get("inputs", "{}"))
        if not isinstance(inputs, dict) or any(kind not in get_args(InputKind) for kind in inputs.values()):
            raise ValueError(f"inputs must give each name the kind aligned or once, not {metadata['inputs']}")
        try:
            return cls(**stated, channels=channels, inputs=inputs)
        except TypeError as error:
            raise ValueError(str(error)) from error
