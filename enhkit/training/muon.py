"""Muon: momentum, orthogonalised by Newton-Schulz iteration.

Jordan et al., "Muon: an optimizer for hidden layers in neural networks" (2024), with the update scaled to AdamW's
size as in Liu et al., "Muon is scalable for LLM training" (2025), so that one learning rate serves both.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

ADAMW_RMS = 0.2
MIN_SIDE = 16


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Bring the singular values of `(count, rows, columns)`, rows ≤ columns, to between about 0.7 and 1.2."""
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-20)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.to(matrices.dtype)


def suits_muon(module: nn.Module, name: str, parameter: Tensor) -> bool:
    """Whether a module's own parameter is a linear map, and not a vector, a table or a very thin matrix."""
    words = f"{type(module).__name__} {name}".lower()
    if parameter.ndim < 2 or parameter.is_complex() or getattr(module, "groups", 1) == len(parameter):
        return False
    if any(word in words for word in ("embed", "position", "norm", "bias")):
        return False
    return min(parameter.flatten(1).shape) >= MIN_SIDE


class Muon(torch.optim.Optimizer):
    """For matrices and convolution kernels, which are flattened. All of one shape are orthogonalised as one batch."""

    def __init__(self, params: Any, lr: float = 1e-3, momentum: float = 0.95, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
            if not parameters:
                continue
            for parameter in parameters:
                if not self.state[parameter]:
                    self.state[parameter]["momentum"] = torch.zeros_like(parameter)
            gradients = [parameter.grad for parameter in parameters]
            momenta = [self.state[parameter]["momentum"] for parameter in parameters]
            torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
            nesterov = torch._foreach_lerp(gradients, momenta, group["momentum"])
            if group["weight_decay"]:
                torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
            self._descend(parameters, nesterov, group["lr"])

    @staticmethod
    def _descend(parameters: list[Tensor], directions: tuple[Tensor, ...], lr: float) -> None:
        by_shape = defaultdict(list)
        for parameter, direction in zip(parameters, directions, strict=True):
            by_shape[direction.flatten(1).shape].append((parameter, direction.flatten(1)))
        for (rows, columns), pairs in by_shape.items():
            stack = torch.stack([direction for _, direction in pairs])
            stack = orthogonalise(stack) if rows <= columns else orthogonalise(stack.mT).mT.contiguous()
            targets = [parameter for parameter, _ in pairs]
            updates = [update.view(target.shape) for update, target in zip(stack, targets, strict=True)]
            torch._foreach_add_(targets, updates, alpha=-lr * ADAMW_RMS * max(rows, columns) ** 0.5)
