"""Tacotron (Wang et al., 2017): text to speech."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import Audio, Batch, Part, Picture, Step
from enhkit.layers import masked_mean, zero_padding
from enhkit_tts.attention import AttentionConfig, Memory, alignment_score, guided_attention_loss
from enhkit_tts.cbhg import Cbhg, CbhgConfig, Convolution, prenet
from enhkit_tts.mel_decoder import MelDecoder, MelDecoderConfig
from enhkit_tts.speaker import Speaker, first_item, lengths_of
from enhkit_tts.text import Alphabet


@dataclass
class TextEncoderConfig(CbhgConfig):
    embedding: int = 256
    prenet: tuple[int, int] = (256, 128)
    prenet_dropout: float = 0.5


@dataclass
class GuideConfig:
    """Guided attention; `width` is the paper's g."""

    weight: float = 0.0
    width: float = 0.2

    def __post_init__(self) -> None:
        if self.weight < 0 or self.width <= 0:
            raise ValueError("weight must be at least 0, and width above 0")


@dataclass
class SamplingConfig:
    """The probability of feeding back the true frame falls from 1 at step `start` to `final` at step `end`."""

    final: float = 1.0
    start: int = 0
    end: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.final <= 1 or not 0 <= self.start <= self.end:
            raise ValueError("final must be from 0 to 1, and start from 0 to end")

    def truth_probability(self, step: int) -> float:
        if step >= self.end:
            return self.final
        return 1 - (1 - self.final) * max(step - self.start, 0) / max(self.end - self.start, 1)


class DurationPredictor(nn.Module):
    """log(1 + frames) of each encoded symbol."""

    def __init__(self, size: int, hidden: int = 64, dropout: float = 0.3) -> None:
        super().__init__()
        self.convolution = Convolution(size, hidden, 3)
        self.output = nn.Sequential(nn.ReLU(), nn.LayerNorm(hidden), nn.Dropout(dropout), nn.Linear(hidden, 1))

    def forward(self, memory: Memory) -> Tensor:
        return self.output(self.convolution(memory.values, memory.lengths))[..., 0].float() + 1.5


