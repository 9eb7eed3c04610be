"""What the models that speak have in common: mel features, the post-net, both L1 losses and the previews."""

import torch
from torch import Tensor

from enhkit import Audio, Batch, Model, Part, Picture
from enhkit.layers import zero_padding
from enhkit_tts.postnet import PostNet, l1
from enhkit_tts.spectra import MelEncoder, stretch, to_scale


class Speaker(Model):
    """A model that predicts mel frames of the field `speech`, `(B, N)`, and gives them to the post-net."""

    def __init__(self, rate: int, encoder: Part, decoder: Part) -> None:
        super().__init__(rate)
        self.encoder: MelEncoder = encoder.build("encoder", rate=rate)
        self.decoder: PostNet = decoder.build("decoder", encoder=self.encoder)
        if not isinstance(self.decoder, PostNet):
            raise ValueError(f"the decoder must be postnet; to use {decoder.name}, name it as decoder.vocoder")
        self.space = self.encoder.space

    def true_spectra(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The mel frames and linear frames of `speech`, and their lengths."""
        speech, lengths = batch["speech"], lengths_of(batch, "speech")
        with torch.autocast(speech.device.type, enabled=False):
            magnitudes = self.encoder.linear.magnitudes(speech, batch.lengths("speech"))
            spectra = to_scale(magnitudes @ self.encoder.filterbank), to_scale(magnitudes)
        return *spectra, self.space.framing.num_frames(lengths)

    def spectral_losses(
        self, mel: Tensor, lengths: Tensor | None, batch: Batch, truth: tuple[Tensor, Tensor, Tensor]
    ) -> dict[str, Tensor]:
        """L1 on mel and on linear frames, against `true_spectra` stretched to the lengths of `mel`."""
        true_mel, true_linear, true_lengths = truth
        if lengths is not true_lengths:
            true_mel, true_linear = (stretch(frames, true_lengths, mel.shape[1], lengths) for frames in truth[:2])
        losses = {
            "mel": l1(mel, true_mel, lengths),
            "linear": self.decoder.error(mel, true_linear, lengths),
        }
        vocoder = self.decoder.vocoder.loss(truth[1][:, None], batch["speech"][:, None], batch.lengths("speech"))
        return losses if vocoder is None else losses | {"vocoder": vocoder}

    def vocode(self, mel: Tensor, lengths: Tensor) -> Batch:
        """`speech` with its `mel` frames."""
        with torch.autocast(mel.device.type, enabled=False):
            return self.spoken(self.decoder(mel, lengths), mel, lengths)

    def spoken(self, speech: Tensor, mel: Tensor, lengths: Tensor) -> Batch:
        """A vocoder's waveform and its frames as a batch; `lengths` counts frames."""
        samples = (lengths * self.space.hop).clamp(max=speech.shape[-1] + 1) - 1
        fields = {"speech": zero_padding(speech[:, : int(samples.max())], samples), "mel": zero_padding(mel, lengths)}
        return Batch(fields, {"speech": samples, "mel": lengths})

    def show(self, item: Batch, spoken: Batch) -> dict[str, Audio | Picture]:
        """The spectra and sound of a batch of one item, true and as `predict` gave them."""
        mel, linear, _ = self.true_spectra(item)
        return {
            "true_mel": Picture(mel[0]),
            "true_linear": Picture(linear[0]),
            "true_speech": Audio(item["speech"][0], self.rate),
            "predicted_mel": Picture(spoken["mel"][0]),
            "predicted_linear": Picture(self.decoder.linear(spoken["mel"], None)[0]),
            "predicted_speech": Audio(spoken["speech"][0], self.rate),
        }


def lengths_of(batch: Batch, name: str) -> Tensor:
    """The lengths of a field with time on axis 1, also when no item is padded."""
    field, lengths = batch[name], batch.lengths(name)
    return (
        torch.full((len(field),), field.shape[1], device=field.device) if lengths is None else lengths.to(field.device)
    )


def first_item(batch: Batch) -> Batch:
    """A batch of the first item alone, without its padding."""
    return Batch({name: batch[name][:1, : int(lengths_of(batch, name)[0])] for name in batch})
