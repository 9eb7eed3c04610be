"""What a model and its task ask of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from enhkit.audio.corpus import FIELDS
from enhkit.interfaces import Model
from enhkit.registry import hint


@dataclass
class Needs:
    """What a model and its task ask of a dataset. The defaults apply without a model.

    Args:
        fields: The fields to supply.
        inputs: The kind of each further input: `aligned` or `once`.
        only_channel: The only channel that the model reads, or `None` if it reads all.
        out_channels: The channels of each estimate, if it has several.
    """

    fields: frozenset[str] = frozenset({"mixture", "references"})
    inputs: dict[str, str] = field(default_factory=dict)
    only_channel: int | None = None
    out_channels: int | None = None

    @property
    def names(self) -> list[str]:
        """Every field to look for."""
        return [*FIELDS, *self.inputs]

    def named(self, inputs: Mapping[str, Any] | None, **fields: Any) -> dict[str, Any]:
        """Gather the places, such as folders, that a dataset's config names.

        Args:
            inputs: The config's `inputs` section: a place for each further input.
            **fields: The place of each other field, or `None` where the config names none.

        Returns:
            The named places, by field.

        Raises:
            ValueError: The model has no input of a given name.
        """
        for name in inputs or ():
            if name not in self.inputs:
                raise ValueError(f"inputs.{name}: the model has no such input. {hint(name, self.inputs)}")
        return {name: place for name, place in {**fields, **(inputs or {})}.items() if place is not None}

    @classmethod
    def of(
        cls, model: Model | None, needed: Mapping[str, str] | None, input_kinds: Mapping[str, str] | None
    ) -> "Needs":
        """Work out the needs from the arguments that the trainer gives a dataset.

        Args:
            model: The model that is trained, if there is one.
            needed: The task's fields, as keys; by default the model's.
            input_kinds: The kind of each of the task's further inputs.

        Returns:
            The needs.
        """
        if needed is None and model is None:
            return cls(inputs=dict(input_kinds or {}))
        fields = list(model.fields if needed is None and model is not None else needed or ())
        traits = getattr(model, "traits", None)
        kinds = {**getattr(traits, "inputs", {}), **(input_kinds or {})}
        return cls(
            fields=frozenset(fields),
            inputs={name: kinds[name] for name in fields if name in kinds and name not in FIELDS},
            only_channel=None if getattr(model, "multichannel", True) else getattr(model, "ref_channel", 0),
            out_channels=getattr(traits, "out_channels", None),
        )
