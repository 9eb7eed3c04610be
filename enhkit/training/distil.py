"""Training a student on a teacher's output."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from enhkit.errors import ConfigError
from enhkit.inference import load
from enhkit.interfaces import Batch, Model, Step
from enhkit.training.task import Task

#: The fields that the teacher's output stands in for.
TAUGHT_FIELDS = ("references", "noises")


class Distil(Task):
    """The teacher's estimates serve as the references of the student's own loss, so the data needs none.

    Args:
        model: The student.
        teacher: Anything that `enhkit.load` opens, at any rate, with as many sources as the student.
        reference_weight: The share of the loss that is taken against the data's own references.
    """

    def __init__(self, model: Model, teacher: str, reference_weight: float = 0.0) -> None:
        super().__init__(model)
        if not 0 <= reference_weight < 1:
            raise ValueError(f"reference_weight must be at least 0 and below 1, not {reference_weight:g}")
        if not {"mixture", "references"} <= model.fields.keys():
            raise ValueError("a student must learn references from a mixture, and this model does not")
        self.reference_weight = reference_weight
        self.teacher = load(teacher)
        traits = self.teacher.traits
        num_sources = getattr(model, "num_sources", traits.num_sources)
        if traits.num_sources != num_sources:
            raise ValueError(
                f"the teacher {teacher} gives {traits.num_sources} source(s) and the student {num_sources}: "
                "set model.num_sources, or choose another teacher"
            )
        if traits.multichannel and not getattr(model, "multichannel", True):
            raise ValueError(f"the teacher {teacher} needs all microphones, and this student's data holds only one")

    @property
    def fields(self) -> dict[str, str]:
        """The fields that the data must have: the teacher's inputs, and what the student needs and is not taught."""
        taught = () if self.reference_weight else TAUGHT_FIELDS
        own = {name: advice for name, advice in self.model.fields.items() if name not in taught}
        inputs = self.teacher.traits.inputs
        return {name: f"the teacher takes it as an input: add {name}/ or {name}.scp" for name in inputs} | own

    @property
    def input_kinds(self) -> Mapping[str, str]:
        """The further inputs of both the teacher and the student, each `aligned` or `once`."""
        return {**self.teacher.traits.inputs, **super().input_kinds}

    def loss(self, batch: Batch) -> Step:
        """Compute the student's loss against the teacher's estimates.

        Args:
            batch: A training batch.

        Returns:
            That loss, blended by `reference_weight` with the loss against the data's own references.
        """
        taught = self.model(self._taught(batch))
        if not self.reference_weight:
            return taught
        supervised = self.model(batch)
        stats = taught.stats | {"teacher_loss": taught.loss.detach(), "reference_loss": supervised.loss.detach()}
        loss = torch.lerp(taught.loss, supervised.loss, self.reference_weight)
        return Step(loss, taught.weight, stats)

    def complete(self, batch: Batch) -> Batch:
        """Give a batch the teacher's estimates as references, unless it has its own to validate against.

        Args:
            batch: A batch from the dataset.

        Returns:
            A batch with all the fields that the student needs.
        """
        if "references" not in batch:
            return self._taught(batch)
        return self._with_noise(batch) if "noises" in self.model.fields and "noises" not in batch else batch

    @torch.no_grad()
    def _taught(self, batch: Batch) -> Batch:
        """The batch with the teacher's estimates as its references, and what they leave out as its noise."""
        mixture = batch["mixture"]
        with torch.autocast(mixture.device.type, enabled=False):
            if mixture.device.type != "cpu" and mixture.ndim == 2 and self._module is not None:
                estimates = self._teach_batch(self._module, batch)
            else:
                estimates = torch.stack([self._teach_item(batch, item) for item in range(len(batch))]).to(mixture)
        batch = batch.with_field("references", estimates, batch.lengths("mixture"))
        return self._with_noise(batch) if "noises" in batch or "noises" in self.model.fields else batch

    def _with_noise(self, batch: Batch) -> Batch:
        """The batch with what its references leave of the mixture as its noise."""
        mixture = batch["mixture"]
        references = batch["references"]
        if mixture.ndim == references.ndim:  # The references have one channel, and the mixture several.
            mixture = mixture[:, self.teacher.traits.ref_channel]
        noises = mixture[:, None] - references.sum(1, keepdim=True)
        return batch.with_field("noises", noises, batch.lengths("mixture"))

    @cached_property
    def _module(self) -> Model | None:
        """The teacher's torch module, if it has one at the student's rate: on a GPU it takes whole batches."""
        try:
            return self.teacher.module if self.teacher.rate == self.model.rate else None
        except ConfigError:
            return None

    @staticmethod
    def _teach_batch(teacher: Model, batch: Batch) -> Tensor:
        return teacher.to(batch["mixture"].device).predict(batch)["estimates"]

    def _teach_item(self, batch: Batch, item: int) -> Tensor:
        """What `enhkit separate` would give for one item, as `(S, [C,] N)` with the batch's padding."""
        kinds = self.teacher.traits.inputs

        def unpadded(name: str) -> np.ndarray:
            lengths = batch.lengths(name if kinds.get(name) == "once" else "mixture")
            end = None if lengths is None else int(lengths[item])
            return batch[name][item, ..., :end].cpu().numpy().T

        inputs = {name: unpadded(name) for name in kinds}
        separated = self.teacher.separate(unpadded("mixture"), self.model.rate, **inputs)
        estimates = torch.as_tensor(separated).movedim(1, -1)
        return torch.nn.functional.pad(estimates, (0, batch["mixture"].shape[-1] - estimates.shape[-1]))
