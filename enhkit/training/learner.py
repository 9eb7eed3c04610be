"""One optimisation step: gradients over phases, ranks and accumulation, clipping, the finite check and the update."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Step
from enhkit.models.holding import hold
from enhkit.training.average import Average, StateTensors
from enhkit.training.cluster import choose_precision
from enhkit.training.config import TrainingConfig
from enhkit.training.optimizers import build_optimizers, trained_parameters
from enhkit.training.task import Phase, Task

AUTOCAST_TYPES = {32: None, 16: torch.float16, "bf16": torch.bfloat16}
#: Dynamic loss scaling starts at this scale, and doubles it after this many steps without an overflow.
INITIAL_LOSS_SCALE = 2.0**10
LOSS_SCALE_GROWTH_STEPS = 500


@dataclass
class Outcome:
    """What all ranks agree on about a step. The lists have a value for each phase; `seconds` is the first rank's."""

    losses: list[float]
    gradient_norms: list[float]
    seconds: float
    interrupted: bool

    @property
    def losses_are_finite(self) -> bool:
        return math.isfinite(sum(self.losses))

    @property
    def finite(self) -> bool:
        return self.losses_are_finite and math.isfinite(sum(self.gradient_norms))


class _PhaseModule(nn.Module):
    """A phase as a module whose `forward` is its loss, which is what DDP wraps."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.module = phase.module
        self.loss = phase.loss

    def forward(self, batch: Batch) -> Step:
        return self.loss(batch)


class _PhaseLearner:
    """A phase with its optimisers, on its device."""

    def __init__(self, name: str, phase: Phase, default_optimizer: Part, fabric: Fabric) -> None:
        self.name = name
        self.parameters = trained_parameters(phase.module)
        self.forward: Any = phase.loss
        if fabric.world_size > 1:
            self.forward = fabric.setup_module(_PhaseModule(phase), move_to_device=False)
        self.optimizers = build_optimizers(phase.module, phase.optimizer or default_optimizer)

    def gradients(self) -> list[Tensor]:
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        if not gradients:
            raise _nothing_to_learn(self.name)
        return gradients


def _nothing_to_learn(phase: str) -> ConfigError:
    return ConfigError(f"the loss of the {phase} depends on none of the weights that are being trained")


class Learner:
    """Call `backward`, `reduce_gradients` and `update` in turn. Only `reduce_gradients` waits for the device.

    `frozen` are the model's modules that stay in evaluation mode.
    """

    def __init__(self, task: Task, config: TrainingConfig, fabric: Fabric, frozen: Sequence[nn.Module] = ()) -> None:
        self.task = task
        self.model = task.model
        self.config = config.trainer
        self.fabric = fabric
        self.frozen = frozen
        self.ranks = fabric.world_size
        self.phases = [_PhaseLearner(name, phase, config.optimizer, fabric) for name, phase in task.phases().items()]
        self.optimizers = [optimizer for phase in self.phases for optimizer in phase.optimizers]
        self.peak_rates = [[float(group["lr"]) for group in optimizer.param_groups] for optimizer in self.optimizers]
        self.average = Average(self.model, config.trainer.average)
        self.precision = choose_precision(config.trainer.precision, fabric.device)
        self.dtype = AUTOCAST_TYPES[self.precision]
        # cuDNN runs recurrent layers in float16 under any autocast, so on CUDA bf16 needs loss scaling too.
        kind = fabric.device.type
        scaled = self.dtype == torch.float16 or (self.dtype is not None and kind == "cuda")
        self.scaler = torch.amp.GradScaler(
            kind, init_scale=INITIAL_LOSS_SCALE, growth_interval=LOSS_SCALE_GROWTH_STEPS, enabled=scaled
        )
        self.buffers = StateTensors(
            nn.ModuleList([self.model, task]), lambda value: not isinstance(value, nn.Parameter)
        )
        self.buffer_backups = [buffer.clone() for buffer in self.buffers()]

    def set_training(self, training: bool) -> None:
        """Put the model and the task into training or evaluation mode."""
        self.model.train(training)
        self.task.train(training)
        for module in self.frozen:
            hold(module)

    def backward(self, batches: Sequence[Batch]) -> list[list[Step]]:
        """Sum the gradients of this rank's parts of the batch. For each phase, gives the step of each part."""
        if self.buffer_backups:  # A forward pass that goes wrong must not leave NaN in batch norm's statistics.
            torch._foreach_copy_(self.buffer_backups, self.buffers())
        steps: list[list[Step]] = [[] for _ in self.phases]
        for place, batch in enumerate(batches, 1):
            for phase, taken in zip(self.phases, steps, strict=True):
                with self._syncing(phase, place == len(batches)):
                    taken.append(self._backward(phase, batch))
        return steps

    def _syncing(self, phase: _PhaseLearner, wanted: bool) -> AbstractContextManager:
        return self.fabric.no_backward_sync(phase.forward, enabled=not wanted) if self.ranks > 1 else nullcontext()

    @property
    def _is_split(self) -> bool:
        """Whether a batch is taken in parts, by several ranks or by accumulation."""
        return self.ranks * self.config.accumulate > 1

    def _backward(self, phase: _PhaseLearner, batch: Batch) -> Step:
        with torch.autocast(self.fabric.device.type, self.dtype, enabled=self.dtype is not None):
            step: Step = phase.forward(batch)
        if not step.loss.requires_grad:
            raise _nothing_to_learn(phase.name)
        loss = step.loss * step.weight if self._is_split else step.loss
        self.scaler.scale(loss).backward(inputs=phase.parameters)
        return Step(step.loss.detach().float(), step.weight, step.stats)

    @torch.no_grad()
    def reduce_gradients(self, steps: Sequence[Sequence[Step]], seconds: float, interrupted: bool) -> Outcome:
        """Turn each phase's summed gradients into the clipped gradient of the whole batch's mean loss."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        gradients = [phase.gradients() for phase in self.phases]
        if not self._is_split:
            rows = []
            for (step,), phase_gradients in zip(steps, gradients, strict=True):
                rows.append(torch.stack([step.loss, self._clip(phase_gradients)]))
            losses, norms = torch.stack(rows, 1).tolist()
            return Outcome(losses, norms, seconds, interrupted)
        sums = self._sums(steps, seconds, interrupted)
        rows = []
        for (total, weight), own in zip(sums[:-1], gradients, strict=True):
            torch._foreach_mul_(own, self.ranks / weight)  # DDP has divided by the number of ranks.
            rows.append(torch.stack([total / weight, self._clip(own)]))
        *results, (seconds, stops) = torch.stack([*rows, sums[-1]]).tolist()
        losses = [loss for loss, _ in results]
        norms = [norm for _, norm in results]
        return Outcome(losses, norms, seconds, interrupted=stops > 0)

    def _sums(self, steps: Sequence[Sequence[Step]], seconds: float, interrupted: bool) -> Tensor:
        """Over all ranks: a row of weighted loss and weight for each phase, then the clock and the interruptions."""
        zero = torch.zeros_like(steps[0][0].loss)
        values: list[Any] = []
        for parts in steps:
            values += [sum(part.loss * part.weight for part in parts), sum(part.weight for part in parts)]
        clock = seconds if self.fabric.is_global_zero else 0.0  # The sum is then the first rank's time.
        values += [clock, float(interrupted)]
        sums = torch.stack([zero + value for value in values]).float()
        if self.ranks > 1:
            torch.distributed.all_reduce(sums)
        return sums.view(-1, 2)

    def _clip(self, gradients: list[Tensor]) -> Tensor:
        """Clip the gradients in place, and return their norm before clipping."""
        norms = torch.stack(torch._foreach_norm(gradients))
        norm = torch.linalg.vector_norm(norms)
        if self.config.clip and self.config.clip_by == "tensor":
            torch._foreach_mul_(gradients, (self.config.clip / norms).clamp(max=1).unbind())
        elif self.config.clip:
            torch._foreach_mul_(gradients, (self.config.clip / norm).clamp(max=1))
        return norm.float()

    def overflowed(self, outcome: Outcome) -> bool:
        """Whether a step failed only because the loss scale is too high, which mends itself."""
        return outcome.losses_are_finite and self.scaler.is_enabled() and self.scaler.get_scale() > 1

    def update(self, outcome: Outcome, step: int, share: float) -> None:
        """Change the weights at `share` of the peak rates; or, if anything is not finite, undo `backward`."""
        if outcome.finite:
            for optimizer, peaks in zip(self.optimizers, self.peak_rates, strict=True):
                for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                    group["lr"] = peak * share
                optimizer.step()
            self.average.update(step)
        elif self.buffer_backups:
            torch._foreach_copy_(self.buffers(), self.buffer_backups)
        self.scaler.update()
        for phase in self.phases:
            for parameter in phase.parameters:
                parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "task": self.task.state_dict(),
            "average": self.average.values,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.task.load_state_dict(state["task"])
        for name, value in self.average.values.items():
            value.copy_(state["average"][name])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(deepcopy(saved))  # It would otherwise update the saved tensors in place.
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