class Tacotron(Speaker):
    """The defaults are the paper's sizes. A batch holds `symbols` `(B, N)` and `speech`, and maybe `durations`.

    Synthesis ends after `max_seconds_per_symbol` at the latest. `speed` scales predicted durations.
    """

    def __init__(
        self,
        rate: int = 22050,
        text: Alphabet = Alphabet(),  # noqa: B008
        text_encoder: TextEncoderConfig = TextEncoderConfig(),  # noqa: B008
        attention: AttentionConfig = AttentionConfig(),  # noqa: B008
        mel_decoder: MelDecoderConfig = MelDecoderConfig(),  # noqa: B008
        encoder: Part = Part("mel"),  # noqa: B008
        decoder: Part = Part("postnet"),  # noqa: B008
        guide: GuideConfig = GuideConfig(),  # noqa: B008
        sampling: SamplingConfig = SamplingConfig(),  # noqa: B008
        max_seconds_per_symbol: float = 0.25,
        speed: float = 1.0,
    ) -> None:
        super().__init__(rate, encoder, decoder)
        steered = attention.kind == "durations"
        if not 0.25 <= speed <= 4 or not 0 < max_seconds_per_symbol <= 2:
            raise ValueError("speed must be from 0.25 to 4, and max_seconds_per_symbol above 0 and at most 2")
        if speed != 1 and not steered:
            raise ValueError("only a model with attention.kind: durations can change its speed")
        self.alphabet, self.guide, self.sampling, self.speed = text, guide, sampling, speed
        self.max_frames_per_symbol = max_seconds_per_symbol * self.space.frame_rate
        self.truth_probability = sampling.truth_probability(0)
        self.embedding = nn.Embedding(len(text.symbols), text_encoder.embedding)
        self.prenet = prenet(text_encoder.embedding, text_encoder.prenet, text_encoder.prenet_dropout)
        self.cbhg = Cbhg(text_encoder.prenet[1], text_encoder)
        self.mel_decoder = MelDecoder(self.space.size, self.cbhg.out_size, mel_decoder, attention)
        self.duration_predictor = DurationPredictor(self.cbhg.out_size) if steered else None

    @property
    def fields(self) -> dict[str, str]:
        fields = dict.fromkeys(("symbols", "speech"), "use the ljspeech dataset")
        if self.duration_predictor:
            fields["durations"] = "give the dataset `alignments`, a CTM file of phones, or set attention.kind: location"
        return fields

    def set_step(self, step: int) -> None:
        self.truth_probability = self.sampling.truth_probability(step)

    def encode(self, batch: Batch) -> Memory:
        lengths = lengths_of(batch, "symbols")
        return Memory(self.cbhg(self.prenet(self.embedding(batch["symbols"])), batch.lengths("symbols")), lengths)

    def _steps(self, frames: Tensor) -> Tensor:
        return (frames / self.mel_decoder.reduction).ceil().long().clamp(min=1)

    def forward(self, batch: Batch) -> Step:
        """Teacher-forced losses. In evaluation the model also runs free, for `alignment`, `stopped` and `distance`."""
        truth = true_mel, _, lengths = self.true_spectra(batch)
        memory, steps, losses = self.encode(batch), self._steps(lengths), {}
        if self.duration_predictor:
            memory.durations = zero_padding(batch["durations"] * self.space.frame_rate, memory.lengths)
            error = self.duration_predictor(memory) - memory.durations.log1p()
            losses["duration"] = 0.02 * masked_mean(error.square(), memory.lengths, (1,)).mean()
        decoded = self.mel_decoder(memory, true_mel, self.truth_probability if self.training else 1.0)
        losses |= self.spectral_losses(decoded.mel[:, : true_mel.shape[1]], lengths, batch, truth)
        is_last = (torch.arange(1, decoded.stop.shape[1] + 1, device=steps.device) == steps[:, None]).float()
        stop = F.binary_cross_entropy_with_logits(decoded.stop, is_last, 1 + 4 * is_last, reduction="none")
        losses["stop"] = 0.1 * masked_mean(stop, steps, (1,)).mean()
        if self.guide.weight:
            guide = guided_attention_loss(decoded.alignment, steps, memory.lengths, self.guide.width)
            losses["guide"] = self.guide.weight * guide
        stats = {name: loss.detach() for name, loss in losses.items()}
        if not self.training:
            stats |= self._free_running_stats(memory, true_mel, lengths)
        return Step(torch.stack(list(losses.values())).sum(), len(batch), stats)

    @torch.no_grad()
    def _free_running_stats(self, memory: Memory, true_mel: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        spoken = self._speak(memory)
        score = alignment_score(spoken["alignment"], lengths_of(spoken, "alignment"), memory.lengths)
        distance = warped_distance(spoken["mel"], lengths_of(spoken, "mel"), true_mel, lengths)
        return {"alignment": score.mean(), "stopped": spoken["stopped"].float().mean(), "distance": distance.mean()}

    def _speak(self, memory: Memory) -> Batch:
        memory = Memory(memory.values, memory.lengths)
        frames = memory.lengths * self.max_frames_per_symbol
        if self.duration_predictor:
            durations = self.duration_predictor(memory).expm1().clamp(0, self.space.frame_rate) / self.speed
            memory.durations = zero_padding(durations, memory.lengths)
            frames = memory.durations.sum(1)
        decoded, steps, stopped = self.mel_decoder.speak(memory, self._steps(frames))
        fields = {"mel": decoded.mel, "alignment": decoded.alignment, "stopped": stopped}
        return Batch(fields, {"mel": steps * self.mel_decoder.reduction, "alignment": steps})

    def predict(self, batch: Batch) -> Batch:
        """Run free: `speech`, `mel`, `alignment` `(B, steps, N)`, and `stopped`, false where the cap was hit."""
        spoken = self._speak(self.encode(batch))
        result = self.vocode(spoken["mel"], lengths_of(spoken, "mel")).with_field("stopped", spoken["stopped"])
        return result.with_field("alignment", spoken["alignment"], spoken.lengths("alignment"))

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        item = first_item(batch)
        spoken = self.predict(item)
        return self.show(item, spoken) | {"attention": Picture(spoken["alignment"][0])}


def warped_distance(estimates: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor) -> Tensor:
    """Each item's mean absolute error per reference frame along the best time warp, `(B,)`.

    The estimate may pause or run up to three times as fast. Frames that it has beyond that count as errors of 1.
    """
    costs = torch.cdist(references.float(), estimates.float(), p=1) / estimates.shape[-1]
    totals = F.pad(costs[:, 0, :1], (0, costs.shape[2] - 1), value=torch.inf)
    for index in range(1, costs.shape[1]):
        best = F.pad(totals, (3, 0), value=torch.inf).unfold(1, 4, 1).amin(-1)
        totals = torch.where(index < reference_lengths[:, None], best + costs[:, index], totals)
    unreached = lengths[:, None] - 1 - torch.arange(costs.shape[2], device=costs.device)
    return (totals + unreached).masked_fill(unreached < 0, torch.inf).amin(1) / reference_lengths
