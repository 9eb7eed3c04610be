"""Training against discriminators."""

from collections.abc import Iterator, Sequence

from torch import nn

from enhkit.config import Part
from enhkit.interfaces import Batch, Model, Step
from enhkit.training.discriminators import Discriminator, Waveforms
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
        self.named_discriminators: dict[str, Discriminator] = {}
        for place, part in enumerate(discriminators):
            name = f"{part.name}_{place}" if part.name in self.named_discriminators else part.name
            self.named_discriminators[name] = part.build("discriminator", rate=model.rate)
        self.discriminators = nn.ModuleList(self.named_discriminators.values())
        #: The estimates, references and lengths of the batch under way, which the model's phase leaves for the next.
        self._signals: Waveforms

    def phases(self) -> dict[str, Phase]:
        """The model's phase, and then the discriminators'."""
        discriminator_phase = Phase(self.discriminators, self.discriminator_loss, self.optimizer)
        return super().phases() | {"discriminator": discriminator_phase}

    def check_data(self, batches: Iterator[Batch]) -> None:
        """Let each discriminator refuse the training data.

        Args:
            batches: The training batches, without end.
        """
        for discriminator in self.named_discriminators.values():
            discriminator.check_data(self._step_with_waveforms(batch)[1] for batch in batches)

    def _step_with_waveforms(self, batch: Batch) -> tuple[Step, Waveforms]:
        step, estimates, references = self.model.step_with_estimates(batch)
        lengths = waveform_lengths(batch)
        if lengths is not None:  # Each source and channel is judged as an item of its own.
            lengths = lengths.repeat_interleave(estimates.shape[1:-1].numel())
        estimates = estimates.flatten(0, -2).float()
        references = references.flatten(0, -2).float()
        return step, (estimates, references, lengths)

    def loss(self, batch: Batch) -> Step:
        """Add each discriminator's weighted generator loss to the model's own, after the warm-up.

        Args:
            batch: A training batch.

        Returns:
            The total loss, with each term among the statistics.
        """
        step, (estimates, references, lengths) = self._step_with_waveforms(batch)
        self._signals = (estimates.detach(), references, lengths)
        if self.step < self.warmup_steps:
            return step
        loss = step.loss
        stats = step.stats | {"own_loss": step.loss.detach()}
        for name, discriminator in self.named_discriminators.items():
            generator_loss = discriminator.generator_loss(estimates, references, lengths).mean()
            loss = loss + discriminator.weight * generator_loss
            stats[f"{name}_generator_loss"] = generator_loss.detach()
        return Step(loss, step.weight, stats)

    def discriminator_loss(self, batch: Batch) -> Step:
        """Compute the loss that the discriminators learn from.

        Args:
            batch: The batch that `loss` has just been given. Its waveforms are reused.

        Returns:
            The sum of their losses.
        """
        losses = {
            name: discriminator.discriminator_loss(*self._signals).mean()
            for name, discriminator in self.named_discriminators.items()
        }
        first, *others = losses.values()
        stats = {f"{name}_discriminator_loss": loss.detach() for name, loss in losses.items()}
        return Step(sum(others, first), len(batch), stats)
