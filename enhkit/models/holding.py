"""Keeping a module fixed while others around it train."""

from torch import nn


def hold(module: nn.Module) -> None:
    """Put `module` in evaluation mode, in a way that still lets gradients pass through it on any device.

    cuDNN has no backward pass for a recurrent layer in evaluation mode, so it stays in training mode, without dropout.
    """
    module.eval()
    for layer in module.modules():
        if isinstance(layer, nn.RNNBase):
            layer.training = True
            layer.dropout = 0.0
