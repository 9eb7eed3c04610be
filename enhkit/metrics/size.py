"""A model's parameters and arithmetic."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from enhkit.config import Part
from enhkit.interfaces import Batch, Model, Runnable, is_runnable
from enhkit.metrics.speed import NOISE_RMS, SECONDS, channel_axis, real_time_factor


@torch.no_grad()
def count_multiply_adds(run: Callable[[], object]) -> int:
    """The multiply-adds in the matrix products, convolutions, RNNs and attention of one call on the CPU."""
    # Fused kernels hide their products from the counter, so have torch spell them out.
    fast_attention = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.backends.mkldnn.flags(enabled=False),
            sdpa_kernel(SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            run()
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_attention)
    return counter.get_total_flops() // 2


@torch.no_grad()
def describe_size(model: Model) -> dict[str, Any]:
    """Parts and parameters; and for a model that reads a waveform, its multiply-adds for each second of it."""
    facts: dict[str, Any] = {"parts": model.config.name, "rate": model.rate}
    facts["parameters"] = sum(parameter.numel() for parameter in model.parameters())
    parts = {kind: model.config.options.get(kind) for kind in ("encoder", "separator", "decoder")}
    if named := [f"{kind} {part.name}" for kind, part in parts.items() if isinstance(part, Part)]:
        facts["parts"] = ", ".join(named)
    if is_runnable(model):
        return facts | {"multiply_adds_per_second": _count_separate(model) // SECONDS}
    facts |= {side: str(signal) for side in ("takes", "gives") if (signal := getattr(model, side))}
    if model.takes and model.takes.size is None:
        batch = Batch({model.takes.field: _noise(model.rate)})
        facts["multiply_adds_per_second"] = count_multiply_adds(lambda: model.predict(batch)) // SECONDS
        facts["real_time_factor"] = real_time_factor(lambda: model.predict(batch), SECONDS)
    return facts


def _count_separate(model: Runnable) -> int:
    """The multiply-adds for `SECONDS` of audio. `embed` runs once for a recording of any length, and is left out."""
    traits = model.traits
    audio = _noise(traits.rate, *channel_axis(traits))
    inputs = {name: _noise(traits.rate) for name in traits.named("aligned")}
    inputs |= {name: model.embed(name, _noise(traits.rate)) for name in traits.named("once")}
    return count_multiply_adds(lambda: model.separate(audio, None, None, **inputs))


def _noise(rate: int, *channels: int) -> torch.Tensor:
    return NOISE_RMS * torch.randn(1, *channels, SECONDS * rate, generator=torch.Generator().manual_seed(0))
