"""Keeping a module fixed while others around it train."""

from torch import nn


def hold(module: nn.Module) -> None:
    """Put a module in evaluation mode, in a way that still lets gradients pass through it on any device.

    Use it in place of `eval()` for a frozen network within a loss. cuDNN has no backward pass for a recurrent layer in
    evaluation mode, so those stay in training mode, with their dropout set to 0. It does not change `requires_grad`.

    Args:
        module: The module, which is changed in place.
    """
    module.eval()
    for layer in module.modules():
        if isinstance(layer, nn.RNNBase):
            layer.training = True
            layer.dropout = 0.0
