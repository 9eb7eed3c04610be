"""Tacotron's second decoder: mel frames to linear spectra, and those through a vocoder."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import Decoder, Encoder, Part, State
from enhkit.layers import masked_mean
from enhkit_tts.cbhg import Cbhg, CbhgConfig
from enhkit_tts.spectra import MelEncoder, standardise


@dataclass
class PostNetCbhg(CbhgConfig):
    kernels: int = 8
    projection: int = 256


def l1(estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
    """The mean absolute error of `(B, T, F)` over each item's own frames, averaged over items."""
    return masked_mean((estimates - references).abs(), lengths, (1, 2)).mean()


class PostNet(Decoder):
    """A CBHG corrects the mel bands' interpolation, so the decoder gives speech even before it is trained.

    `vocoder` is any registered decoder of the linear frames. If it has a `loss` of its own, that is trained too.
    With `crop`, training takes that many frames from a random place in each item, which is far cheaper on a CPU.
    """

    spread: Tensor

    def __init__(
        self,
        encoder: Encoder,
        cbhg: PostNetCbhg = PostNetCbhg(),  # noqa: B008
        vocoder: Part = Part("griffin-lim"),  # noqa: B008
        crop: int | None = None,
    ) -> None:
        if crop is not None and crop < 1:
            raise ValueError("crop must be at least 1 frame")
        if not isinstance(encoder, MelEncoder):
            raise ValueError("the postnet decoder takes mel frames: set the encoder to mel")
        super().__init__(encoder.space)
        self.linear_encoder, self.crop = encoder.linear, crop
        self.cbhg = Cbhg(self.space.size, cbhg)
        self.correction = nn.Linear(self.cbhg.out_size, encoder.linear.space.size)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)
        self.vocoder: Decoder = vocoder.build("decoder", encoder=encoder.linear)
        self.differentiable = self.vocoder.differentiable
        spread = encoder.filterbank.T.clone()
        spread[0, 0] = spread[-1, -1] = 1  # No triangle covers the first bin or the last.
        self.register_buffer("spread", F.normalize(spread, p=1, dim=0), persistent=False)

    def linear(self, mel: Tensor, lengths: Tensor | None) -> Tensor:
        """`(B, T, bands)` to `(B, T, bins)`. A frame of digital silence stays silent."""
        correction = self.correction(self.cbhg(standardise(mel), lengths)).float() / 5
        with torch.autocast(mel.device.type, enabled=False):
            return (mel @ self.spread + correction) * mel.any(-1, keepdim=True)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        lengths = _for_each_source(lengths, frames.shape[1:-2].numel())
        return self.vocoder(self.linear(frames.flatten(0, -3), lengths), lengths).unflatten(0, frames.shape[:-2])

    def error(self, mel: Tensor, true_linear: Tensor, lengths: Tensor | None) -> Tensor:
        """The L1 loss of the linear frames made from `mel`."""
        if self.training and self.crop and self.crop < mel.shape[1]:
            spare = mel.shape[1] - self.crop if lengths is None else (lengths - self.crop).clamp(min=0)
            starts = (torch.rand(len(mel), device=mel.device) * (spare + 1)).long().clamp(max=spare)
            items, steps = (torch.arange(size, device=mel.device) for size in (len(mel), self.crop))
            chosen = items[:, None], starts[:, None] + steps
            mel, true_linear = mel[chosen], true_linear[chosen]
            lengths = None if lengths is None else lengths.clamp(max=self.crop)
        return l1(self.linear(mel, lengths), true_linear, lengths)

    def loss(self, frames: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        lengths, references = _for_each_source(lengths, frames.shape[1]), references.flatten(0, 1)
        frame_lengths = self.space.framing.frame_lengths(lengths)
        truth = self.linear_encoder(references, lengths)
        error = self.error(frames.flatten(0, 1), truth, frame_lengths)
        vocoder = self.vocoder.loss(truth[:, None], references[:, None], lengths)
        return error if vocoder is None else error + vocoder


def _for_each_source(lengths: Tensor | None, count: int) -> Tensor | None:
    return None if lengths is None else lengths.repeat_interleave(count)
