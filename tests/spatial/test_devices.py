"""Apple's `mps` has no double precision. Fake tensors follow devices and types without one being there."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

import enhkit
from enhkit import spatial
from enhkit.separators.beamformer import Beamformer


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


def test_the_separator_keeps_only_its_network_there():
    space = enhkit.Part({"name": "stft", "window": 16, "hop": 8}).build("encoder", rate=8000).space
    separator = Beamformer(space, 1, wpe=True, post_mask=1, hidden=4, layers=1)
    # This torch cannot put weights on mps, so each layer only keeps the device of its input.
    separator.first.forward = separator.rnn.forward = lambda x, *_: x
    for head in separator.heads.values():
        head.forward = lambda x: x.new_empty(1, 1, 30, 9)
    with FakeTensorMode(), RefuseDoubleOnMps():
        frames = torch.empty(1, 2, 30, 9, dtype=torch.complex64, device="mps")
        separation = separator(frames)
        assert (separation.estimates.device, separation.estimates.dtype) == (frames.device, frames.dtype)
        assert separation.extras["mask"].device == frames.device
