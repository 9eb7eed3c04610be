"""Tacotron's second decoder: mel frames to linear spectra, and those through a vocoder."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import Decoder, Encoder, Part, State
from enhkit.layers import masked_mean
from enhkit_tts.cbhg import Cbhg, CbhgConfig
from enhkit_tts.pitch import PitchTrack
from enhkit_tts.source_filter import SourceFilter
from enhkit_tts.spectra import STANDARD_SCALE, MelEncoder, standardise, to_scale


@dataclass
class PostNetCbhg(CbhgConfig):
    """A `CbhgConfig` with the paper's sizes for the post-net as its defaults."""

    kernels: int = 8
    projection: int = 256


def l1(estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
    """The mean absolute error of `(B, T, F)` over each item's own frames, averaged over items."""
    return masked_mean((estimates - references).abs(), lengths, (1, 2)).mean()


class PostNet(Decoder):
    """The decoder `postnet`: a CBHG from mel frames to linear frames, and a vocoder from those to a waveform.

    The CBHG corrects an interpolation of the mel bands, so the decoder gives speech even before it is trained.

    Args:
        encoder: The model's `mel` encoder.
        cbhg: The sizes of the CBHG.
        vocoder: The section of any registered decoder of linear frames. If it has a `loss`, that is trained too.
        crop: Train on this many frames from a random place in each item, which is far cheaper on a CPU;
            `None` for all frames.
    """

    interpolation: Tensor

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
        self.linear_encoder = encoder.linear
        self.crop = crop
        self.cbhg = Cbhg(self.space.size, cbhg)
        self.correction = nn.Linear(self.cbhg.out_size, encoder.linear.space.size)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)
        self.vocoder: Decoder = vocoder.build("decoder", encoder=encoder.linear)
        self.differentiable = self.vocoder.differentiable
        interpolation = encoder.filterbank.T.clone()
        interpolation[0, 0] = interpolation[-1, -1] = 1  # No triangle covers the first bin or the last.
        self.register_buffer("interpolation", F.normalize(interpolation, p=1, dim=0), persistent=False)

    def linear(self, mel: Tensor, lengths: Tensor | None) -> Tensor:
        """`(B, T, bands)` to `(B, T, bins)`. A frame of digital silence stays silent."""
        hidden = self.cbhg(standardise(mel), lengths)
        correction = self.correction(hidden).float() / STANDARD_SCALE
        with torch.autocast(mel.device.type, enabled=False):
            return torch.where(mel.any(-1, keepdim=True), mel @ self.interpolation + correction, 0)

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        lengths = _for_each_source(lengths, frames.shape[1:-2].numel())
        linear = self.linear(frames.flatten(0, -3), lengths)
        return self.vocoder(linear, lengths).unflatten(0, frames.shape[:-2])

    def error(self, mel: Tensor, true_linear: Tensor, lengths: Tensor | None) -> Tensor:
        """The L1 loss of the linear frames made from `mel`."""
        if self.training and self.crop and self.crop < mel.shape[1]:
            spare = mel.shape[1] - self.crop if lengths is None else (lengths - self.crop).clamp(min=0)
            starts = (torch.rand(len(mel), device=mel.device) * (spare + 1)).long().clamp(max=spare)
            items = torch.arange(len(mel), device=mel.device)[:, None]
            frames = starts[:, None] + torch.arange(self.crop, device=mel.device)
            mel = mel[items, frames]
            true_linear = true_linear[items, frames]
            lengths = None if lengths is None else lengths.clamp(max=self.crop)
        return l1(self.linear(mel, lengths), true_linear, lengths)

    def vocoder_loss(
        self, linear: Tensor, speech: Tensor, lengths: Tensor | None, track: PitchTrack | None
    ) -> Tensor | None:
        """The vocoder's own loss, if it has one.

        Args:
            linear: The linear frames of `speech`, `(B, T, F)`.
            speech: `(B, N)`.
            lengths: In samples.
            track: The pitch of `speech` if the encoder has tracked it, which saves tracking it again.
        """
        if track is not None and isinstance(self.vocoder, SourceFilter):
            return self.vocoder.pitch_loss(linear, track, self.space.framing.frame_lengths(lengths))
        return self.vocoder.loss(linear[:, None], speech[:, None], lengths)

    def loss(self, frames: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        """The L1 loss of the linear frames, plus the vocoder's own."""
        lengths = _for_each_source(lengths, frames.shape[1])
        references = references.flatten(0, 1)
        magnitudes, track = self.linear_encoder.analyse(references, lengths)
        true_linear = to_scale(magnitudes)
        error = self.error(frames.flatten(0, 1), true_linear, self.space.framing.frame_lengths(lengths))
        vocoder_loss = self.vocoder_loss(true_linear, references, lengths, track)
        return error if vocoder_loss is None else error + vocoder_loss


def _for_each_source(lengths: Tensor | None, count: int) -> Tensor | None:
    return None if lengths is None else lengths.repeat_interleave(count)
