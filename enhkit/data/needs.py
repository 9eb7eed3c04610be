"""What a model and its task ask of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from enhkit.audio.corpus import FIELDS
from enhkit.interfaces import Model
from enhkit.registry import hint


@dataclass
class Needs:
    """The fields to supply, the kind of each input, and the channels. The defaults apply without a model."""

    fields: frozenset[str] = frozenset({"mixture", "references"})
    #: Each input's kind: "aligned" or "once".
    inputs: dict[str, str] = field(default_factory=dict)
    #: The only channel that the model reads, or `None` if it reads all.
    only_channel: int | None = None
    #: The channels of each estimate, if it has several.
    out_channels: int | None = None

    @property
    def names(self) -> list[str]:
        """Every field to look for."""
        return [*FIELDS, *self.inputs]

    def named(self, inputs: Mapping[str, Any] | None, **fields: Any) -> dict[str, Any]:
        """The places that a config names, by field: its section `inputs`, and those of `fields` that it sets."""
        for name in inputs or ():
            if name not in self.inputs:
                raise ValueError(f"inputs.{name}: the model has no such input. {hint(name, self.inputs)}")
        return {name: place for name, place in {**fields, **(inputs or {})}.items() if place is not None}

    @classmethod
    def of(
        cls, model: Model | None, needed: Mapping[str, str] | None, input_kinds: Mapping[str, str] | None
    ) -> "Needs":
        """From the arguments that the trainer gives. `needed` are the task's fields, and by default the model's."""
        if needed is None and model is None:
            return cls(inputs=dict(input_kinds or {}))
        fields = list(model.fields if needed is None and model is not None else needed or ())
        traits = getattr(model, "traits", None)
        kinds = {**getattr(traits, "inputs", {}), **(input_kinds or {})}
        return cls(
            frozenset(fields),
            {name: kinds[name] for name in fields if name in kinds and name not in FIELDS},
            None if getattr(model, "multichannel", True) else getattr(model, "ref_channel", 0),
            getattr(traits, "out_channels", None),
        )
