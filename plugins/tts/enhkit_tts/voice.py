"""Tacotron's parts without attention: phone posteriors to speech in the training voice."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from enhkit import Audio, Batch, Part, Picture, Signal, Step
from enhkit.layers import zero_padding
from enhkit_tts.cbhg import Cbhg, CbhgConfig, prenet
from enhkit_tts.prosody import follow_loudness, follow_melody
from enhkit_tts.source_filter import SourceFilter
from enhkit_tts.speaker import Speaker, first_item, lengths_of
from enhkit_tts.spectra import unstandardise

#: The network reads a root of the posteriors. It lifts the runners-up, which hold the right phone when the
#: classifier errs.
POSTERIOR_EXPONENT = 0.3
POSTERIOR_SCALE = 3
_EPSILON = 1e-6  # Keeps the root's gradient finite at 0.


@dataclass
class PosteriorEncoderConfig(CbhgConfig):
    """The `posterior_encoder` section of a `voice` model: the keys of `CbhgConfig`, and these.

    Args:
        prenet: The sizes of the two layers before the CBHG.
        prenet_dropout: Their dropout rate.
    """

    prenet: tuple[int, int] = (256, 128)
    prenet_dropout: float = 0.5


class Voice(Speaker):
    """The model `voice`: phone posteriors to speech, through a pre-net, a CBHG, mel frames and the post-net.

    A batch holds `ppg`, `(B, T, classes)`, and for training `speech`, `(B, N)`. The speech's frames are stretched to
    the length of `ppg`, so the two may differ in tempo.

    Args:
        rate: The sample rate, in Hz.
        classes: The number of the PPG model's classes.
        posterior_encoder: The sizes of the pre-net and the CBHG.
        encoder: The section of the `mel` encoder. Its `hop` must be the PPG model's.
        decoder: The section of the `postnet` decoder, with its vocoder.
        follow: Whether, as a head, the voice takes over the melody and the loudness of the enhanced speech.
            It needs the vocoder `source-filter`.
    """

    def __init__(
        self,
        rate: int = 16000,
        classes: int = 40,
        posterior_encoder: PosteriorEncoderConfig = PosteriorEncoderConfig(),  # noqa: B008
        encoder: Part = Part({"name": "mel", "hop": 160}),  # noqa: B008
        decoder: Part = Part("postnet"),  # noqa: B008
        follow: bool = False,
    ) -> None:
        super().__init__(rate, encoder, decoder)
        if follow and not isinstance(self.decoder.vocoder, SourceFilter):
            raise ValueError("follow needs the vocoder source-filter, which can be given a pitch")
        self.follow = follow
        self.takes = Signal("ppg", rate, self.space.hop, classes)
        self.gives = Signal("speech", rate)
        self.prenet = prenet(classes, posterior_encoder.prenet, posterior_encoder.prenet_dropout)
        self.cbhg = Cbhg(posterior_encoder.prenet[1], posterior_encoder)
        self.frames = nn.Linear(self.cbhg.out_size, self.space.size)

    @property
    def fields(self) -> dict[str, str]:
        return dict.fromkeys(("ppg", "speech"), "use the posteriors dataset")

    def mel(self, batch: Batch) -> Tensor:
        """Predict mel frames, `(B, T, bands)`, from the batch's `ppg`."""
        compressed = POSTERIOR_SCALE * (batch["ppg"] + _EPSILON) ** POSTERIOR_EXPONENT
        hidden = self.cbhg(self.prenet(compressed), batch.lengths("ppg"))
        return unstandardise(self.frames(hidden).float())

    def forward(self, batch: Batch) -> Step:
        losses = self.spectral_losses(self.mel(batch), batch.lengths("ppg"), batch, self.true_spectra(batch))
        stats = {name: loss.detach() for name, loss in losses.items()}
        return Step(torch.stack(list(losses.values())).sum(), len(batch), stats)

    def predict(self, batch: Batch) -> Batch:
        """Speak the batch's posteriors.

        Args:
            batch: Holds `ppg`, `(B, T, classes)`, and for `follow` the enhanced speech as `estimates`, `(B, N)`.

        Returns:
            `speech`, `(B, samples)`, and its `mel` frames, `(B, T, bands)`.
        """
        mel = self.mel(batch)
        lengths = lengths_of(batch, "ppg")
        if not (self.follow and "estimates" in batch):
            return self.vocode(mel, lengths)
        enhanced = zero_padding(batch["estimates"], batch.lengths("estimates"))
        with torch.autocast(mel.device.type, enabled=False):
            return self.as_batch(self._follow(mel, lengths, enhanced), mel, lengths)

    def _follow(self, mel: Tensor, lengths: Tensor, enhanced: Tensor) -> Tensor:
        """Vocode `mel` with the melody and the loudness of `enhanced`."""
        vocoder = cast(SourceFilter, self.decoder.vocoder)
        frames = self.decoder.linear(mel, lengths)
        pitch, voicing = vocoder.predictor(frames, lengths)
        pitch = follow_melody(pitch, enhanced, self.rate, self.space.hop, lengths)
        frames = follow_loudness(frames, pitch, enhanced, self.encoder.linear, lengths)
        return vocoder.synthesise(frames, pitch, voicing.sigmoid(), lengths)

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        item = first_item(batch)
        return self.show(item, self.predict(item)) | {"ppg": Picture(item["ppg"][0])}
