"""The checks on whole signals, which every model gets."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit.dsp import power
from enhkit.export.causes import describe
from enhkit.interfaces import Batch, FeatureSpace, Model, Runnable, Separation, Separator, is_runnable
from enhkit.models.folder import load_model, save_model
from enhkit.testing.findings import Fault, Skip, require_equal
from enhkit.testing.sensitivity import with_sensitive_copy
from enhkit.testing.signals import LOUDER, Signals, default_size, make_signals, make_waveform, uneven_part, window_of

#: How many parameters a message names.
_MAX_NAMES = 5


def separator_of(model: Runnable) -> Separator | None:
    """The separator of a model that is made of parts."""
    separator = getattr(model, "separator", None)
    return separator if isinstance(separator, Separator) else None


def _analyse(model: Runnable, signals: Signals) -> Separation | None:
    """The separator's own result, if the model has one to show."""
    if separator_of(model) is None or not hasattr(model, "analyse"):
        return None
    return model.analyse(**signals.keywords)


def _estimates_shape(model: Runnable, signals: Signals) -> tuple[int, ...]:
    channels = (model.traits.out_channels,) if model.traits.out_channels else ()
    return len(signals.mixture), model.traits.num_sources, *channels, signals.size


def shapes(model: Runnable) -> None:
    """Estimates and extras have the declared shapes, and extras stay within their declared bounds."""
    signals = make_signals(model, 3)
    separator = separator_of(model)
    if separator is not None:
        try:
            separation = _analyse(model, signals)
        except RuntimeError as error:  # Torch's error for tensors that do not fit a layer.
            raise Fault(f"{describe(error)}. {_describe_frames(separator.space)}") from error
        if separation:
            _check_extras(separator, separation)
    found = tuple(signals.separate(model).shape)
    if found != (expected := _estimates_shape(model, signals)):
        raise Fault(f"a mixture {tuple(signals.mixture.shape)} gave estimates {found}, not {expected}")


def _describe_frames(space: FeatureSpace) -> str:
    kind = "complex" if space.complex else "real"
    return f"Each frame had {space.size} {kind} features, from a window of {space.window} and a hop of {space.hop}"


def _check_extras(separator: Separator, separation: Separation) -> None:
    estimates = separation.estimates
    for name, declared in separator.outputs.items():
        extra = separation.extras.get(name)
        if extra is None:
            raise Fault(f"the extra {name!r} is declared in self.outputs and not returned")
        if extra.ndim not in (4, 5) or (len(extra), extra.shape[-2]) != (len(estimates), estimates.shape[-2]):
            raise Fault(f"beside estimates {tuple(estimates.shape)}, the extra {name!r} is {tuple(extra.shape)}")
        if declared.bounds and _out_of_bounds(extra, *declared.bounds):
            raise Fault(f"the extra {name!r} leaves its declared bounds {declared.bounds}")


def _out_of_bounds(values: Tensor, low: float, high: float) -> bool:
    """Bounds are those of the real part. An imaginary part may be as large, with either sign."""
    if values.is_complex() and values.imag.abs().max() > max(-low, high):
        return True
    return bool(values.real.min() < low or values.real.max() > high)


def repeatable(model: Runnable) -> None:
    """Two calls on the same input give the same result."""
    first = make_signals(model).separate(model)
    if first.isfinite().all():  # Otherwise `finite` reports it.
        second = make_signals(model).separate(model)
        require_equal(second, first, "a second call on the same input gave another result")


def finite(model: Runnable) -> None:
    """Silence and very short input give finite estimates."""
    hop = model.traits.hop
    signals = make_signals(model, 2)
    cases = {"silence": signals.map(torch.zeros_like), "audio with a silent stretch": signals}
    if len(signals.timed) > 1:
        for name, signal in signals.timed.items():
            cases[f"silence in {name} alone"] = signals.replace(name, torch.zeros_like(signal))
    for size in (1, hop + 1, window_of(model) + hop):
        cases[f"{size} sample(s)"] = make_signals(model, 1, size)
    for name, case in cases.items():
        try:
            estimates = case.separate(model)
        except Exception as error:
            raise Fault(f"{name} raised {describe(error)}") from error
        if not estimates.isfinite().all():
            raise Fault(f"{name} gave NaN or infinite estimates")


