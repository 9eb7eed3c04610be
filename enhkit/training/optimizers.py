"""Optimisers and the learning rate's schedule."""

import math

import torch
from torch import nn

from enhkit.errors import ConfigError
from enhkit.training.config import OptimizerConfig, ScheduleConfig
from enhkit.training.muon import Muon, suits_muon


def build_optimizers(model: nn.Module, config: OptimizerConfig) -> list[torch.optim.Optimizer]:
    """One optimiser, or Muon with AdamW for what does not suit it. Weight decay spares vectors."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if not trained:
        raise ConfigError("the model has no weights to train")
    optimizers: list[torch.optim.Optimizer] = []
    if config.name == "muon":
        suited = {
            parameter: None
            for module in model.modules()
            for name, parameter in module.named_parameters(recurse=False)
            if parameter.requires_grad and suits_muon(module, name, parameter)
        }
        trained = [parameter for parameter in trained if parameter not in suited]
        if suited:
            optimizers.append(Muon(list(suited), config.lr, config.momentum, config.weight_decay))
    groups = [
        {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    if config.name == "sgd":
        optimizers.append(torch.optim.SGD(groups, config.lr, config.momentum))
    elif trained:
        fused = not any(parameter.is_complex() for parameter in trained)
        adam = torch.optim.Adam if config.name == "adam" else torch.optim.AdamW
        optimizers.append(adam(groups, config.lr, config.betas, config.eps, fused=fused))
    return optimizers


def lr_factor(config: ScheduleConfig, step: int, spent: float, cuts: int) -> float:
    """The share of `optimizer.lr` for a step counted from 1.

    `spent` is the share of the budget used since the warm-up, and `cuts` the number of plateaus so far.

    >>> lr_factor(ScheduleConfig("noam", warmup_steps=4000), 16000, 0.0, 0)
    0.5
    """
    if step <= config.warmup_steps:
        return step / config.warmup_steps
    if config.name == "noam":
        return max(config.floor, math.sqrt(config.warmup_steps / step))
    if config.name == "plateau":
        return max(config.floor, config.factor**cuts)
    if config.name == "constant":
        return 1.0
    decayed = min(1.0, max(0.0, (spent - config.hold) / (1 - config.hold)))
    shape = 1 - decayed if config.name == "linear" else (1 + math.cos(math.pi * decayed)) / 2
    return config.floor + (1 - config.floor) * shape
