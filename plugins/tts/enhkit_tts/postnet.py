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
    """

    spread: Tensor

    def __init__(
        self,
        encoder: Encoder,
        cbhg: PostNetCbhg = PostNetCbhg(),  # noqa: B008
        vocoder: Part = Part("griffin-lim"),  # noqa: B008
    ) -> None:
        if not isinstance(encoder, MelEncoder):
            raise ValueError("the postnet decoder takes mel frames: set the encoder to mel")
        super().__init__(encoder.space)
        self.linear_encoder = encoder.linear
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

    def loss(self, frames: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        lengths, references = _for_each_source(lengths, frames.shape[1]), references.flatten(0, 1)
        frame_lengths = self.space.framing.frame_lengths(lengths)
        truth = self.linear_encoder(references, lengths)
        error = l1(self.linear(frames.flatten(0, 1), frame_lengths), truth, frame_lengths)
        vocoder = self.vocoder.loss(truth[:, None], references[:, None], lengths)
        return error if vocoder is None else error + vocoder


def _for_each_source(lengths: Tensor | None, count: int) -> Tensor | None:
    return None if lengths is None else lengths.repeat_interleave(count)
