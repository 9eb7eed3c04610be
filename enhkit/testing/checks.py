"""What the framework relies on in a separator. Each check gets its own copy of the model, in evaluation mode."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.dsp import power
from enhkit.export import export_onnx
from enhkit.export.causes import describe
from enhkit.export.verify import agreement_snr, probe_signal
from enhkit.interfaces import Separation
from enhkit.layers import State
from enhkit.models.enhancement import EnhancementModel
from enhkit.models.folder import load_model, save_model

MIN_SNR = 70.0
CHANNELS = 3


class Fault(Exception):
    """What a check saw."""


@dataclass(frozen=True)
class Check:
    """A `promise`, the function that tests it, and the `remedy`. It is skipped when one that it `needs` failed."""

    run: Callable[[EnhancementModel], None]
    promise: str
    remedy: str
    needs: tuple[str, ...] = ("shapes", "repeatable")
    causal_only: bool = False


def _audio(model: EnhancementModel, items: int = 1, size: int | None = None, seed: int = 0) -> Tensor:
    hop = model.space.hop
    size = size or hop * min(max(48, model.rate // 3 // hop), 600) + model.space.framing.overlap * hop
    channels = (max(CHANNELS, model.ref_channel + 1),) if model.multichannel else ()
    return probe_signal(items, *channels, size, seed=seed).to(model.gain.device)


def _require_equal(actual: Tensor, expected: Tensor, what: str) -> None:
    snr = agreement_snr(actual, expected)
    if snr < MIN_SNR:
        raise Fault(f"{what} (they agree to {snr:.0f} dB; {MIN_SNR:.0f} dB is required)")


def _shapes(model: EnhancementModel) -> None:
    frames = model.encoder(_audio(model, 3))
    separation = model.separator(frames, None, None)
    if not isinstance(separation, Separation):
        raise Fault(f"forward returned a {type(separation).__name__}, not an enhkit.Separation")
    wanted = (3, model.num_sources, *frames.shape[-2:])
    if separation.estimates.shape != wanted:
        raise Fault(f"frames {tuple(frames.shape)} gave estimates {tuple(separation.estimates.shape)}, not {wanted}")
    if separation.estimates.is_complex() != frames.is_complex():
        raise Fault(f"frames of {frames.dtype} gave estimates of {separation.estimates.dtype}")
    for name, declared in model.separator.outputs.items():
        extra = separation.extras.get(name)
        if extra is None:
            raise Fault(f"the extra {name!r} is declared in self.outputs and not returned")
        if extra.ndim not in (4, 5) or (len(extra), extra.shape[-2]) != (3, frames.shape[-2]):
            raise Fault(f"frames {tuple(frames.shape)} gave the extra {name!r} as {tuple(extra.shape)}")
        values = torch.view_as_real(extra) if extra.is_complex() else extra
        if declared.bounds and (values.min() < declared.bounds[0] or values.max() > declared.bounds[1]):
            raise Fault(f"the extra {name!r} leaves its declared bounds {declared.bounds}")


def _repeatable(model: EnhancementModel) -> None:
    audio = _audio(model)
    first = model.separate(audio)
    if not first.isfinite().all():
        return  # The check for finite values reports this.
    _require_equal(model.separate(audio), first, "a second call on the same input gave another result")


def _finite(model: EnhancementModel) -> None:
    space = model.space
    cases = {"silence": 0 * _audio(model, 2), "audio with a silent stretch": _audio(model, 2)}
    cases |= {f"{size} sample(s)": _audio(model, 1, size) for size in (1, space.hop + 1, space.window + space.hop)}
    for name, audio in cases.items():
        try:
            estimates = model.separate(audio)
        except Exception as error:
            raise Fault(f"{name} raised {describe(error)}") from error
        if not estimates.isfinite().all():
            raise Fault(f"{name} gave NaN or infinite estimates")


def _padding(model: EnhancementModel) -> None:
    whole = _audio(model)
    for size in (whole.shape[-1] * 5 // 9 + 1, 3 * model.space.window + 1):
        audio = _audio(model, 1, size)
        padded = F.pad(audio, (0, whole.shape[-1] - min(size, whole.shape[-1] // 2)))
        estimates = model.separate(padded, torch.tensor([size], device=audio.device))[..., :size]
        _require_equal(estimates, model.separate(audio), "an item gave one result alone and another when padded")


def _leak(model: EnhancementModel) -> None:
    audio = _audio(model, 3)
    audio[0] *= 4
    _require_equal(
        model.separate(audio)[1:2], model.separate(audio[1:2]), "an item gave one result alone and another in a batch"
    )


@torch.enable_grad()
def _gradients(model: EnhancementModel) -> None:
    model.train()
    audio = _audio(model, 3)
    audio[2] = 0
    separation = model.analyse(audio)
    outputs = [separation.estimates, *separation.extras.values()]
    loss = torch.stack([(power(output - 1) * torch.rand_like(output.real)).mean() for output in outputs]).sum()
    trained = {name: value for name, value in model.separator.named_parameters() if value.requires_grad}
    model.zero_grad()
    if loss.requires_grad:
        loss.backward()
    # A bias may rightly get zeros, as before a norm or a softmax.
    unused = [name for name, p in trained.items() if p.grad is None or (p.ndim > 1 and not p.grad.any())]
    broken = [name for name, p in trained.items() if p.grad is not None and not p.grad.isfinite().all()]
    for names, what in ((unused, "no gradient reaches"), (broken, "a batch with silence gives NaN gradients to")):
        if names:
            raise Fault(f"{what} {', '.join(names[:5])}" + (f" and {len(names) - 5} more" if len(names) > 5 else ""))


def _storage(model: EnhancementModel) -> None:
    audio = _audio(model, 2)
    model.train().separate(audio)  # Moves any running statistics away from their start.
    with TemporaryDirectory() as folder:
        save_model(model.eval(), folder)
        loaded = load_model(Path(folder))
    assert isinstance(loaded, EnhancementModel)
    estimates = loaded.to(audio.device).separate(audio)
    _require_equal(estimates, model.separate(audio), "the loaded model's result differs from the saved one's")


def _future(model: EnhancementModel) -> None:
    audio, hop = _audio(model), model.space.hop
    estimates = model.separate(audio)
    middle = audio.shape[-1] // hop // 2
    for hops in (middle, middle + 1, middle + 3):  # Several, because a network may work on groups of frames.
        changed = audio.clone()
        changed[..., hops * hop :] = 10 * _audio(model, seed=1)[..., hops * hop :].flip(-1)
        end = hops * hop - model.space.framing.lead
        last = slice(max(0, end - 4 * hop), end)
        result = model.separate(changed)
        for part in (slice(end), last):
            _require_equal(result[..., part], estimates[..., part], "changing later input changed earlier output")


def _chunked(model: EnhancementModel) -> None:
    audio, hop, delay = _audio(model), model.space.hop, model.space.framing.lead
    sizes = [hops * hop for hops in (1, 1, 2, 1, 7, 3, 1, 16, 1)]
    state, blocks = State(), []
    for block in audio.split([*sizes, audio.shape[-1] - sum(sizes)], -1):
        blocks.append(model.separate(block, None, state))
        if any(tensor.is_complex() for tensor in state.tensors):
            raise Fault("a state tensor is complex; store torch.view_as_real of it")
        if state.previous and [t.shape for t in state.tensors] != [t.shape for t in state.previous]:
            raise Fault("the state's tensors changed in number or shape from one block to the next")
        state = state.next()
    expected = model.separate(audio)[..., : audio.shape[-1] - delay]
    _require_equal(torch.cat(blocks, -1)[..., delay:], expected, "joined blocks differ from the whole signal's result")


def _onnx(model: EnhancementModel) -> None:
    with TemporaryDirectory() as folder:
        export_onnx(model, Path(folder) / "model.onnx", max(CHANNELS, model.ref_channel + 1))


_SOUND = ("shapes", "repeatable", "finite")

CHECKS = {
    "shapes": Check(
        _shapes,
        "estimates and extras have the declared shapes",
        "Frames are (batch, time, space.size). Return masks, or Separation(estimates), as "
        "(batch, num_sources, time, space.size); self.mask_head(size) makes such a last layer. Frames of an STFT are "
        "complex: take enhkit.dsp.magnitude(frames) before a real layer.",
        needs=(),
    ),
    "repeatable": Check(
        _repeatable,
        "the same input gives the same output",
        "Use nn.Dropout, or draw random numbers only if self.training. Keep nothing on the module between calls: "
        "a stream's memory goes in `state`.",
        needs=("shapes",),
    ),
    "finite": Check(
        _finite,
        "silence and very short input stay finite",
        "Add a small constant before a log, a root or a division. Pad the input of a convolution over time, as "
        "enhkit.layers.TimeConv does, so that one frame is enough.",
    ),
    "padding": Check(
        _padding,
        "padding changes nothing",
        "Pass `lengths` to every layer that looks along time. enhkit.layers has RNN, TimeConv, GlobalNorm and "
        "SelfAttention that take it, and masked_mean and zero_padding for your own.",
        needs=_SOUND,
    ),
    "leak": Check(
        _leak,
        "no item of a batch affects another",
        "Take statistics over time or features, never over axis 0. Give torch's RNNs and attention batch_first=True, "
        "and transpose before a reshape that merges axes.",
        needs=_SOUND,
    ),
    "gradients": Check(
        _gradients,
        "every parameter gets a finite gradient",
        "Use or remove each layer, and keep detach(), item(), NumPy and rounding off the path to the output. Roots and "
        "powers have no gradient at zero: use magnitude and compress from enhkit.dsp, or add a small constant.",
        needs=_SOUND,
    ),
    "storage": Check(
        _storage,
        "a saved model loads and gives the same output",
        "Hold tensors as nn.Parameter or with register_buffer, and layers in nn.ModuleList rather than a list. "
        "Constructor arguments must be plain values that YAML can hold.",
        needs=_SOUND,
    ),
    "future": Check(
        _future,
        "no output depends on later input",
        "Use the causal layers of enhkit.layers: RNN in one direction, TimeConv, RunningNorm, RunningMean, and "
        "SelfAttention with a window. If the separator needs the future, set causal = False.",
        needs=_SOUND,
        causal_only=True,
    ),
    "chunked": Check(
        _chunked,
        "streamed blocks equal the whole",
        "Pass `state` to every layer that looks along time, as in self.rnn(x, lengths, state). Torch's own RNNs and "
        "convolutions forget between blocks: use those of enhkit.layers, or with_history(x, count, state).",
        needs=(*_SOUND, "future"),
        causal_only=True,
    ),
    "onnx": Check(
        _onnx,
        "the ONNX graph agrees with torch",
        "Do not branch on a tensor's values or leave torch (item(), NumPy): use torch.where. Use torch.view_as_real "
        "or the functions of enhkit.dsp on complex tensors, and replace any operator that ONNX lacks.",
        needs=(*_SOUND, "future", "chunked"),
        causal_only=True,
    ),
}
