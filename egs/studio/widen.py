"""Write an untrained `studio` that computes the mask of `denoise`, so that training starts from a working denoiser.

    python widen.py OUT

`band-filter` is twice as wide as `band-gru`, so it holds each feature twice (Net2Net: Chen, Goodfellow and Shlens,
2016). What it has in addition, the backward GRUs, more MLP units, a further block and the filter, starts with zero
output weights. The causal filter of `denoise` has no counterpart, and is left out.
"""

import sys
from pathlib import Path

import torch
import yaml
from torch import Tensor, nn

import enhkit

#: How far the two copies of a weight are moved apart, against the weights' spread, so that they learn differently.
SPREAD = 0.25


def twice(weight: Tensor, dim: int = 0) -> Tensor:
    return torch.cat([weight, weight], dim)


def shared_inputs(weight: Tensor) -> Tensor:
    """Weights that give the same result from an input that holds each feature twice."""
    offset = SPREAD * weight.std() * torch.randn_like(weight)
    return torch.cat([weight / 2 + offset, weight / 2 - offset], 1)


def ignored_inputs(weight: Tensor) -> Tensor:
    """Weights that give the same result from an input with as many further features."""
    return torch.cat([weight, torch.zeros_like(weight)], 1)


def widen_block(old: nn.Module, new: nn.Module) -> None:
    size = old.out.out_features
    new.across.copy_(old.across)
    for narrow, wide in ((old.value, new.value), (old.gate, new.gate)):
        weight = torch.cat([shared_inputs(narrow.weight[:, :size]), ignored_inputs(narrow.weight[:, size:])], 1)
        new_units = torch.randn_like(weight) * weight[:, : 2 * size].std()
        wide.weight.copy_(torch.cat([weight, new_units]))
        wide.bias[: len(narrow.bias)] = narrow.bias
    new.out.weight.copy_(ignored_inputs(twice(old.out.weight)))
    new.out.bias.copy_(twice(old.out.bias))
    if old.rnn is None:
        return
    for name, parameter in new.rnn.named_parameters():
        forward = old.rnn.get_parameter(name.removesuffix("_reverse"))
        parameter.copy_(shared_inputs(forward) if "weight_ih" in name else forward)
    new.recall.weight.copy_(ignored_inputs(twice(torch.eye(size))))


@torch.no_grad()
def widen(old: nn.Module, new: nn.Module) -> None:
    """Set the weights of `new`, a `band-filter`, from those of `old`, a `band-gru`."""
    for narrow, wide in zip(old.inputs, new.band_inputs, strict=True):
        wide.weight.copy_(twice(narrow.weight))
    new.position.copy_(twice(old.position, 1))
    shared = len(old.blocks)
    for narrow, wide in zip(old.blocks, new.blocks[:shared], strict=True):
        widen_block(narrow, wide)
    for further in new.blocks[shared:]:
        for parameter in (further.recall.weight, further.out.weight, further.out.bias):
            parameter.zero_()
    new.head.weight.copy_(torch.cat([shared_inputs(half) for half in old.head.weight.chunk(2, 1)], 1))
    new.head.bias.copy_(old.head.bias)
    new.projections.load_state_dict(old.projections.state_dict())


def main(output: str) -> None:
    config = yaml.safe_load((Path(__file__).parent / "conf/studio.yaml").read_bytes())
    torch.manual_seed(0)
    model = enhkit.build_model(config["model"])
    widen(enhkit.load_model("denoise").separator, model.separator)
    enhkit.save_model(model, output)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
