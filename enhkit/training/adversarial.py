"""Training against discriminators."""

from collections.abc import Sequence

from torch import Tensor, nn

from enhkit.config import Part
from enhkit.interfaces import Batch, Model, Step
from enhkit.training.discriminators import Discriminator
from enhkit.training.task import Phase, Task, waveform_lengths


class Adversarial(Task):
    """The model learns from its own loss and from discriminators, which learn to judge its waveforms.

    Args:
        model: Any model that gives waveforms.
        discriminators: Registered discriminators, each with its `weight` in the model's loss.
        optimizer: The discriminators' optimiser. Its rate follows the run's schedule.
        warmup_steps: For this many steps the discriminators learn, and the model is not yet judged by them.
    """

    def __init__(
        self,
        model: Model,
        discriminators: Sequence[Part] = (Part("multi_resolution"),),
        optimizer: Part = Part({"name": "adamw", "lr": 5e-4, "betas": [0.8, 0.99]}),  # noqa: B008
        warmup_steps: int = 0,
    ) -> None:
        super().__init__(model)
        if not discriminators:
            raise ValueError("discriminators must name at least one, such as multi_resolution or metric_gan")
        if warmup_steps < 0:
            raise ValueError(f"warmup_steps must be at least 0, not {warmup_steps}")
        self.optimizer = optimizer
        self.warmup_steps = warmup_steps
        self.judges: dict[str, Discriminator] = {}
        for place, part in enumerate(discriminators):
            name = f"{part.name}_{place}" if part.name in self.judges else part.name
            self.judges[name] = part.build("discriminator", rate=model.rate)
        self.discriminators = nn.ModuleList(self.judges.values())
        #: The estimates, references and lengths of the batch under way, which the model's phase leaves for the next.
        self._signals: tuple[Tensor, Tensor, Tensor | None]

    def phases(self) -> dict[str, Phase]:
        critics = Phase(self.discriminators, self.discriminator_loss, self.optimizer)
        return super().phases() | {"discriminator": critics}

    def loss(self, batch: Batch) -> Step:
        step, estimates, references = self.model.step_with_estimates(batch)
        lengths = waveform_lengths(batch)
        if lengths is not None:  # Each source and channel is judged as an item of its own.
            lengths = lengths.repeat_interleave(estimates.shape[1:-1].numel())
        estimates = estimates.flatten(0, -2).float()
        references = references.flatten(0, -2).float()
        self._signals = (estimates.detach(), references, lengths)
        if self.step < self.warmup_steps:
            return step
        loss = step.loss
        stats = step.stats | {"own_loss": step.loss.detach()}
        for name, judge in self.judges.items():
            judged = judge.generator_loss(estimates, references, lengths).mean()
            loss = loss + judge.weight * judged
            stats[f"{name}_generator_loss"] = judged.detach()
        return Step(loss, step.weight, stats)

    def discriminator_loss(self, batch: Batch) -> Step:
        losses = {name: judge.discriminator_loss(*self._signals).mean() for name, judge in self.judges.items()}
        first, *others = losses.values()
        stats = {f"{name}_discriminator_loss": loss.detach() for name, loss in losses.items()}
        return Step(sum(others, first), len(batch), stats)
