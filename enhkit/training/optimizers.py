"""The built-in optimisers, and building any registered one."""

from collections.abc import Callable

import torch
from torch import nn
from torch.optim import Optimizer

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.training.muon import Muon, suits_muon


def trained_parameters(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def build_optimizers(module: nn.Module, part: Part) -> list[Optimizer]:
    """Build a registered optimiser. It is given `params` or `module`, and gives one `Optimizer` or a list."""
    if not trained_parameters(module):
        raise ConfigError("there are no weights to train: the model has none, or trainer.freeze names them all")
    built = part.build("optimizer", params=trained_parameters(module), module=module)
    optimizers = list(built) if isinstance(built, list | tuple) else [built]
    if not optimizers or not all(isinstance(optimizer, Optimizer) for optimizer in optimizers):
        raise ConfigError(f"{part.path}: {part.name} must give a torch.optim.Optimizer, or a list of them")
    return optimizers


def _built_in(name: str) -> Callable[..., list[Optimizer]]:
    """The built-ins take the same keys, so that a config can change the name alone."""

    def build(
        module: nn.Module,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        momentum: float = 0.95,
    ) -> list[Optimizer]:
        if not (lr > 0 and eps > 0):
            raise ValueError(f"lr must be more than 0, and so must eps; they are {lr:g} and {eps:g}")
        if not weight_decay >= 0:
            raise ValueError(f"weight_decay must be at least 0, not {weight_decay:g}")
        if not all(0 <= value < 1 for value in (*betas, momentum)):
            raise ValueError("betas and momentum must be at least 0 and less than 1")
        matrices = _muon_matrices(module) if name == "muon" else {}
        optimizers: list[Optimizer] = [Muon(list(matrices), lr, momentum, weight_decay)] if matrices else []
        rest = [parameter for parameter in trained_parameters(module) if parameter not in matrices]
        groups = [
            {"params": [parameter for parameter in rest if parameter.ndim > 1], "weight_decay": weight_decay},
            {"params": [parameter for parameter in rest if parameter.ndim <= 1], "weight_decay": 0.0},
        ]
        if name == "sgd":
            optimizers.append(torch.optim.SGD(groups, lr, momentum))
        elif rest:
            fused = not any(parameter.is_complex() for parameter in rest)
            variant = torch.optim.Adam if name == "adam" else torch.optim.AdamW
            optimizers.append(variant(groups, lr, betas, eps, fused=fused))
        return optimizers

    return build


def _muon_matrices(model: nn.Module) -> dict[nn.Parameter, None]:
    """The parameters that Muon trains. The dict serves as an ordered set."""
    return {
        parameter: None
        for module in model.modules()
        for name, parameter in module.named_parameters(recurse=False)
        if parameter.requires_grad and suits_muon(module, name, parameter)
    }


adam = _built_in("adam")
adamw = _built_in("adamw")
sgd = _built_in("sgd")
muon = _built_in("muon")
