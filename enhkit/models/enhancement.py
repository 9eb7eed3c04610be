"""The generic model: an encoder, a separator and a decoder, with a loss."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from enhkit.config import Part
from enhkit.dsp import join_channels
from enhkit.errors import ConfigError
from enhkit.interfaces import Audio, Batch, Decoder, Picture, Separation, Separator, Signal, Step
from enhkit.losses import SiSnr, permute
from enhkit.models.chain import Chain
from enhkit.models.declarations import check_extras, input_advice
from enhkit.models.heads import HeadConfig, Heads
from enhkit.models.level import fit_gains, match_level
from enhkit.models.objective import Assignment, Losses, build_objective
from enhkit.models.references import ADVICE, References
from enhkit.models.terms import LossTerm, LossType, choose_terms, forgotten_terms


class EnhancementModel(Chain):
    """An encoder, a separator and a decoder, with the loss that trains them.

    Build it with `enhkit.build_model`: the arguments are the keys of a config's `model` section. `separate` runs it on
    waveforms, and calling it on a batch gives the loss.

    A batch holds `mixture`, `(B, [C,] N)`, and `references`, `(B, S, [C,] N)`. `noises` and `dereverberated` are
    shaped like the references, and an `aligned` input is `(B, N)`. The mixture's lengths count for all of them.
    A `once` input is `(B, M)`, with lengths of its own.

    Args:
        separator: The separator's name and options.
        encoder: The encoder's name and options.
        decoder: The decoder's name and options; by default `stft` for complex frames, and `conv` for learned ones.
        rate: The sample rate, in Hz.
        num_sources: How many sources to estimate, S. 1 removes noise.
        loss: The terms of the loss. Without it or a shorthand, the separator's default applies, or else `si_snr`.
        loss_type: A shorthand for a loss of one term, in place of `loss`.
        mask_type: The ideal mask that the shorthand trains towards; by default `irm`.
        stft_consistency: Decode and encode the estimate again before a shorthand's loss on spectra.
        assignment: How estimates are matched to references: by the best permutation (`pit`), in the order of the
            data (`fixed`), or by MixIT (`mixit`).
        mixture_consistency: Adjust the estimates so that they add up to the mixture. It needs two sources or more.
        ref_channel: The microphone that estimates are aligned to, counted from 0.
        heads: Other models that are attached to the estimates, by name.
        declip: At inference, restore clipped peaks before the network runs. Not for a causal model.

    Attributes:
        level_is_free: Whether the loss leaves the estimates' gain and sign free, so that `calibrate` must find both.
        sign_is_free: Whether it may leave their sign free, as when the terms that fix the gain see magnitudes alone.

    Examples:
        >>> import enhkit
        >>> model = enhkit.build_model({"num_sources": 2, "separator": {"name": "rnn", "hidden": 16}})
        >>> import torch
        >>> references = torch.randn(4, 2, 1600)
        >>> mixture = references.sum(1)
        >>> step = model(enhkit.Batch({"mixture": mixture, "references": references}))
        >>> step.loss.backward()
        >>> model.separate(mixture).shape
        torch.Size([4, 2, 1600])
    """

    rival_keys = {
        "loss": ("loss_type", "mask_type", "stft_consistency"),
        "loss_type": ("loss", "mask_type"),
        "mask_type": ("loss",),
        "init": ("model",),  # Of a head.
    }

    def __init__(
        self,
        separator: Part,
        encoder: Part = Part("stft"),  # noqa: B008
        decoder: Part | None = None,
        rate: int = 16000,
        num_sources: int = 1,
        loss: Sequence[LossTerm] | None = None,
        loss_type: LossType | None = None,
        mask_type: str | None = None,
        stft_consistency: bool = False,
        assignment: Assignment = "pit",
        mixture_consistency: bool = False,
        ref_channel: int = 0,
        heads: Mapping[str, HeadConfig] | None = None,
        declip: bool = False,
    ) -> None:
        for kind, part in (("separator", separator), ("encoder", encoder), ("decoder", decoder)):
            _refuse_unnamed(kind, part)
        fixed_order = assignment == "fixed"
        super().__init__(separator, encoder, decoder, rate, num_sources, ref_channel, mixture_consistency, fixed_order)
        if declip and self.traits.causal:
            raise ValueError("declip looks two seconds ahead, so a causal model cannot have it")
        self.traits = replace(self.traits, declip=declip)
        specs = list(choose_terms(self.separator, loss, loss_type, mask_type, stft_consistency))
        #: Default terms that the config's list lacks, and that this encoder or assignment cannot take either.
        self._impossible_terms: list[LossTerm] = []
        for spec in forgotten_terms(self.separator, specs):
            needs_fixed_frames = not spec.output.endswith(".waveform")
            if assignment == "mixit" or (self.space.learned and needs_fixed_frames):
                self._impossible_terms.append(spec)
            else:
                specs.append(spec)
        self.objective = build_objective(specs, self.separator, self.decoder, assignment, mixture_consistency)
        self.heads = Heads(heads or {}, self.traits)
        final_terms = [
            term for term in self.objective.terms if term.of == "references" and not term.stage and term.weight
        ]
        scale_invariant = [term.criterion.scale_invariant for term in final_terms]
        self.level_is_free = all(scale_invariant) and not mixture_consistency
        self.sign_is_free = any(scale_invariant) and not mixture_consistency
        if num_sources == 1 and not self.traits.out_channels:
            self.takes = Signal("mixture", rate)
            self.gives = Signal("enhanced", rate)

    @property
    def fields(self) -> dict[str, str]:
        """The data fields that the loss, the inputs and the heads need, each with advice on how to add it."""
        names = {"mixture", "references"} | {term.of for term in self.objective.terms}
        signals = {name: advice for name, advice in ADVICE.items() if name in names}
        inputs = {name: input_advice(name, kind) for name, kind in self.traits.inputs.items()}
        return self.heads.fields | signals | inputs

    def check_trainable(self) -> None:
        """Raise `ConfigError` if the plugin of a criterion or target is not installed."""
        self.objective.check_trainable()
        self.heads.check_trainable()

    def inherit(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Choose the weights that fine-tuning starts from.

        Args:
            weights: The state dict of the trained model.

        Returns:
            All of them, except those of heads that name an `init` of their own.
        """
        return self.heads.inherit(weights)

    def _references(self, batch: Batch) -> References:
        return References(batch, self.encoder, self.ref_channel, self.traits.out_channels)

    def labels(self, batch: Batch) -> dict[str, Tensor]:
        """Compute the ideal masks, and the labels of any other extra that the loss trains.

        Args:
            batch: Training data.

        Returns:
            The labels by the extra's name, each `(B, K, T, F)`, in the order of the data.
        """
        references = self._references(batch)
        return {
            term.output: references.labels(term.target(self.separator), term.of)
            for term in self.objective.terms
            if term.is_extra
        }

    def losses(self, batch: Batch, permutation: Tensor | None = None) -> Losses:
        """Compute each item's loss, without the decoder's and the heads' own.

        Args:
            batch: Training data.
            permutation: The index of the estimate for each reference, `(B, S)`; by default, `assignment` chooses.

        Returns:
            A record of each item's `total`, `(B,)`, its `terms` by name, and the `permutation` that was used.
        """
        losses, _ = self._losses(self._references(batch), permutation, decode=False)
        return losses

    def _losses(self, references: References, permutation: Tensor | None, decode: bool) -> tuple[Losses, Separation]:
        """`decode` asks for `Losses.waveforms` even if no term needs them."""
        self.objective.check_trainable()
        mixture = references.batch["mixture"]
        lengths = references.lengths
        reference_frames = None
        if self.training and type(self.separator).training_forward is not Separator.training_forward:
            with torch.autocast(mixture.device.type, enabled=False):
                reference_frames = references.goal_frames()
        separation = self._analyse(mixture, lengths, None, self.inputs_of(references.batch), reference_frames)
        named = [term.stage or term.output for term in self.objective.terms if term.stage or term.is_extra]
        check_extras(self.separator, separation, named)
        stages = self.objective.stages_to_decode
        decoded: dict[str | None, Tensor] = {
            stage: self._synthesise(separation.extras[stage], mixture, lengths, None) for stage in stages if stage
        }
        if decode or None in stages or self.heads.trained or not self.training:
            decoded[None] = self.decode(separation, mixture, lengths)
        with torch.autocast(mixture.device.type, enabled=False):
            return self.objective(self.separator, separation, decoded, references, permutation), separation

    def forward(self, batch: Batch, permutation: Tensor | None = None) -> Step:
        """Compute the loss of a batch.

        Args:
            batch: Training data.
            permutation: As for `losses`.

        Returns:
            The mean loss, with each term as a statistic. In evaluation mode these always include `si_snr`.
        """
        references = self._references(batch)
        losses, separation = self._losses(references, permutation, decode=False)
        return self._step(references, losses, separation)

    def step_with_estimates(self, batch: Batch) -> tuple[Step, Tensor, Tensor]:
        """Compute the loss, and also return the waveforms, for a task such as adversarial training.

        Args:
            batch: Training data.

        Returns:
            The step, the estimates and their references. Both waveforms are `(B, S, [C,] N)`, in the same order. If
            the loss leaves the level free, the estimates are scaled to their references.
        """
        references = self._references(batch)
        losses, separation = self._losses(references, None, decode=True)
        clean = references.goal_waveforms()
        return self._step(references, losses, separation), self._at_level(losses, clean), clean

    def _at_level(self, losses: Losses, clean: Tensor) -> Tensor:
        """The decoded estimates, scaled to their references if the loss leaves their level free."""
        assert losses.waveforms is not None
        return match_level(losses.waveforms, clean) if self.level_is_free else losses.waveforms

    def _step(self, references: References, losses: Losses, separation: Separation) -> Step:
        """Add the decoder's and the heads' losses to the objective's, and gather the statistics."""
        loss = losses.total.mean()
        stats = {name: value.detach().mean() for name, value in losses.terms.items()}
        clean = references.goal_waveforms()
        if losses.permutation is not None and type(self.decoder).loss is not Decoder.loss:
            estimates = permute(separation.estimates, losses.permutation)
            decoder_loss = self.decoder.loss(estimates, clean, references.lengths)
            if decoder_loss is not None:
                loss = loss + decoder_loss
                stats["decoder_loss"] = decoder_loss.detach()
        if self.heads.trained:
            head_loss, head_stats = self.heads(references.batch, self._at_level(losses, clean), clean)
            loss = loss + head_loss
            stats |= head_stats
        if "waveform_si_snr" in stats:
            stats["si_snr"] = -stats.pop("waveform_si_snr")
        elif losses.waveforms is not None and not self.training:
            stats["si_snr"] = _mean_si_snr(losses.waveforms.detach(), clean, references.lengths)
        return Step(loss, len(references.batch), stats)

    def predict(self, batch: Batch) -> Batch:
        """Separate a batch, and run the heads on the result.

        Args:
            batch: The `mixture`, and any further inputs.

        Returns:
            `estimates`, `(B, S, [C,] N)`; with one source also `enhanced`, `(B, [C,] N)`; and each head's result
            under its name.
        """
        lengths = batch.lengths("mixture")
        estimates = self._estimates(batch)
        result = Batch({"estimates": estimates}, {"estimates": lengths}, batch.ids)
        if self.num_sources == 1:
            result = result.with_field("enhanced", estimates[:, 0], lengths)
        for name, value, sizes in self.heads.predict(batch, estimates):
            result = result.with_field(name, value, sizes)
        return result

    def _estimates(self, batch: Batch) -> Tensor:
        return self.separate(batch["mixture"], batch.lengths("mixture"), None, **self.inputs_of(batch))

    @torch.no_grad()
    def prepare(self, batches: Iterable[Batch]) -> None:
        """Fit the statistics of the targets and of new heads, before training from scratch.

        Args:
            batches: The training data, which is endless.
        """
        if self._impossible_terms:
            untrained = self._impossible_terms[0].output
            raise ConfigError(
                f"model.loss leaves the separator's {untrained} untrained, and with this encoder and assignment "
                "no term can train it: configure the separator without it"
            )
        all_references = map(self._references, batches)
        for term in self.objective.terms:
            if term.is_extra:
                scenes = (scene for references in all_references for scene in references.scenes(term.of))
                term.target(self.separator).fit(scenes)
        self.heads.prepare((references.batch, references.goal_waveforms()) for references in all_references)

    def set_step(self, step: int) -> None:
        """Tell the heads how far training has come.

        Args:
            step: The number of optimiser steps that have finished.
        """
        for head in self.heads.named.values():
            head.model.set_step(step)

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Batch]) -> None:
        """Store the gain that best fits each estimate to the mixture, if the loss leaves it free.

        Args:
            batches: A few batches of mixtures. They need no references.
        """
        self.objective.check_trainable()
        self.gain.fill_(1)
        if not (self.level_is_free or self.sign_is_free):
            return
        pairs = (
            (self._estimates(batch), self._like_estimates(batch["mixture"], batch.lengths("mixture")))
            for batch in batches
        )
        gains = fit_gains(pairs, self.num_sources)
        self.gain[:, 0] = gains if self.level_is_free else gains.sign()

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        """Choose what TensorBoard shows.

        Args:
            batch: A validation batch.

        Returns:
            The mixture, inputs, references and estimates of its first item, by name.
        """
        first = _first_item(batch, self.traits.named("once"))
        shown = {"mixture": self._reference_channel(first["mixture"])[0]}
        shown |= {name: first[name][0] for name in self.traits.inputs if name in first}
        groups = {"reference": self._references(first).goal_waveforms()} if "references" in first else {}
        groups["estimate"] = self._estimates(first)
        for kind, signals in groups.items():
            for index, signal in enumerate(signals[0], 1):
                if signal.ndim == 1:
                    shown[f"{kind}_{index}"] = signal
                else:
                    shown |= {f"{kind}_{index}_channel_{number}": row for number, row in enumerate(signal, 1)}
        return {name: Audio(signal, self.rate) for name, signal in shown.items()}


def _refuse_unnamed(kind: str, part: Any) -> None:
    """A model folder names its parts, so a model cannot be made of modules that are already built."""
    if part is not None and not isinstance(part, Part):
        raise ConfigError(
            f"the {kind} must be given by name, so that the model can be stored; not as a {type(part).__name__}. "
            f'Name its class with enhkit.register("{kind}", "mine", MyClass), and pass the name and arguments: '
            f'enhkit.build_model({{"{kind}": {{"name": "mine", ...}}}})'
        )


def _mean_si_snr(estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
    if estimates.ndim == 4:
        references, _ = join_channels(references, lengths)
        estimates, lengths = join_channels(estimates, lengths)
    return -SiSnr()(estimates, references, lengths).mean()


def _first_item(batch: Batch, own_lengths: Sequence[str]) -> Batch:
    """The first item without its padding. Fields have the mixture's lengths, unless they are among `own_lengths`."""
    fields = {}
    for name in batch:
        lengths = batch.lengths(name if name in own_lengths else "mixture")
        first = batch[name][:1]
        fields[name] = first if lengths is None else first[..., : int(lengths[0])]
    return Batch(fields)
