"""The generic model: an encoder, a separator and a decoder, with a loss."""

from collections.abc import Iterable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.config import Part
from enhkit.errors import ConfigError
from enhkit.interfaces import Audio, Batch, Decoder, Encoder, Model, Picture, Separation, Separator, Signal, Step
from enhkit.layers import State, with_history, zero_padding
from enhkit.losses import SiSnr, permute
from enhkit.models.heads import HeadConfig, Heads
from enhkit.models.objective import Assignment, Losses, Objective
from enhkit.models.terms import LossTerm, LossType, Term, choose_terms
from enhkit.models.truth import ADVICE, Truth, pick_channel


class EnhancementModel(Model):
    """Build it with `enhkit.build_model`; the arguments are the keys of a config's `model` section.

    A batch holds `mixture`, `(B, [C,] N)`, and `references`, `(B, S, [C,] N)`; `noises` and `dereverberated`
    are shaped like the references. The mixture's lengths count for all of them.
    """

    gain: Tensor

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
    ) -> None:
        super().__init__(rate)
        if num_sources < 1 or ref_channel < 0:
            raise ValueError("num_sources must be at least 1, and ref_channel at least 0")
        if mixture_consistency and num_sources == 1:
            raise ValueError("with one source, mixture_consistency would return the mixture itself")
        self.num_sources, self.ref_channel, self.mixture_consistency = num_sources, ref_channel, mixture_consistency
        self.encoder: Encoder = encoder.build("encoder", rate=rate)
        self.space = space = self.encoder.space
        self.separator: Separator = separator.build(
            "separator", space=space, num_sources=num_sources, ref_channel=ref_channel
        )
        if any(output.complex for output in self.separator.outputs.values()) and not space.complex:
            raise ValueError("complex masks need an encoder with complex frames, such as stft")
        if decoder is None and not space.complex and not space.learned:
            raise ValueError(f"the encoder {encoder.name} has no inverse: name a decoder")
        decoder = decoder or Part("stft" if space.complex else "conv", "model.decoder")
        self.decoder: Decoder = decoder.build("decoder", encoder=self.encoder)
        specs = choose_terms(self.separator, loss, loss_type, mask_type, stft_consistency)
        terms = [Term(spec, self.separator, self.decoder) for spec in specs]
        self.objective = Objective(terms, assignment, mixture_consistency)
        self.heads = Heads(heads or {}, rate, num_sources)
        #: Whether training leaves the estimates' gain and sign free, so that `calibrate` has to find them.
        free = [term.criterion.scale_invariant for term in terms if term.of == "references" and term.weight]
        self.level_is_free = all(free) and not mixture_consistency
        self.sign_is_free = any(free) and not mixture_consistency  # The other terms may see magnitudes alone.
        self.register_buffer("gain", torch.ones(num_sources, 1))
        if num_sources == 1:
            self.takes, self.gives = Signal("mixture", rate), Signal("enhanced", rate)

    @property
    def causal(self) -> bool:
        """Whether the model streams."""
        return self.encoder.causal and self.separator.causal and self.decoder.causal

    @property
    def multichannel(self) -> bool:
        return self.separator.multichannel

    @property
    def fields(self) -> dict[str, str]:
        names = {"mixture", "references"} | {term.of for term in self.objective.terms}
        return {name: advice for name, advice in ADVICE.items() if name in names} | self.heads.fields

    def separate(self, mixture: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """`(B, [C,] N)` to `(B, S, N)`, differentiably, each source at its level in the mixture.

        With a `state`, `mixture` is a stream's next whole hops, and the result is `space.framing.lead` samples late.
        """
        if state is not None and not self.causal:
            raise ConfigError("this model is not causal, so it cannot stream; run it on whole recordings")
        if mixture.shape[-1] == 0:
            return mixture.new_zeros(len(mixture), self.num_sources, 0)
        return self.decode(self.analyse(mixture, lengths, state), mixture, lengths, state) * self.gain

    def analyse(self, mixture: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        """Run the encoder and the separator: the estimates' frames, and extras such as masks."""
        if self.multichannel:
            mixture = mixture[:, None] if mixture.ndim == 2 else mixture
        else:
            mixture = self._reference_channel(mixture)
        with torch.autocast(mixture.device.type, enabled=False):
            frames = self.encoder(mixture, lengths, state)
        frame_lengths = self.space.framing.frame_lengths(lengths)
        separation = self.separator(zero_padding(frames, frame_lengths, -2), frame_lengths, state)
        separation.estimates = separation.estimates.to(frames.dtype)
        return separation

    def decode(
        self, separation: Separation, mixture: Tensor, lengths: Tensor | None, state: State | None = None
    ) -> Tensor:
        """The estimates' waveforms, `(B, S, N)`, before their level is restored."""
        with torch.autocast(mixture.device.type, enabled=False):
            waveforms = self.decoder(separation.estimates, self.space.framing.frame_lengths(lengths), state)
        if state is None:
            waveforms = F.pad(waveforms, (0, mixture.shape[-1] - waveforms.shape[-1]))
        if self.mixture_consistency:
            whole = self._reference_channel(mixture)
            if state is not None:
                whole = with_history(whole, self.space.framing.lead, state, -1)[..., : whole.shape[-1]]
            waveforms = waveforms + (whole[:, None] - waveforms.sum(1, keepdim=True)) / self.num_sources
        return zero_padding(waveforms, lengths, -1)

    def _reference_channel(self, mixture: Tensor) -> Tensor:
        return mixture if mixture.ndim == 2 else pick_channel(mixture, self.ref_channel)

    def losses(self, batch: Batch, permutation: Tensor | None = None) -> Losses:
        """Each item's loss and the permutation that was chosen, or the loss under a given `permutation`."""
        return self._losses(batch, permutation)[0]

    def _losses(self, batch: Batch, permutation: Tensor | None) -> tuple[Losses, Separation, Truth]:
        mixture, lengths = batch["mixture"], batch.lengths("mixture")
        separation = self.analyse(mixture, lengths)
        decoded = self.objective.needs_waveforms or self.heads.trained or not self.training
        waveforms = self.decode(separation, mixture, lengths) if decoded else None
        truth = Truth(batch, self.encoder, self.ref_channel)
        with torch.autocast(mixture.device.type, enabled=False):
            return self.objective(self.separator, separation, waveforms, truth, permutation), separation, truth

    def forward(self, batch: Batch, permutation: Tensor | None = None) -> Step:
        losses, separation, truth = self._losses(batch, permutation)
        loss = losses.total.mean()
        stats = {name: value.detach().mean() for name, value in losses.terms.items()}
        references = truth.waveforms("references")
        if losses.permutation is not None and type(self.decoder).loss is not Decoder.loss:
            own = self.decoder.loss(permute(separation.estimates, losses.permutation), references, truth.lengths)
            if own is not None:
                loss, stats["decoder_loss"] = loss + own, own.detach()
        if losses.waveforms is not None and self.heads.trained:
            added, head_stats = self.heads(batch, losses.waveforms, references, rescale=self.level_is_free)
            loss, stats = loss + added, stats | head_stats
        if "waveform_si_snr" in stats:
            stats["si_snr"] = -stats.pop("waveform_si_snr")
        elif losses.waveforms is not None and not self.training:
            stats["si_snr"] = -SiSnr()(losses.waveforms.detach(), references, truth.lengths).mean()
        return Step(loss, len(batch), stats)

    def predict(self, batch: Batch) -> Batch:
        """`estimates`, `(B, S, N)`; with one source also `enhanced`, `(B, N)`; and each head's result by its name."""
        lengths = batch.lengths("mixture")
        estimates = self.separate(batch["mixture"], lengths)
        result = Batch({"estimates": estimates}, {"estimates": lengths}, batch.ids)
        if self.num_sources == 1:
            result = result.with_field("enhanced", estimates[:, 0], lengths)
        for name, value, sizes in self.heads.predict(estimates, lengths):
            result = result.with_field(name, value, sizes)
        return result

    @torch.no_grad()
    def prepare(self, batches: Iterable[Batch]) -> None:
        truths = (Truth(batch, self.encoder, self.ref_channel) for batch in batches)
        for term in self.objective.terms:
            if term.is_extra:
                term.target(self.separator).fit(scene for truth in truths for scene in truth.scenes(term.of))
        self.heads.prepare((truth.batch, truth.waveforms("references")) for truth in truths)

    def set_step(self, step: int) -> None:
        for head in self.heads.named.values():
            head.model.set_step(step)

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Batch]) -> None:
        """Store the gain that best fits each estimate to the mixture, if the loss left it free. Needs no references."""
        self.gain.fill_(1)
        if not (self.level_is_free or self.sign_is_free):
            return
        inner, energy = torch.zeros_like(self.gain), torch.zeros_like(self.gain)
        for batch in batches:
            lengths = batch.lengths("mixture")
            estimates = self.separate(batch["mixture"], lengths)
            mixture = zero_padding(self._reference_channel(batch["mixture"]), lengths, -1)[:, None]
            weight = 1 / mixture.square().sum(-1, keepdim=True).clamp(min=1e-12)
            inner += (weight * estimates * mixture).sum((0, 2))[:, None]
            energy += (weight * estimates * estimates).sum((0, 2))[:, None]
        self.gain.copy_(torch.where(inner != 0, inner / energy if self.level_is_free else inner.sign(), 1))

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        lengths = batch.lengths("mixture")
        end = None if lengths is None else int(lengths[0])
        mixture = batch["mixture"][:1, ..., :end]
        shown = {"mixture": self._reference_channel(mixture)[0]}
        references = Truth(batch, self.encoder, self.ref_channel).waveforms("references")[0, :, :end]
        for kind, signals in (("reference", references), ("estimate", self.separate(mixture)[0])):
            shown |= {f"{kind}_{index}": signal for index, signal in enumerate(signals, 1)}
        return {name: Audio(signal, self.rate) for name, signal in shown.items()}
