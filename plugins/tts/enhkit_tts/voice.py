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


@dataclass
class PosteriorEncoderConfig(CbhgConfig):
    prenet: tuple[int, int] = (256, 128)
    prenet_dropout: float = 0.5


class Voice(Speaker):
    """Pre-net, CBHG, mel frames, post-net. It takes `ppg`, `(B, T, classes)`, at the hop of its mel encoder.

    In training, `speech` is stretched to the length of `ppg`, so the two may differ in tempo.
    With `follow`, a voice that is a head takes over the melody and the loudness of the enhanced speech.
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
        self.takes, self.gives = Signal("ppg", rate, self.space.hop, classes), Signal("speech", rate)
        self.prenet = prenet(classes, posterior_encoder.prenet, posterior_encoder.prenet_dropout)
        self.cbhg = Cbhg(posterior_encoder.prenet[1], posterior_encoder)
        self.frames = nn.Linear(self.cbhg.out_size, self.space.size)

    @property
    def fields(self) -> dict[str, str]:
        return dict.fromkeys(("ppg", "speech"), "use the posteriors dataset")

    def mel(self, batch: Batch) -> Tensor:
        # The root lifts the runners-up, which hold the right phone when the classifier errs.
        hidden = self.prenet(3 * (batch["ppg"] + 1e-6) ** 0.3)
        return unstandardise(self.frames(self.cbhg(hidden, batch.lengths("ppg"))).float())

    def forward(self, batch: Batch) -> Step:
        losses = self.spectral_losses(self.mel(batch), batch.lengths("ppg"), batch, self.true_spectra(batch))
        stats = {name: loss.detach() for name, loss in losses.items()}
        return Step(torch.stack(list(losses.values())).sum(), len(batch), stats)

    def predict(self, batch: Batch) -> Batch:
        """`speech` and its `mel` frames."""
        mel, lengths = self.mel(batch), lengths_of(batch, "ppg")
        if not (self.follow and "estimates" in batch):
            return self.vocode(mel, lengths)
        heard = zero_padding(batch["estimates"], batch.lengths("estimates"))
        with torch.autocast(mel.device.type, enabled=False):
            return self.spoken(self._repeat(mel, lengths, heard), mel, lengths)

    def _repeat(self, mel: Tensor, lengths: Tensor, heard: Tensor) -> Tensor:
        vocoder = cast(SourceFilter, self.decoder.vocoder)
        frames = self.decoder.linear(mel, lengths)
        pitch, voicing = vocoder.predictor(frames, lengths)
        pitch = follow_melody(pitch, heard, self.rate, self.space.hop, lengths)
        frames = follow_loudness(frames, pitch, heard, self.encoder.linear, lengths)
        return vocoder.synthesise(frames, pitch, voicing.sigmoid(), lengths)

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        item = first_item(batch)
        return self.show(item, self.predict(item)) | {"ppg": Picture(item["ppg"][0])}