def padding(model: Runnable) -> None:
    """An item gives the same result alone and padded."""
    _compare_padded(model)
    with_sensitive_copy(lambda copy, _: _compare_padded(copy), model, redraw=True)


def _compare_padded(model: Runnable) -> None:
    whole = default_size(model)
    for size in (uneven_part(whole) + 1, 3 * window_of(model) + 1):
        signals = make_signals(model, 1, size)
        extra = whole - min(size, whole // 2)
        padded = Signals(
            {name: F.pad(signal, (0, extra)) for name, signal in signals.timed.items()}, signals.embeddings
        )
        estimates = padded.separate(model, torch.tensor([size], device=signals.mixture.device))[..., :size]
        require_equal(estimates, signals.separate(model), "an item gave one result alone and another when padded")


def leak(model: Runnable) -> None:
    """An item gives the same result alone and in a batch."""
    _compare_batched(model)
    with_sensitive_copy(lambda copy, _: _compare_batched(copy), model, redraw=True)


def _compare_batched(model: Runnable) -> None:
    signals = make_signals(model, 3)
    for signal in signals.timed.values():
        signal[0] *= LOUDER
    alone = signals.item(1).separate(model)
    require_equal(signals.separate(model)[1:2], alone, "an item gave one result alone and another in a batch")


@torch.enable_grad()
def gradients(model: Runnable) -> None:
    """Every trained parameter gets a gradient, which is finite even when an item is silent."""
    if not isinstance(model, nn.Module):
        raise Skip("it is not a torch module")
    model.train()
    model.zero_grad()
    loss = _loss_on_all_outputs(model)
    if loss.requires_grad:
        loss.backward()
    separator = separator_of(model)
    network = model if separator is None else separator
    trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    # A bias may rightly get zeros, as before a norm or a softmax.
    unused = []
    broken = []
    for name, parameter in trained.items():
        gradient = parameter.grad
        is_bias = parameter.ndim <= 1
        if gradient is None or not (is_bias or gradient.any()):
            unused.append(name)
        elif not gradient.isfinite().all():
            broken.append(name)
    for names, what in ((unused, "no gradient reaches"), (broken, "a batch with silence gives NaN gradients to")):
        if names:
            more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
            raise Fault(f"{what} {', '.join(names[:_MAX_NAMES])}{more}")


def _loss_on_all_outputs(model: Runnable) -> Tensor:
    """A scalar that depends on everything a loss could use, for a batch whose last item is silent."""
    signals = make_signals(model, 3)
    for signal in signals.timed.values():
        signal[-1] = 0
    separation = _analyse(model, signals)
    if separation is None:
        outputs = [signals.separate(model)]
    else:
        outputs = [separation.estimates, *separation.extras.values(), *separation.losses.values()]
    # Random weights, and a target other than 0, keep gradients from cancelling by symmetry.
    terms = [(power(output - 1) * torch.rand(output.shape, device=output.device)).mean() for output in outputs]
    separator = separator_of(model)
    trains_otherwise = separator is not None and type(separator).training_forward is not Separator.training_forward
    if trains_otherwise and isinstance(model, Model):
        terms.append(model(_training_batch(model, signals, list(model.fields))).loss)
    return torch.stack(terms).sum()


def _training_batch(model: Runnable, signals: Signals, fields: list[str]) -> Batch:
    batch = dict(signals.timed)
    for name in signals.embeddings:
        batch[name] = make_waveform(model, len(signals.mixture), model.traits.rate)
    for seed, name in enumerate(fields, 1):
        if name not in batch:
            batch[name] = make_waveform(model, *_estimates_shape(model, signals), seed=seed)
            batch[name][-1] = 0
    return Batch(batch)


def storage(model: Runnable) -> None:
    """The model gives the same result after it is saved and loaded."""
    if not isinstance(model, Model) or not hasattr(model, "config"):
        raise Skip("it was not built from a config, so it cannot be saved")
    model.train()
    device = make_signals(model, 2).separate(model).device  # The call moves any running statistics from their start.
    model.eval()
    with TemporaryDirectory() as folder:
        save_model(model, folder)
        loaded = load_model(Path(folder)).to(device)
    assert is_runnable(loaded)
    require_equal(
        make_signals(loaded, 2).separate(loaded),
        make_signals(model, 2).separate(model),
        "the loaded model's result differs from the saved one's",
    )
