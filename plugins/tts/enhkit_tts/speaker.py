"""What the models that speak have in common: mel features, the post-net, both L1 losses and the previews."""

from dataclasses import dataclass

import torch
from torch import Tensor

from enhkit import Audio, Batch, Model, Part, Picture
from enhkit.layers import zero_padding
from enhkit_tts.pitch import PitchTrack
from enhkit_tts.postnet import PostNet, l1
from enhkit_tts.spectra import MelEncoder, stretch, to_scale


@dataclass
class TrueSpectra:
    """What a model is trained to give for a batch's `speech`.

    Attributes:
        mel: `(B, T, bands)`.
        linear: `(B, T, bins)`.
        lengths: In frames, `(B,)`.
        track: The pitch, if the encoder tracked it to find the envelopes.
    """

    mel: Tensor
    linear: Tensor
    lengths: Tensor
    track: PitchTrack | None


class Speaker(Model):
    """A model that predicts mel frames of the field `speech`, `(B, N)`, and gives them to the post-net."""

    def __init__(self, rate: int, encoder: Part, decoder: Part) -> None:
        super().__init__(rate)
        self.encoder: MelEncoder = encoder.build("encoder", rate=rate)
        self.decoder: PostNet = decoder.build("decoder", encoder=self.encoder)
        if not isinstance(self.decoder, PostNet):
            raise ValueError(f"the decoder must be postnet; to use {decoder.name}, name it as decoder.vocoder")
        self.space = self.encoder.space

    def true_spectra(self, batch: Batch) -> TrueSpectra:
        """Analyse the batch's `speech`, in full precision."""
        speech = batch["speech"]
        with torch.autocast(speech.device.type, enabled=False):
            magnitudes, track = self.encoder.linear.analyse(speech, batch.lengths("speech"))
            mel = to_scale(magnitudes @ self.encoder.filterbank)
            linear = to_scale(magnitudes)
        lengths = self.space.framing.num_frames(lengths_of(batch, "speech"))
        return TrueSpectra(mel, linear, lengths, track)

    def spectral_losses(
        self, mel: Tensor, lengths: Tensor | None, batch: Batch, target: TrueSpectra
    ) -> dict[str, Tensor]:
        """L1 on mel and on linear frames, and the vocoder's own loss.

        Unless `lengths` is the target's own tensor, the target is first stretched to those lengths.
        """
        true_mel = target.mel
        true_linear = target.linear
        if lengths is not target.lengths:
            true_mel = stretch(true_mel, target.lengths, mel.shape[1], lengths)
            true_linear = stretch(true_linear, target.lengths, mel.shape[1], lengths)
        losses = {
            "mel": l1(mel, true_mel, lengths),
            "linear": self.decoder.error(mel, true_linear, lengths),
        }
        vocoder_loss = self.decoder.vocoder_loss(target.linear, batch["speech"], batch.lengths("speech"), target.track)
        if vocoder_loss is not None:
            losses["vocoder"] = vocoder_loss
        return losses

    def vocode(self, mel: Tensor, lengths: Tensor) -> Batch:
        """Decode mel frames, `(B, T, bands)`, to a batch of `speech` and `mel`."""
        with torch.autocast(mel.device.type, enabled=False):
            return self.as_batch(self.decoder(mel, lengths), mel, lengths)

    def as_batch(self, speech: Tensor, mel: Tensor, lengths: Tensor) -> Batch:
        """A vocoder's waveform and its frames as a batch; `lengths` counts frames."""
        samples = (lengths * self.space.hop).clamp(max=speech.shape[-1] + 1) - 1
        fields = {"speech": zero_padding(speech[:, : int(samples.max())], samples), "mel": zero_padding(mel, lengths)}
        return Batch(fields, {"speech": samples, "mel": lengths})

    def show(self, item: Batch, spoken: Batch) -> dict[str, Audio | Picture]:
        """The spectra and sound of a batch of one item, true and as `predict` gave them."""
        target = self.true_spectra(item)
        return {
            "true_mel": Picture(target.mel[0]),
            "true_linear": Picture(target.linear[0]),
            "true_speech": Audio(item["speech"][0], self.rate),
            "predicted_mel": Picture(spoken["mel"][0]),
            "predicted_linear": Picture(self.decoder.linear(spoken["mel"], None)[0]),
            "predicted_speech": Audio(spoken["speech"][0], self.rate),
        }


def lengths_of(batch: Batch, name: str) -> Tensor:
    """The lengths of a field with time on axis 1, also when no item is padded."""
    field = batch[name]
    lengths = batch.lengths(name)
    if lengths is None:
        return torch.full((len(field),), field.shape[1], device=field.device)
    return lengths.to(field.device)


def first_item(batch: Batch) -> Batch:
    """A batch of the first item alone, without its padding."""
    return Batch({name: batch[name][:1, : int(lengths_of(batch, name)[0])] for name in batch})
