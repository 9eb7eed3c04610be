"""The enhancement model's loss: pair outputs with labels, choose one assignment, add the terms up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn

from enhkit.dsp import join_channels, magnitude
from enhkit.errors import ConfigError
from enhkit.interfaces import Decoder, Separation, Separator
from enhkit.losses.assignment import best_grouping, best_permutation, permute
from enhkit.models.references import ADVICE, References
from enhkit.models.terms import SPECTRAL, LossTerm, Term
from enhkit.registry.catalog import get_registry

#: A sigmoid's output is kept this far from 0 and 1 when it is turned back into logits.
_LOGIT_MARGIN = 1e-7

Assignment = Literal["pit", "fixed", "mixit"]
#: Decoded estimates, `(B, S, [C,] N)`: the final ones under `None`, and those of an extra under its name.
Decoded = Mapping[str | None, Tensor]


@dataclass
class Losses:
    """The losses of each item of a batch.

    Args:
        total: The weighted sum, `(B,)`.
        terms: Each term before its weight, `(B,)`, by name.
        permutation: The index of the estimate for each reference, `(B, S)`; `None` under MixIT.
        waveforms: The estimates in the order of the references, or under MixIT summed into them; `None` if they
            were not decoded.
    """

    total: Tensor
    terms: dict[str, Tensor]
    permutation: Tensor | None
    waveforms: Tensor | None


@dataclass
class _Pair:
    """What one term compares: estimates, in the separator's order, and their references or labels."""

    term: Term
    estimates: Tensor
    labels: Tensor
    lengths: Tensor | None
    extras: dict[str, Tensor] = field(default_factory=dict)

    def pairwise(self) -> Tensor:
        return self.term.criterion.pairwise(self.estimates, self.labels, self.lengths)

    def loss(self, estimates: Tensor) -> Tensor:
        return self.term.criterion(estimates, self.labels, self.lengths, **self.extras).mean(1)


class Objective(nn.Module):
    """The weighted sum of `terms`, under the assignment of estimates to references that makes it least."""

    def __init__(self, terms: Sequence[Term], assignment: Assignment, mixture_consistency: bool) -> None:
        super().__init__()
        self.terms = list(terms)
        self.modules_of_terms = nn.ModuleList(terms)
        self.assignment = assignment
        self.mixture_consistency = mixture_consistency
        if assignment == "mixit" and any(term.output != "waveform" or term.of != "references" for term in terms):
            raise ValueError("MixIT adds estimates up, so every loss term must be on the waveform")

    def check_trainable(self) -> None:
        """Raise `ConfigError` if the loss cannot be computed."""

    def _reencodes(self, term: Term) -> bool:
        """Whether the term needs the frames of the decoded waveform, rather than the separator's own."""
        adjusted = self.mixture_consistency and term.stage is None
        return term.stft_consistency or (adjusted and term.output in SPECTRAL)

    @property
    def stages_to_decode(self) -> list[str | None]:
        """The keys of `Decoded` that the terms need."""
        stages = [term.stage for term in self.terms if term.output == "waveform" or self._reencodes(term)]
        return list(dict.fromkeys(stages))

    def forward(
        self,
        separator: Separator,
        separation: Separation,
        decoded: Decoded,
        references: References,
        permutation: Tensor | None = None,
    ) -> Losses:
        pairs = self._pairs(separator, separation, decoded, references)
        waveforms = decoded.get(None)
        if self.assignment == "mixit":
            permutation = None
            grouping = self._grouping(pairs)
            matched = [grouping @ pair.estimates for pair in pairs]
            if waveforms is not None:
                waveforms = torch.einsum("bms,bs...->bm...", grouping, waveforms)
        else:
            if permutation is None:
                source_pairs = [pair for pair in pairs if pair.term.of == "references"]
                permutation = self._permutation(source_pairs, separation.estimates)
            matched = self._permuted(pairs, permutation)
            if waveforms is not None and waveforms.shape[1] > 1:
                waveforms = permute(waveforms, permutation)
        values = [pair.loss(estimates) for pair, estimates in zip(pairs, matched, strict=True)]
        weighted = [pair.term.weight * value for pair, value in zip(pairs, values, strict=True)]
        total = torch.stack([*weighted, *separation.losses.values()]).sum(0)
        names = [pair.term.name for pair in pairs]
        names = [name if names.count(name) == 1 else f"{name}_{index}" for index, name in enumerate(names)]
        terms = dict(zip(names, values, strict=True)) | separation.losses
        return Losses(total, terms, permutation, waveforms)

    def _pairs(
        self, separator: Separator, separation: Separation, decoded: Decoded, references: References
    ) -> list[_Pair]:
        reencoded = dict.fromkeys(term.stage for term in self.terms if self._reencodes(term))
        consistent = {stage: references.encoder(decoded[stage], references.lengths) for stage in reencoded}
        pairs = []
        for term in self.terms:
            if term.output == "waveform":
                pair = _waveform_pair(term, decoded[term.stage], references)
            elif term.is_extra:
                pair = _label_pair(term, separator, separation.extras[term.output], references)
            elif self._reencodes(term):
                pair = _spectral_pair(term, consistent[term.stage], references)
            else:
                frames = separation.extras[term.stage] if term.stage else separation.estimates
                pair = _spectral_pair(term, frames, references)
            num_estimates = pair.estimates.shape[1]
            num_labels = pair.labels.shape[1]
            if num_estimates != num_labels and self.assignment != "mixit":
                remedy = "set model.num_sources, or " if term.of == "references" else ""
                raise ConfigError(
                    f"the model gives {num_estimates} of {term.stage or term.output} "
                    f"and the data has {num_labels} {term.of}: {remedy}{ADVICE[term.of]}"
                )
            wanted = [name for name in term.criterion.extras if name in separation.extras]
            pair.extras = {name: _full_precision(separation.extras[name]) for name in wanted}
            pairs.append(pair)
        return pairs

    @torch.no_grad()
    def _permutation(self, pairs: Sequence[_Pair], estimates: Tensor) -> Tensor:
        size, count = estimates.shape[:2]
        if self.assignment == "fixed" or count == 1 or not pairs:
            return torch.arange(count, device=estimates.device).expand(size, count)
        costs = [pair.term.weight * pair.pairwise() for pair in pairs]
        return best_permutation(torch.stack(costs).sum(0))

    def _permuted(self, pairs: Sequence[_Pair], permutation: Tensor) -> list[Tensor]:
        """Each pair's estimates in the order of its labels. Noise types have a permutation of their own."""
        noises = [pair for pair in pairs if pair.term.of == "noises"]
        noise_order = self._permutation(noises, noises[0].estimates) if noises else permutation
        permuted = []
        for pair in pairs:
            order = noise_order if pair.term.of == "noises" else permutation
            is_single = pair.estimates.shape[1] == 1
            permuted.append(pair.estimates if is_single else permute(pair.estimates, order))
        return permuted

    def _grouping(self, pairs: Sequence[_Pair]) -> Tensor:
        num_mixtures = pairs[0].labels.shape[1]
        if num_mixtures < 2:
            raise ConfigError("MixIT needs at least two references for each item: the mixtures that were added up")

        def cost(grouping: Tensor) -> Tensor:
            return torch.stack([pair.term.weight * pair.loss(grouping @ pair.estimates) for pair in pairs]).sum(0)

        return best_grouping(cost, pairs[0].estimates, num_mixtures)


