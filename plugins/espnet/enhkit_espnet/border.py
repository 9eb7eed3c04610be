"""Converting tensors between the two toolkits: complex types, the channel axis, and numbered keys."""

import torch
from torch import Tensor
from torch_complex.tensor import ComplexTensor

#: ESPnet's numbered keys, by the name of the extra that stacks them.
MASK_KEYS = {"mask": "mask_spk", "noise_mask": "mask_noise", "dereverb_mask": "mask_dereverb"}
#: The axes of one channel's waveforms, `(B, N)`, and of its frames, `(B, T, F)`.
WAVEFORM_NDIM = 2
FRAMES_NDIM = 3


def to_native(x: Tensor | ComplexTensor) -> Tensor:
    """A `ComplexTensor` as one of torch's own complex tensors. Other tensors are left alone."""
    return torch.complex(x.real, x.imag) if isinstance(x, ComplexTensor) else x


def to_complex_tensor(x: Tensor) -> Tensor | ComplexTensor:
    """The inverse of `to_native`."""
    return ComplexTensor(x.real, x.imag) if x.is_complex() else x


def swap_channels(x: Tensor, one_channel_ndim: int) -> Tensor:
    """ESPnet's `(B, T, C, ...)` to enhkit's `(B, C, T, ...)`, or back. A tensor with no channel axis is left alone."""
    return x.transpose(1, 2) if x.ndim > one_channel_ndim else x


def stack_numbered(values: dict, prefix: str, one_channel_ndim: int) -> Tensor | None:
    """The values under `prefix` + 1, 2, ... on axis 1, or `None` if there are none."""
    found: list[Tensor] = []
    while (value := values.get(f"{prefix}{len(found) + 1}")) is not None:
        found.append(swap_channels(to_native(value), one_channel_ndim))
    return torch.stack(found, 1) if found else None
