"""The terms of the enhancement model's loss: how a config states them, and whether they fit the parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import nn

from enhkit.config import Part, convert
from enhkit.interfaces import Criterion, Decoder, Output, Separator, Target
from enhkit.registry.catalog import hint

LossType = Literal["mask_mse", "magnitude", "spectrum", "spectrum_log", "si_snr"]
SPECTRAL = ("spectrum", "magnitude")
FORMS = ("waveform", *SPECTRAL)

_SHORTHANDS = {
    "mask_mse": ("mask", "mse"),
    "magnitude": ("magnitude", "mse"),
    "spectrum": ("spectrum", "mse"),
    "spectrum_log": ("spectrum", "log_mse"),
    "si_snr": ("waveform", "si_snr"),
}


@dataclass
class LossTerm:
    """One entry of `model.loss` in a config.

    Args:
        output: What is compared: `waveform`, `spectrum`, `magnitude`, or one of the separator's extras. An extra that
            is an estimate is named with one of those forms, as in `coarse.waveform`.
        criterion: How it is compared.
        target: What makes the labels of an extra that is not an estimate, such as `irm`.
        weight: The term's factor in the loss.
        stft_consistency: Decode the estimate and encode it again before comparing spectra or magnitudes.
    """

    output: str = "waveform"
    criterion: Part = field(default_factory=lambda: Part("si_snr"))
    target: Part | None = None
    weight: float = 1.0
    stft_consistency: bool = False

    def __post_init__(self) -> None:
        if not self.weight >= 0:
            raise ValueError(f"weight must be 0 or more, not {self.weight:g}")


def choose_terms(
    separator: Separator,
    loss: Sequence[LossTerm] | None,
    loss_type: LossType | None,
    mask_type: str | None,
    stft_consistency: bool,
) -> Sequence[LossTerm]:
    """The config's list of terms, or what its shorthand stands for, or the separator's own."""
    shorthand = loss_type is not None or mask_type is not None or stft_consistency
    if loss is not None:
        if shorthand or not loss:
            raise ValueError("give either `loss`, a list of terms, or `loss_type`, `mask_type` and `stft_consistency`")
        return loss
    if separator.default_loss and not shorthand:
        return convert(separator.default_loss, list[LossTerm], "model.loss")
    default_type = "mask_mse" if mask_type else "si_snr"
    output, criterion = _SHORTHANDS[loss_type or default_type]
    label = mask_type or "irm"
    target = label if output == "mask" else None
    terms: list[dict[str, Any]] = [
        {"output": output, "criterion": criterion, "target": target, "stft_consistency": stft_consistency}
    ]
    for name, declared in separator.outputs.items():
        if declared.of != "references" and declared.estimate:
            form = "spectrum" if output == "mask" else output
            terms.append({"output": f"{name}.{form}", "criterion": criterion})
        elif declared.of != "references":
            terms.append({"output": name, "criterion": "mse", "target": label})
    if mask_type and not any(term.get("target") for term in terms):
        raise ValueError(f"mask_type has no effect with loss_type {loss_type}; remove it, or use mask_mse")
    return convert(terms, list[LossTerm], "model.loss")


def forgotten_terms(separator: Separator, loss: Sequence[LossTerm]) -> list[LossTerm]:
    """The default terms of the noise and dereverberation outputs that `loss` leaves out, and so would leave untrained.

    An output that the separator's `default_loss` also leaves out needs no term: it is trained through the estimates.
    """
    named = {term.output.partition(".")[0] for term in loss}
    missing = {name for name, declared in separator.outputs.items() if declared.of != "references"} - named
    defaults = choose_terms(separator, None, None, None, False)
    return [term for term in defaults if term.output.partition(".")[0] in missing]


def _locate(output: str, separator: Separator) -> tuple[str | None, str]:
    """Split a term's `output` into the extra that is an estimate, if it names one, and the form or extra to compare."""
    choices: dict[str, tuple[str | None, str]] = {form: (None, form) for form in FORMS}
    for name, declared in separator.outputs.items():
        if declared.estimate:
            choices |= {f"{name}.{form}": (name, form) for form in FORMS}
        else:
            choices[name] = (None, name)
    if output in choices:
        return choices[output]
    if output in separator.outputs:
        raise ValueError(f"{output} is an estimate: name {output}.waveform, {output}.spectrum or {output}.magnitude")
    advice = hint(output, choices)
    raise ValueError(f"the loss names the output {output!r}, which this separator does not give. {advice}")