def _full_precision(extra: Tensor) -> Tensor:
    return extra.float() if extra.dtype in (torch.float16, torch.bfloat16) else extra


def _waveform_pair(term: Term, waveforms: Tensor, references: References) -> _Pair:
    labels = references.goal_waveforms(term.of)
    if waveforms.ndim == 3:
        return _Pair(term, waveforms, labels, references.lengths)
    # As one long signal, channels share the gain that a scale-invariant criterion allows, and so keep their balance.
    waveforms, lengths = join_channels(waveforms, references.lengths)
    labels, _ = join_channels(labels, references.lengths)
    return _Pair(term, waveforms, labels, lengths)


def _spectral_pair(term: Term, frames: Tensor, references: References) -> _Pair:
    labels = references.goal_frames(term.of)
    if term.output == "magnitude":
        frames = magnitude(frames)
        labels = magnitude(labels)
    return _Pair(term, frames, labels, references.frame_lengths)


def _label_pair(term: Term, separator: Separator, extra: Tensor, references: References) -> _Pair:
    extra = _full_precision(extra)
    if term.undo_sigmoid:
        extra = extra.logit(_LOGIT_MARGIN)
    labels = references.labels(term.target(separator), term.of, per_channel=extra.ndim == 5)
    return _Pair(term, extra, labels, references.frame_lengths)


class AbsentObjective(Objective):
    """Stands in for a loss whose plugin is not installed, so that a stored model still loads and runs.

    It keeps that loss's stored tensors untouched, so the model can be saved again.
    """

    def __init__(self, cause: str, assignment: Assignment) -> None:
        super().__init__([], assignment, mixture_consistency=False)
        self._cause = cause
        self._stored: dict[str, Tensor] = {}

    def check_trainable(self) -> None:
        raise ConfigError(self._cause)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *_: Any, **__: Any) -> None:
        own = [key for key in state_dict if key.startswith(prefix)]
        self._stored = {key.removeprefix(prefix): state_dict.pop(key) for key in own}

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + key: value for key, value in self._stored.items()})


def build_objective(
    specs: Sequence[LossTerm], separator: Separator, decoder: Decoder, assignment: Assignment, mixture_consistency: bool
) -> Objective:
    """The objective of these terms, or an `AbsentObjective` if one names a part that cannot be imported."""
    for spec in specs:
        parts = {"criterion": spec.criterion}
        if spec.target and spec.target.name not in separator.targets:
            parts["target"] = spec.target
        for kind, part in parts.items():
            try:
                get_registry().load(kind, part.name)
            except ConfigError as error:
                return AbsentObjective(f"{part.path}: {error}", assignment)
    return Objective([Term(spec, separator, decoder) for spec in specs], assignment, mixture_consistency)
