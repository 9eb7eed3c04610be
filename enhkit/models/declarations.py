"""Checks that a separator does what it declares: when the model is built, and for each signal in or out."""

import inspect
from collections.abc import Mapping

import torch
from torch import Tensor

from enhkit.errors import ConfigError, InputError
from enhkit.interfaces import Input, MaskSeparator, Separation, Separator
from enhkit.traits import InputKind, Traits, check_input_name

_USUAL_ARGUMENTS = ("frames", "lengths", "state")
_MEANINGS = {"aligned": "with the mixture's timing and length", "once": "of any length"}


def input_advice(name: str, kind: str) -> str:
    """What a user whose data lacks this input should do."""
    return f"the separator takes {name}, a recording {_MEANINGS[kind]}: add a {name}/ folder, or {name}.scp"


def declared_inputs(separator: Separator) -> dict[str, InputKind]:
    """The kind of each of the separator's inputs. An attribute `inputs` that is a layer or a size declares nothing."""
    inputs = getattr(separator, "inputs", {})
    if isinstance(inputs, Mapping) and all(isinstance(declared, Input) for declared in inputs.values()):
        return {name: declared.kind for name, declared in inputs.items()}
    values = list(inputs.values()) if isinstance(inputs, Mapping) else inputs
    if isinstance(values, list | tuple) and any(isinstance(value, Input | str) for value in values):
        example = '{"far_end": enhkit.Input("aligned")}'
        raise ValueError(f"{type(separator).__name__}.inputs must look like {example}, not {inputs!r}")
    return {}


def check_declarations(separator: Separator) -> None:
    """Raise `ValueError` for a declaration that cannot be honoured."""
    owner = type(separator).__name__
    if any(output.complex for output in separator.outputs.values()) and not separator.space.complex:
        raise ValueError("complex masks need an encoder with complex frames, such as stft")
    if type(separator.look_ahead) is not int or separator.look_ahead < 0:
        raise ValueError(f"{owner}.look_ahead is a whole number of frames, 0 or more, not {separator.look_ahead!r}")
    for name in ("takes_channels", "gives_channels"):
        value = getattr(separator, name)
        if value is not None and (type(value) is not int or value < 1):
            raise ValueError(f"{owner}.{name} is None or a number of channels, not {value!r}")
    if separator.takes_channels and not separator.multichannel:
        raise ValueError(f"{owner} states takes_channels, so it must also set multichannel = True")
    if separator.takes_channels and separator.ref_channel >= separator.takes_channels:
        raise ValueError(f"ref_channel is {separator.ref_channel}, counted from 0, and {owner} takes fewer channels")
    _check_signatures(separator)


def _check_signatures(separator: Separator) -> None:
    """The methods must take the declared inputs, and need no others."""
    owner = type(separator).__name__
    inputs = declared_inputs(separator)
    # A subclass of MaskSeparator that writes its own `forward` decides for itself what `masks` gets.
    method = "masks" if type(separator).forward is MaskSeparator.forward else "forward"
    signature = inspect.signature(getattr(separator, method))
    for name in inputs:
        check_input_name(name)
        try:
            signature.bind_partial(**{name: None})
        except TypeError:
            raise ValueError(f"{owner} declares the input {name}, so its {method} must take that argument") from None
    for name, parameter in list(signature.parameters.items())[len(_USUAL_ARGUMENTS) :]:
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if parameter.default is not parameter.empty or is_variadic or name in inputs:
            continue
        if name in _USUAL_ARGUMENTS:
            raise ValueError(f"{owner}.{method} must take {', '.join(_USUAL_ARGUMENTS)} first, and then its inputs")
        example = f'"{name}": enhkit.Input("aligned")'
        raise ValueError(f'{owner}.{method} needs {name}, so declare it in inputs, as {{{example}}} or as "once"')
    if "once" in inputs.values() and (embed := getattr(type(separator), "embed", None)):
        try:
            inspect.signature(embed).bind(separator, "name", "frames", "lengths")
        except TypeError:
            raise ValueError(f"{owner}.embed must take (self, name, frames, lengths)") from None


def input_channels(separator: Separator) -> int | None:
    """The only number of channels that the separator takes. Masks give as many channels as they are applied to."""
    if separator.takes_channels is None and separator.multichannel and isinstance(separator, MaskSeparator):
        return separator.gives_channels
    return separator.takes_channels


def check_signals(traits: Traits, mixture: Tensor, inputs: Mapping[str, Tensor]) -> None:
    """Refuse a mixture, `(B, [C,] N)`, or an aligned input that the model cannot take."""
    traits.check_inputs(inputs)
    if torch.compiler.is_exporting():
        return
    found = mixture.shape[1:-1].numel()
    if traits.channels not in (None, found):
        raise InputError(f"this model takes {traits.channels} channels, and the mixture has {found}")
    for name, value in inputs.items():
        if not isinstance(value, Tensor):
            raise InputError(f"the input {name} must be a tensor, not a {type(value).__name__}")
    expected = (len(mixture), mixture.shape[-1])
    for name in traits.named("aligned"):
        if inputs[name].shape != expected:
            raise InputError(
                f"the input {name} must be one channel as long as the mixture, (batch, samples) = {expected}, "
                f"and has the shape {tuple(inputs[name].shape)}"
            )


def check_separation(separator: Separator, separation: object, frames: Tensor) -> None:
    """Refuse what the separator gave for `frames`, `(B, [C,] T, F)`, unless it has the declared shapes."""
    owner = type(separator).__name__
    if not isinstance(separation, Separation):
        raise ConfigError(f"{owner} must return an enhkit.Separation, not a {type(separation).__name__}")
    if torch.compiler.is_exporting():
        return
    channels = (separator.gives_channels,) if separator.gives_channels else ()
    axes = f"(batch, sources, {'channels, ' if channels else ''}frames, features)"
    estimates = {"estimates": (separation.estimates, separator.num_sources)}
    for name, declared in separator.outputs.items():
        if declared.estimate and (extra := separation.extras.get(name)) is not None:
            has_own_count = declared.of != "references" and extra.ndim >= 2  # Of noise types, for example.
            count = extra.shape[1] if has_own_count else separator.num_sources
            estimates[name] = (extra, count)
    for name, (value, count) in estimates.items():
        expected = (len(frames), count, *channels, *frames.shape[-2:])
        if value.shape != expected:
            raise ConfigError(f"{owner} gave {name} of the shape {tuple(value.shape)}, not {axes}, here {expected}")
    for name, loss in separation.losses.items():
        if loss.shape != (len(frames),):
            raise ConfigError(f"{owner} gave the loss {name} the shape {tuple(loss.shape)}, not (batch,)")


def check_extras(separator: Separator, separation: Separation, names: list[str]) -> None:
    """Refuse a separation that lacks one of the extras that the loss names."""
    for name in names:
        if name not in separation.extras:
            raise ConfigError(f"{type(separator).__name__} declares the output {name}, and its extras lack it")
