"""The check that a causal model sees no further ahead than it declares."""

import torch
from torch import Tensor

from enhkit.export.verify import agreement_snr
from enhkit.interfaces import Runnable
from enhkit.testing.declared import look_ahead_of
from enhkit.testing.findings import MIN_SNR, Fault, require_equal
from enhkit.testing.sensitivity import with_sensitive_copy
from enhkit.testing.signals import Signals, make_signals

#: Earlier output must stay the same to this many dB in double precision. Rounding, as in an FFT, lies far below.
_MIN_DOUBLE_SNR = 200.0
#: Where the input is cut, in hops after its middle. Several, because a network may work on groups of frames.
_CUTS = (0, 1, 3)
#: The hops of output just before a cut are also compared alone, since a leak shows most in them.
_LAST_HOPS = 4
#: A true gradient scales with this factor to at least so many dB. It is no power of 2, so rounding errors do not.
_FACTOR = 1.37
_MIN_LINEAR_SNR = 40.0
#: The input after a cut is replaced by a signal this many times as loud, to make a leak stand out.
_LATER_GAIN = 10


def future(model: Runnable) -> None:
    """Changing the input after some point leaves the output before it, less the model's delay, as it was."""
    _change_later_input(model, MIN_SNR)
    for redraw in (False, True):
        with_sensitive_copy(_check_sensitive_copy, model, redraw)


def _check_sensitive_copy(model: Runnable, is_double: bool) -> None:
    _change_later_input(model, _MIN_DOUBLE_SNR if is_double else MIN_SNR)
    if name := find_weak_leak(model):
        raise Fault(f"earlier output has a gradient with respect to later {_label(name)}{_beyond(model)}")


def _label(name: str) -> str:
    return "input" if name == "mixture" else name


def _beyond(model: Runnable) -> str:
    frames = look_ahead_of(model)
    return f", beyond the look-ahead of {frames} frame(s)" if frames else ""


def _cuts(model: Runnable, signals: Signals) -> list[tuple[int, int]]:
    """Pairs of places: where the later input starts, and where the output ends that must not depend on it."""
    hop = model.traits.hop
    starts = [(signals.size // hop // 2 + hops) * hop for hops in _CUTS]
    return [(start, start - model.traits.delay) for start in starts]


def _change_later_input(model: Runnable, min_snr: float) -> None:
    signals = make_signals(model)
    others = make_signals(model, seed=1)
    expected = signals.separate(model)
    for name, signal in signals.timed.items():
        what = f"changing later {_label(name)} changed earlier output{_beyond(model)}"
        for start, end in _cuts(model, signals):
            later = _LATER_GAIN * others.timed[name][..., start:].flip(-1)
            changed = torch.cat([signal[..., :start], later], -1)
            estimates = signals.replace(name, changed).separate(model)
            all_earlier = slice(end)
            just_before = slice(max(0, end - _LAST_HOPS * model.traits.hop), end)
            for part in (all_earlier, just_before):
                require_equal(estimates[..., part], expected[..., part], what, min_snr)


@torch.enable_grad()
def find_weak_leak(model: Runnable) -> str | None:
    """Find a leak that is too weak to change the output: a gradient of earlier output with respect to later input.

    Returns:
        The name of the signal that leaks, or `None`.
    """
    signals = make_signals(model).map(Tensor.requires_grad_)
    try:
        estimates = signals.separate(model)
        for start, end in _cuts(model, signals):
            if name := _leaking_signal(estimates[..., :end], signals, start):
                return name
    except RuntimeError:  # Code that cannot be differentiated is left to the test that changes the input.
        pass
    return None


def _leaking_signal(earlier: Tensor, signals: Signals, start: int) -> str | None:
    direction = torch.randn_like(earlier)

    def later_gradient(signal: Tensor, factor: float) -> Tensor:
        (gradient,) = torch.autograd.grad(
            earlier, signal, factor * direction, retain_graph=True, materialize_grads=True
        )
        return gradient[..., start:] / factor

    for name, signal in signals.timed.items():
        gradient = later_gradient(signal, 1.0)
        if gradient.any() and agreement_snr(later_gradient(signal, _FACTOR), gradient) > _MIN_LINEAR_SNR:
            return name
    return None