class Term(nn.Module):
    """A `LossTerm` with its criterion and target built and checked.

    `stage` names the extra whose estimates it judges, and is `None` for the final ones and for other extras.
    """

    def __init__(self, spec: LossTerm, separator: Separator, decoder: Decoder) -> None:
        super().__init__()
        space = separator.space
        self.stage, self.output = _locate(spec.output, separator)
        self.weight = spec.weight
        self.stft_consistency = spec.stft_consistency
        self.name = f"{spec.output}_{spec.criterion.name}"
        self.criterion: Criterion = spec.criterion.build("criterion", rate=space.rate, space=space)
        self.is_extra = self.output not in FORMS
        declared = separator.outputs.get(self.stage or self.output, Output())
        self.of = declared.of
        #: The criterion takes logits and the output has been through a sigmoid, which is undone for it.
        self.undo_sigmoid = self.criterion.logits and declared.bounds == (0.0, 1.0)
        domain = "waveform" if self.output == "waveform" else "frames"
        if self.criterion.domain not in (domain, "any"):
            raise ValueError(f"the criterion {spec.criterion.name} takes {self.criterion.domain}, not {spec.output}")
        if domain == "frames" and space.learned:
            raise ValueError(f"a loss on {spec.output} needs fixed frames, and this encoder is learned: use waveform")
        if spec.stft_consistency and self.output not in SPECTRAL:
            raise ValueError(f"stft_consistency applies to spectrum and magnitude losses, not to {spec.output}")
        if (domain == "waveform" or spec.stft_consistency) and not decoder.differentiable:
            raise ValueError("no gradient passes this decoder: use a loss on frames, without stft_consistency")
        if self.is_extra and spec.target is None:
            raise ValueError(f"a loss on {spec.output} needs a target, such as irm")
        if not self.is_extra and spec.target is not None:
            raise ValueError(f"a loss on {spec.output} takes no target")
        # A separator's own target is stored with the separator, so it is not registered here a second time.
        self.own_target = spec.target.name if spec.target and spec.target.name in separator.targets else None
        self.built_target = spec.target.build("target", space=space) if spec.target and not self.own_target else None
        if spec.target:
            self._check_reach(spec.target.name, self.target(separator), declared, space.complex)

    def target(self, separator: Separator) -> Target:
        target = separator.targets[self.own_target] if self.own_target else self.built_target
        assert isinstance(target, Target)
        return target

    def _check_reach(self, name: str, target: Target, declared: Output, complex_frames: bool) -> None:
        """Raise `ValueError` if the output cannot take all the values of its labels."""
        if target.complex and not complex_frames:
            raise ValueError(f"the label {name} needs an encoder with complex frames")
        if target.complex and declared.complex is False:
            raise ValueError(f"the label {name} is complex and {self.output} is real: set the activation to complex")
        bounds = declared.bounds
        if self.criterion.logits:
            if not self.undo_sigmoid and (bounds or self.output == "mask"):
                raise ValueError(f"this criterion takes logits or a sigmoid's output, and {self.output} is neither")
            bounds = (0.0, 1.0)
        if bounds and target.bounds and (target.bounds[0] < bounds[0] or target.bounds[1] > bounds[1]):
            raise ValueError(
                f"the label {name} runs from {target.bounds[0]:g} to {target.bounds[1]:g}, and {self.output} only "
                f"from {bounds[0]:g} to {bounds[1]:g}: choose another label, or an activation such as tanh"
            )
