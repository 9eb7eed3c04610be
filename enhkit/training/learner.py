"""One optimisation step: gradients over ranks and accumulation, clipping, the finite check and the update."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from enhkit.errors import ConfigError
from enhkit.interfaces import Batch, Model, Step
from enhkit.training.average import Average, Stored
from enhkit.training.config import TrainingConfig
from enhkit.training.optimizers import build_optimizers


@dataclass
class Outcome:
    """What all ranks agree on about a step. `seconds` is the first rank's clock."""

    loss: float
    gradient_norm: float
    seconds: float
    interrupted: bool

    @property
    def finite(self) -> bool:
        return math.isfinite(self.loss + self.gradient_norm)


class Learner:
    """Call `backward`, `settle` and `update` in turn. Only `settle` waits for the device."""

    def __init__(self, model: Model, config: TrainingConfig, fabric: Fabric) -> None:
        self.model, self.config, self.fabric = model, config.trainer, fabric
        self.ranks, kind = fabric.world_size, fabric.device.type
        self.forward = fabric.setup_module(model, move_to_device=False) if self.ranks > 1 else model
        self.optimizers = build_optimizers(model, config.optimizer)
        self.average = Average(model, config.trainer.average)
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.dtype = {32: None, 16: torch.float16, "bf16": torch.bfloat16}[config.trainer.precision]
        # cuDNN runs recurrent layers in float16 under any autocast, so on CUDA bf16 needs loss scaling too.
        scaled = self.dtype == torch.float16 or (self.dtype is not None and kind == "cuda")
        self.scaler = torch.amp.GradScaler(kind, init_scale=2.0**10, growth_interval=500, enabled=scaled)
        self.buffers = Stored(model, lambda value: not isinstance(value, nn.Parameter))
        self.spare_buffers = [buffer.clone() for buffer in self.buffers()]

    def backward(self, batches: Sequence[Batch]) -> list[Step]:
        """Sum the gradients of this rank's parts of the batch."""
        if self.spare_buffers:  # A forward pass that goes wrong must not leave NaN in batch norm's statistics.
            torch._foreach_copy_(self.spare_buffers, self.buffers())
        steps = []
        for place, batch in enumerate(batches, 1):
            if self.ranks > 1:
                with self.fabric.no_backward_sync(self.forward, enabled=place < len(batches)):  # type: ignore[arg-type]
                    steps.append(self._backward(batch))
            else:
                steps.append(self._backward(batch))
        return steps

    @property
    def _is_split(self) -> bool:
        return self.ranks * self.config.accumulate > 1

    def _backward(self, batch: Batch) -> Step:
        with torch.autocast(self.fabric.device.type, self.dtype, enabled=self.dtype is not None):
            step: Step = self.forward(batch)
        if not step.loss.requires_grad:
            raise ConfigError("the loss depends on none of the weights that are being trained")
        self.scaler.scale(step.loss * step.weight if self._is_split else step.loss).backward()
        return Step(step.loss.detach().float(), step.weight, step.stats)

    @torch.no_grad()
    def settle(self, steps: Sequence[Step], seconds: float, interrupted: bool) -> Outcome:
        """Turn the summed gradients into the clipped gradient of the whole batch's mean loss."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        gradients = [parameter.grad for parameter in self.parameters if parameter.grad is not None]
        if not self._is_split:
            loss, norm = torch.stack([steps[0].loss, self._clip(gradients)]).tolist()
            return Outcome(loss, norm, seconds, interrupted)
        zero = torch.zeros_like(steps[0].loss)
        mine = [sum(s.loss * s.weight for s in steps), sum(s.weight for s in steps)]
        mine += [seconds * self.fabric.is_global_zero, float(interrupted)]
        sums = torch.stack([zero + value for value in mine]).float()
        if self.ranks > 1:
            torch.distributed.all_reduce(sums)
        torch._foreach_mul_(gradients, self.ranks / sums[1])  # DDP has divided by the number of ranks.
        total, weight, seconds, stops, norm = torch.cat([sums, self._clip(gradients)[None]]).tolist()
        return Outcome(total / weight if weight else math.nan, norm, seconds, stops > 0)

    def _clip(self, gradients: list[Tensor]) -> Tensor:
        norms = torch.stack(torch._foreach_norm(gradients))
        norm = torch.linalg.vector_norm(norms)
        if self.config.clip and self.config.clip_by == "tensor":
            torch._foreach_mul_(gradients, (self.config.clip / norms).clamp(max=1).unbind())
        elif self.config.clip:
            torch._foreach_mul_(gradients, (self.config.clip / norm).clamp(max=1))
        return norm.float()

    def overflowed(self, outcome: Outcome) -> bool:
        """Whether a step failed only because the loss scale is too high, which mends itself."""
        return math.isfinite(outcome.loss) and self.scaler.is_enabled() and self.scaler.get_scale() > 1

    def update(self, outcome: Outcome, step: int, lr: float) -> None:
        """Change the weights, or, if anything is not finite, leave the model as it was before `backward`."""
        if outcome.finite:
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = lr
                optimizer.step()
            self.average.update(step)
        elif self.spare_buffers:
            torch._foreach_copy_(self.buffers(), self.spare_buffers)
        self.scaler.update()
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "average": self.average.values,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        for name, value in self.average.values.items():
            value.copy_(state["average"][name])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(deepcopy(saved))  # It would otherwise update the saved tensors in place.
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
