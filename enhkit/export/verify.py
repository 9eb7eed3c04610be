"""Running a graph on onnxruntime beside the torch model."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from enhkit.inference.runtime import onnxruntime
from enhkit.models.enhancement import EnhancementModel

MAX_SNR = 200.0


@dataclass(frozen=True)
class Agreement:
    """A graph's output equalled torch's to `snr` dB over `calls` calls. `max_hops` is 0 for a non-causal graph."""

    snr: float
    calls: int
    max_hops: int


def probe_signal(*shape: int, seed: int = 0) -> Tensor:
    """Noise and a buzz whose level swings by 40 dB, with a stretch of digital silence; time is the last axis."""
    generator = torch.Generator().manual_seed(seed)
    size = shape[-1]
    steps = torch.arange(size)
    buzz = (steps * (0.006 + 0.01 * torch.rand(*shape[:-1], 1, generator=generator))).frac() - 0.5
    level = 10 ** (-1.5 + torch.cos(steps * (15 / max(size, 1))))
    signal = level * (buzz + 0.5 * torch.randn(shape, generator=generator))
    signal[..., size * 6 // 10 : size * 7 // 10] = 0
    return signal


def agreement_snr(actual: Tensor, expected: Tensor) -> float:
    """How nearly two results are equal, in dB; minus infinity when their shapes differ or a value is not finite."""
    if actual.shape != expected.shape or not (actual.isfinite().all() and expected.isfinite().all()):
        return -np.inf
    error = (actual - expected).double().square().sum()
    return float(10 * (expected.double().square().sum() / error).log10()) if error else MAX_SNR


def _open(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@torch.no_grad()
def verify_stream(graph: bytes, model: EnhancementModel, leading: tuple[int, ...], max_hops: int) -> Agreement:
    """Stream uneven blocks through the graph, against torch's result for the whole signal."""
    session = _open(graph)
    hop, delay = model.space.hop, model.space.framing.lead
    sizes = [min(hops, max_hops) for _, hops in zip(range(48), cycle([1, 1, 2, 1, 5, 3]))] + [max_hops, 1]
    sizes += [1] * model.space.framing.overlap
    audio = probe_signal(*leading, sum(sizes) * hop)
    state = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()[1:]}
    blocks = []
    for block in audio.split([hops * hop for hops in sizes], -1):
        estimates, *tensors = session.run(None, {"audio": block.numpy(), **state})
        state = dict(zip(state, tensors, strict=True))
        blocks.append(torch.from_numpy(estimates))
    expected = model.separate(audio)[..., : audio.shape[-1] - delay]
    return Agreement(agreement_snr(torch.cat(blocks, -1)[..., delay:], expected), len(sizes), max_hops)


@torch.no_grad()
def verify_whole(graph: bytes, model: EnhancementModel, leading: tuple[int, ...], traced: int) -> Agreement:
    """Run the graph on signals shorter and longer than the `traced` one."""
    session = _open(graph)
    hop, window = model.space.hop, model.space.window
    ratios = []
    for size in (window - 1 or 1, 7 * hop + window, traced // 2, traced + hop + 1, 2 * traced + 5):
        audio = probe_signal(*leading, size)
        (estimates,) = session.run(None, {"audio": audio.numpy()})
        ratios.append(agreement_snr(torch.from_numpy(estimates), model.separate(audio)))
    return Agreement(min(ratios), len(ratios), 0)
