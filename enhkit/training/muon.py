"""Muon: momentum, orthogonalised by Newton-Schulz iteration.

Jordan et al., "Muon: an optimizer for hidden layers in neural networks" (2024), with the update scaled to AdamW's
size as in Liu et al., "Muon is scalable for LLM training" (2025), so that one learning rate serves both.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

#: The usual RMS of AdamW's update, to which Muon's is scaled (Liu et al.).
ADAMW_RMS = 0.2
#: A matrix with fewer rows or columns is left to AdamW.
MIN_SIDE = 16
#: Jordan et al.'s a, b and c in the iteration X = aX + (bG + cG²)X, where G = XXᵀ.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Bring the singular values of `(count, rows, columns)`, rows ≤ columns, to between about 0.7 and 1.2."""
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-20)
    x = x.bfloat16() if x.is_cuda else x
    a, b, c = NEWTON_SCHULZ
    for _ in range(steps):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, polynomial, x, beta=a)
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
    """The Muon optimiser, for matrices and convolution kernels. Give biases and other vectors to another optimiser.

    Kernels are flattened to matrices, and all matrices of one shape are orthogonalised as one batch.

    Args:
        params: Parameters of two or more dimensions, or groups of them.
        lr: The learning rate, on the same scale as AdamW's.
        momentum: The decay of the Nesterov momentum.
        weight_decay: Decoupled weight decay, as in AdamW.

    Examples:
        >>> layer = nn.Linear(16, 16)
        >>> optimizer = Muon([layer.weight], lr=1e-3)
        >>> layer(torch.ones(16)).sum().backward()
        >>> optimizer.step()
    """

    def __init__(self, params: Any, lr: float = 1e-3, momentum: float = 0.95, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update each parameter that has a gradient.

        Args:
            closure: Not used.
        """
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
            step_size = lr * ADAMW_RMS * max(rows, columns) ** 0.5
            torch._foreach_add_(targets, updates, alpha=-step_size)
