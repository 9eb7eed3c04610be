"""Apple's `mps` has no double precision. Fake tensors follow devices and types without one being there."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

from enhkit import spatial


class RefuseDoubleOnMps(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor) and result.dtype in (torch.float64, torch.complex128):
            assert result.device.type != "mps", function
        return result


def beamform(frames, mask):
    weights = spatial.mvdr_souden(spatial.covariance(frames, mask), spatial.covariance(frames, 1 - mask))
    return spatial.apply_beamformer(weights, frames)


@pytest.mark.parametrize("function", [beamform, spatial.masked_wpe, lambda frames, _: spatial.wpe(frames)])
def test_double_precision_is_done_on_the_cpu(function):
    with FakeTensorMode(), RefuseDoubleOnMps():
        frames = torch.empty(2, 30, 9, dtype=torch.complex64, device="mps")
        result = function(frames, torch.empty(30, 9, device="mps"))
        assert (result.device, result.dtype) == (frames.device, frames.dtype)
