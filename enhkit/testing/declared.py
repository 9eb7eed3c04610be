"""The checks that a declaration switches on: inputs, look-ahead, output channels and sampling."""

from itertools import combinations

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.export.causes import describe
from enhkit.interfaces import Runnable
from enhkit.testing.findings import Fault, Skip, require_equal
from enhkit.testing.sensitivity import with_sensitive_copy
from enhkit.testing.signals import LOUDER, make_signals, make_waveform, uneven_part, window_of
from enhkit.testing.whole import separator_of

#: An estimate is an early copy of the mixture if it has this correlation with it at the look-ahead,
#: and at most this share of that at each nearer frame.
_MIN_CORRELATION = 0.5
_MAX_OTHER_SHARE = 0.1
_NOISE_LEVEL = 0.05


def inputs(model: Runnable) -> None:
    """Each input changes the estimates, and an embedding depends on its own recording alone."""
    for name in model.traits.named("once"):
        _check_embedding(model, name)
    ignored = _ignored_inputs(model)
    if ignored:  # Perhaps only under these weights.
        with_sensitive_copy(lambda copy, _: ignored.intersection_update(_ignored_inputs(copy)), model, redraw=True)
    if ignored:
        raise Fault(f"changing {' or '.join(sorted(ignored))} does not change the estimates")


def _ignored_inputs(model: Runnable) -> set[str]:
    signals = make_signals(model)
    others = make_signals(model, seed=1).keywords
    expected = signals.separate(model)
    return {
        name
        for name in model.traits.inputs
        if torch.equal(signals.replace(name, others[name]).separate(model), expected)
    }


def _check_embedding(model: Runnable, name: str) -> None:
    rate = model.traits.rate
    size = uneven_part(rate)
    waveforms = make_waveform(model, 2, rate)
    waveforms[0] *= LOUDER
    alone = model.embed(name, waveforms[1:, :size])
    padded = F.pad(waveforms[1:, :size], (0, rate - size))
    lengths = torch.tensor([size], device=waveforms.device)
    require_equal(model.embed(name, padded, lengths), alone, f"{name} has one embedding alone and another when padded")
    batched = model.embed(name, waveforms[:, :size])[1:]
    require_equal(batched, alone, f"{name} has one embedding alone and another in a batch")

    signals = make_signals(model)
    cases = {"a silent": torch.zeros_like(waveforms[:1]), "a very short": waveforms[:1, : window_of(model)]}
    for case, waveform in cases.items():
        try:
            estimates = signals.replace(name, model.embed(name, waveform)).separate(model)
        except Exception as error:
            raise Fault(f"{case} {name} raised {describe(error)}") from error
        if not estimates.isfinite().all():
            raise Fault(f"{case} {name} gave NaN or infinite estimates")


def look_ahead_of(model: Runnable) -> int:
    """The frames that the model's separator declares that it looks ahead."""
    separator = separator_of(model)
    return 0 if separator is None else separator.look_ahead


def look_ahead(model: Runnable) -> None:
    """The estimates are not early by the declared look-ahead, as they are if masks meet undelayed frames."""
    verdicts = [_is_early(model)]
    if verdicts[0]:  # A filter over several frames may favour the last one by chance, but hardly twice.
        with_sensitive_copy(lambda copy, _: verdicts.append(_is_early(copy)), model, redraw=True)
    if all(verdicts):
        raise Fault(f"the estimates come {look_ahead_of(model)} frame(s) before the mixture")


def _is_early(model: Runnable) -> bool:
    """Whether white noise comes out early by just the look-ahead."""
    traits = model.traits
    signals = make_signals(model).map(lambda signal: _NOISE_LEVEL * torch.randn_like(signal))
    mixture = signals.mixture[0, traits.ref_channel] if traits.multichannel else signals.mixture[0]
    estimates = signals.separate(model).reshape(-1, signals.size)

    def correlation(frames: int) -> Tensor:
        lag = frames * traits.hop
        return F.cosine_similarity(estimates[:, : signals.size - lag], mixture[None, lag:]).abs().max()

    *nearer, early = map(correlation, range(look_ahead_of(model) + 1))
    return bool(early > _MIN_CORRELATION and max(nearer) < _MAX_OTHER_SHARE * early)


def channels(model: Runnable) -> None:
    """No two output channels are the same."""
    by_channel = make_signals(model).separate(model).unbind(2)
    for (first, one), (second, other) in combinations(enumerate(by_channel), 2):
        if torch.equal(one, other):
            raise Fault(f"the estimates' channels {first} and {second} are the same")


def seed(model: Runnable) -> None:
    """Another seed gives another result."""
    separator = separator_of(model)
    sampler = model if separator is None else separator
    own_seed = getattr(sampler, "seed", None)
    if not isinstance(own_seed, int):
        if separator is None:
            raise Skip("the model has no attribute `seed` to change")
        raise Fault("it is stochastic, and has no whole number `seed`")
    signals = make_signals(model)
    first = signals.separate(model)
    vars(sampler)["seed"] = own_seed + 1
    if torch.equal(signals.separate(model), first):
        raise Fault("another seed gave the same result")
