"""The enhancement model's loss: pair outputs with labels, choose one assignment, add the terms up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from enhkit.dsp import magnitude
from enhkit.errors import ConfigError
from enhkit.interfaces import Separation, Separator
from enhkit.losses.assignment import best_permutation, groupings, permute
from enhkit.models.terms import Term
from enhkit.models.truth import ADVICE, Truth

Assignment = Literal["pit", "fixed", "mixit"]


@dataclass
class Losses:
    """`total` and each of `terms` is `(B,)`. `permutation[b, r]` is the estimate that answers reference `r`.

    `waveforms` are the estimates in the order of the references (under MixIT, summed into them), when decoded.
    """

    total: Tensor
    terms: dict[str, Tensor]
    permutation: Tensor | None
    waveforms: Tensor | None


@dataclass
class _Pair:
    term: Term
    estimates: Tensor
    labels: Tensor
    lengths: Tensor | None

    def loss(self, estimates: Tensor) -> Tensor:
        return self.term.criterion(estimates, self.labels, self.lengths).mean(1)


class Objective(nn.Module):
    def __init__(self, terms: Sequence[Term], assignment: Assignment, mixture_consistency: bool) -> None:
        super().__init__()
        self.terms = list(terms)
        self.modules_of_terms = nn.ModuleList(terms)
        self.assignment, self.mixture_consistency = assignment, mixture_consistency
        if assignment == "mixit" and any(term.output != "waveform" for term in terms):
            raise ValueError("MixIT adds estimates up, so every loss term must be on the waveform")

    def _reencodes(self, term: Term) -> bool:
        return term.stft_consistency or (self.mixture_consistency and term.output in ("spectrum", "magnitude"))

    @property
    def needs_waveforms(self) -> bool:
        return any(term.output == "waveform" or self._reencodes(term) for term in self.terms)

    def forward(
        self,
        separator: Separator,
        separation: Separation,
        waveforms: Tensor | None,
        truth: Truth,
        permutation: Tensor | None = None,
    ) -> Losses:
        pairs = self._pairs(separator, separation, waveforms, truth)
        if self.assignment == "mixit":
            assert waveforms is not None
            waveforms = self._grouping(pairs, waveforms) @ waveforms
            return self._total(pairs, [waveforms] * len(pairs), None, waveforms)
        count = separation.estimates.shape[1]
        if permutation is None:
            permutation = self._permutation([p for p in pairs if p.term.of == "references"], separation.estimates)
        noises = [pair for pair in pairs if pair.term.of == "noises"]
        noise_order = self._permutation(noises, noises[0].estimates) if noises else permutation
        matched = [
            pair.estimates
            if pair.estimates.shape[1] == 1
            else permute(pair.estimates, noise_order if pair.term.of == "noises" else permutation)
            for pair in pairs
        ]
        if waveforms is not None and count > 1:
            waveforms = permute(waveforms, permutation)
        return self._total(pairs, matched, permutation, waveforms)

    def _pairs(
        self, separator: Separator, separation: Separation, waveforms: Tensor | None, truth: Truth
    ) -> list[_Pair]:
        consistent = truth.encoder(waveforms, truth.lengths) if any(map(self._reencodes, self.terms)) else None
        pairs = []
        for term in self.terms:
            if term.output == "waveform":
                assert waveforms is not None
                pair = _Pair(term, waveforms, truth.waveforms("references"), truth.lengths)
            elif term.is_extra:
                extra = separation.extras[term.output]
                extra = extra.float() if extra.dtype in (torch.float16, torch.bfloat16) else extra
                extra = extra.logit(1e-7) if term.undo_sigmoid else extra
                labels = truth.labels(term.target(separator), term.of, per_channel=extra.ndim == 5)
                pair = _Pair(term, extra, labels, truth.frame_lengths)
            else:
                frames = consistent if consistent is not None and self._reencodes(term) else separation.estimates
                pair = _Pair(term, frames, truth.frames("references"), truth.frame_lengths)
                if term.output == "magnitude":
                    pair.estimates, pair.labels = magnitude(pair.estimates), magnitude(pair.labels)
            ours, theirs = pair.estimates.shape[1], pair.labels.shape[1]
            if ours != theirs and self.assignment != "mixit":
                remedy = "set model.num_sources, or " if term.of == "references" else ""
                raise ConfigError(
                    f"the model gives {ours} of {term.output} and the data has {theirs} {term.of}: "
                    f"{remedy}{ADVICE[term.of]}"
                )
            pairs.append(pair)
        return pairs

    @torch.no_grad()
    def _permutation(self, pairs: Sequence[_Pair], estimates: Tensor) -> Tensor:
        size, count = estimates.shape[:2]
        if self.assignment == "fixed" or count == 1 or not pairs:
            return torch.arange(count, device=estimates.device).expand(size, count)
        costs = [p.term.weight * p.term.criterion.pairwise(p.estimates, p.labels, p.lengths) for p in pairs]
        return best_permutation(torch.stack(costs).sum(0))

    @torch.no_grad()
    def _grouping(self, pairs: Sequence[_Pair], waveforms: Tensor) -> Tensor:
        if pairs[0].labels.shape[1] < 2:
            raise ConfigError("MixIT needs at least two references for each item: the mixtures that were added up")
        ways = groupings(waveforms.shape[1], pairs[0].labels.shape[1]).to(waveforms)
        costs = [torch.stack([p.term.weight * p.loss(way @ waveforms) for p in pairs]).sum(0) for way in ways]
        return ways[torch.stack(costs, 1).argmin(1)]

    def _total(
        self, pairs: Sequence[_Pair], matched: Sequence[Tensor], permutation: Tensor | None, waveforms: Tensor | None
    ) -> Losses:
        values = [pair.loss(estimates) for pair, estimates in zip(pairs, matched, strict=True)]
        total = torch.stack([pair.term.weight * value for pair, value in zip(pairs, values, strict=True)]).sum(0)
        names = [pair.term.name for pair in pairs]
        names = [name if names.count(name) == 1 else f"{name}_{index}" for index, name in enumerate(names)]
        return Losses(total, dict(zip(names, values, strict=True)), permutation, waveforms)
