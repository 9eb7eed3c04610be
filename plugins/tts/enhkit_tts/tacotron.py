"""Tacotron (Wang et al., 2017): text to speech."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import Audio, Batch, Part, Picture, Step
from enhkit.layers import masked_mean, zero_padding
from enhkit_tts.attention import TYPICAL_LOG_DURATION, AttentionConfig, Memory, alignment_score, guided_attention_loss
from enhkit_tts.cbhg import Cbhg, CbhgConfig, Convolution, prenet
from enhkit_tts.mel_decoder import MelDecoder, MelDecoderConfig
from enhkit_tts.speaker import Speaker, first_item, lengths_of
from enhkit_tts.text import Alphabet

#: The weights of these losses, beside 1 for each spectral loss.
DURATION_WEIGHT = 0.02
STOP_WEIGHT = 0.1
#: An item has one last step and many others, so in the stop loss that step counts this many times.
LAST_STEP_WEIGHT = 5.0
#: No predicted duration is longer, before `speed` scales it.
MAX_SYMBOL_SECONDS = 1
#: In `warped_distance`, the most frames of the estimate that one frame of the reference may pass.
_MAX_WARP = 3


@dataclass
class TextEncoderConfig(CbhgConfig):
    """The `text_encoder` section of a `tacotron` model: the keys of `CbhgConfig`, and these.

    Args:
        embedding: The size of each symbol's embedding.
        prenet: The sizes of the two layers before the CBHG.
        prenet_dropout: Their dropout rate.
    """

    embedding: int = 256
    prenet: tuple[int, int] = (256, 128)
    prenet_dropout: float = 0.5


@dataclass
class GuideConfig:
    """The `guide` section of a `tacotron` model: a loss that draws attention towards the diagonal.

    Args:
        weight: The weight of that loss; 0 switches it off.
        width: How far from the diagonal attention may go at little cost, as a share of the text (g in the paper
            of Tachibana, Uenoyama and Aihara, 2018).
    """

    weight: float = 0.0
    width: float = 0.2

    def __post_init__(self) -> None:
        if self.weight < 0 or self.width <= 0:
            raise ValueError("weight must be at least 0, and width above 0")


@dataclass
class SamplingConfig:
    """The `sampling` section of a `tacotron` model: scheduled sampling.

    The probability that the decoder is fed the true frame, and not its own, falls linearly from 1.

    Args:
        final: The probability at the end. With 1, the true frame is always fed.
        start: The training step at which it starts to fall.
        end: The step at which it reaches `final`.
    """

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
        hidden = self.convolution(memory.values, memory.lengths)
        return self.output(hidden)[..., 0].float() + TYPICAL_LOG_DURATION


class Tacotron(Speaker):
    """The model `tacotron`: text to speech. The defaults are the paper's sizes.

    A batch holds `symbols`, `(B, N)`, and for training `speech`, `(B, samples)`. Steered attention also trains on
    `durations`, `(B, N)`, in seconds.

    Args:
        rate: The sample rate, in Hz.
        text: The symbols, and how text is read into them.
        text_encoder: The sizes of the embedding, the pre-net and the CBHG.
        attention: The kind and the size of the attention.
        mel_decoder: The sizes of the decoder of mel frames.
        encoder: The section of the `mel` encoder, which makes the training targets.
        decoder: The section of the `postnet` decoder, with its vocoder.
        guide: Guided attention.
        sampling: Scheduled sampling.
        max_seconds_per_symbol: Free attention that has not stopped is cut off after this long for each symbol.
        speed: Divides the predicted durations, from 0.25 to 4. It needs `attention.kind: durations`.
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
        self.alphabet = text
        self.guide = guide
        self.sampling = sampling
        self.speed = speed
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
        """Embed the batch's `symbols`, and run the pre-net and the CBHG over them."""
        embedded = self.embedding(batch["symbols"])
        values = self.cbhg(self.prenet(embedded), batch.lengths("symbols"))
        return Memory(values, lengths_of(batch, "symbols"))

    def _steps(self, frames: Tensor) -> Tensor:
        """The decoder steps that give this many frames."""
        return (frames / self.mel_decoder.reduction).ceil().long().clamp(min=1)

    def forward(self, batch: Batch) -> Step:
        """Compute the teacher-forced losses.

        Args:
            batch: Holds `symbols` and `speech`, and for steered attention `durations`.

        Returns:
            Their sum, with each loss as a statistic. In evaluation the model also runs free, which adds the statistics
            `alignment`, `stopped` and `distance`.
        """
        target = self.true_spectra(batch)
        memory = self.encode(batch)
        steps = self._steps(target.lengths)
        losses = {}
        if self.duration_predictor:
            memory.durations = zero_padding(batch["durations"] * self.space.frame_rate, memory.lengths)
            error = self.duration_predictor(memory) - memory.durations.log1p()
            losses["duration"] = DURATION_WEIGHT * masked_mean(error.square(), memory.lengths, (1,)).mean()
        decoded = self.mel_decoder(memory, target.mel, self.truth_probability if self.training else 1.0)
        mel = decoded.mel[:, : target.mel.shape[1]]
        losses |= self.spectral_losses(mel, target.lengths, batch, target)
        losses["stop"] = STOP_WEIGHT * _stop_loss(decoded.stop, steps)
        if self.guide.weight:
            guide = guided_attention_loss(decoded.alignment, steps, memory.lengths, self.guide.width)
            losses["guide"] = self.guide.weight * guide
        stats = {name: loss.detach() for name, loss in losses.items()}
        if not self.training:
            stats |= self._free_running_stats(memory, target.mel, target.lengths)
        return Step(torch.stack(list(losses.values())).sum(), len(batch), stats)

    @torch.no_grad()
    def _free_running_stats(self, memory: Memory, true_mel: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        spoken = self._speak(memory)
        score = alignment_score(spoken["alignment"], lengths_of(spoken, "alignment"), memory.lengths)
        distance = warped_distance(spoken["mel"], lengths_of(spoken, "mel"), true_mel, lengths)
        return {"alignment": score.mean(), "stopped": spoken["stopped"].float().mean(), "distance": distance.mean()}

    def _speak(self, memory: Memory) -> Batch:
        memory = Memory(memory.values, memory.lengths)  # Without the true durations.
        frames = memory.lengths * self.max_frames_per_symbol
        if self.duration_predictor:
            durations = self.duration_predictor(memory).expm1()
            durations = durations.clamp(0, MAX_SYMBOL_SECONDS * self.space.frame_rate) / self.speed
            memory.durations = zero_padding(durations, memory.lengths)
            frames = memory.durations.sum(1)
        decoded, steps, stopped = self.mel_decoder.speak(memory, self._steps(frames))
        fields = {"mel": decoded.mel, "alignment": decoded.alignment, "stopped": stopped}
        return Batch(fields, {"mel": steps * self.mel_decoder.reduction, "alignment": steps})

    def predict(self, batch: Batch) -> Batch:
        """Speak the batch's `symbols`, feeding the decoder its own frames.

        Args:
            batch: Holds `symbols`, `(B, N)`.

        Returns:
            `speech`, `(B, samples)`; `mel`, `(B, T, bands)`; `alignment`, `(B, steps, N)`; and `stopped`, `(B,)`,
            which is false for an item that was cut off.
        """
        spoken = self._speak(self.encode(batch))
        result = self.vocode(spoken["mel"], lengths_of(spoken, "mel")).with_field("stopped", spoken["stopped"])
        return result.with_field("alignment", spoken["alignment"], spoken.lengths("alignment"))

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        item = first_item(batch)
        spoken = self.predict(item)
        return self.show(item, spoken) | {"attention": Picture(spoken["alignment"][0])}


def _stop_loss(logits: Tensor, steps: Tensor) -> Tensor:
    """The cross-entropy of the stop `logits`, `(B, S)`, which should be high at each item's last step alone."""
    step_numbers = torch.arange(1, logits.shape[1] + 1, device=steps.device)
    is_last = step_numbers == steps[:, None]
    weights = torch.where(is_last, LAST_STEP_WEIGHT, 1.0)
    errors = F.binary_cross_entropy_with_logits(logits, is_last.float(), weights, reduction="none")
    return masked_mean(errors, steps, (1,)).mean()


def warped_distance(estimates: Tensor, lengths: Tensor, references: Tensor, reference_lengths: Tensor) -> Tensor:
    """Each item's mean absolute error per reference frame along the best time warp, `(B,)`.

    The estimate may pause or run up to three times as fast. Frames that it has beyond that count as errors of 1.
    """
    costs = torch.cdist(references.float(), estimates.float(), p=1) / estimates.shape[-1]
    # For each frame of the estimate, the cost of the best path that has reached it. Paths start at the first.
    totals = F.pad(costs[:, 0, :1], (0, costs.shape[2] - 1), value=torch.inf)
    for index in range(1, costs.shape[1]):
        best = F.pad(totals, (_MAX_WARP, 0), value=torch.inf).unfold(1, _MAX_WARP + 1, 1).amin(-1)
        totals = torch.where(index < reference_lengths[:, None], best + costs[:, index], totals)
    unreached = lengths[:, None] - 1 - torch.arange(costs.shape[2], device=costs.device)
    totals = (totals + unreached).masked_fill(unreached < 0, torch.inf)
    return totals.amin(1) / reference_lengths
