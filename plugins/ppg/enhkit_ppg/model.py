"""The PPG model: an encoder and a frame classifier, trained by cross-entropy."""

from collections.abc import Iterable, Sequence
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Audio, Batch, ConfigError, Encoder, Model, Part, Picture, Signal, Step
from enhkit.layers import masked_mean, valid_mask, zero_padding
from enhkit_ppg.masking import Masking
from enhkit_ppg.network import Network, NetworkConfig
from enhkit_ppg.phones import ARPABET, UNLABELLED, PhoneTable, class_names

_STATISTICS_BATCHES = 8  # How many batches the features' mean and deviation are measured on.
_MIN_DEVIATION = 1e-3  # A feature that varies less is constant, and is not scaled.


class PpgModel(Model):
    """The model `ppg`: a classifier that gives each frame of speech a probability for each phone.

    A batch holds `mixture`, `(B, N)`, and for training `phones`, `(B, T)`: a class for each frame, or -1 for none.

    Args:
        rate: The sample rate, in Hz.
        encoder: The section of any encoder with real frames.
        classes: A count, a list of names, or `{file: phones.txt}`. The default is silence and ARPAbet's 39 phones.
        network: The classifier's layers; `None` for the defaults of `NetworkConfig`.
        masking: Augmentation of the features in training; `None` for none.

    Examples:
        >>> model = PpgModel(classes=3, network=NetworkConfig(channels=8, lstms=0))
        >>> model.predict(Batch({"mixture": torch.randn(1, 1600)}))["ppg"].shape
        torch.Size([1, 11, 3])
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        rate: int = 16000,
        encoder: Part = Part({"name": "mfcc", "hop": 160}, "model.encoder"),  # noqa: B008
        classes: int | Sequence[str] | PhoneTable = ARPABET,
        network: NetworkConfig | None = None,
        masking: Masking | None = None,
    ) -> None:
        super().__init__(rate)
        self.phones = class_names(classes)
        self.encoder: Encoder = encoder.build("encoder", rate=rate)
        self.space = self.encoder.space
        if self.space.complex:
            raise ValueError(f"the encoder {encoder.name} gives complex frames: use one with real frames, such as mfcc")
        self.network = Network(self.space.size, len(self.phones), network or NetworkConfig())
        self.masking = masking
        self.register_buffer("mean", torch.zeros(self.space.size))
        self.register_buffer("deviation", torch.ones(self.space.size))
        self.takes = Signal("mixture", rate)
        self.gives = Signal("ppg", rate, self.space.hop, len(self.phones))

    @property
    def context(self) -> int | None:
        """How many frames on either side a posterior depends on; `None` when no bound is known."""
        encoder_context = getattr(self.encoder, "context", None)
        if encoder_context is None or self.network.context is None:
            return None
        return encoder_context + self.network.context

    @property
    def fields(self) -> dict[str, str]:
        """The fields that a training batch needs, each with advice for data that lacks it."""
        advice = "use the dataset `phones` or `phones-mixing`, which gives each frame its phone"
        return {"mixture": advice, "phones": advice}

    def features(self, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Encode waveforms in full precision.

        Args:
            waveform: `(B, N)`.
            lengths: Each item's samples, `(B,)`; `None` if nothing is padded.

        Returns:
            The encoder's frames, `(B, T, F)`, before they are standardised.
        """
        with torch.autocast(waveform.device.type, enabled=False):
            return self.encoder(waveform, lengths)

    def log_posteriors(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Classify each frame.

        Args:
            batch: Holds `mixture`, `(B, N)`.

        Returns:
            The log posteriors, `(B, T, classes)`, and each item's length in frames, or `None` if nothing is padded.
        """
        lengths = self.space.framing.frame_lengths(batch.lengths("mixture"))
        features = self.features(batch["mixture"], batch.lengths("mixture"))
        features = (features - self.mean) / self.deviation
        if self.training and self.masking:
            features = self.masking.apply(features)
        return self.network(features, lengths).float().log_softmax(-1), lengths

    def forward(self, batch: Batch) -> Step:
        """Compute the cross-entropy over the labelled frames.

        Args:
            batch: Holds `mixture`, `(B, N)`, and `phones`, `(B, T)`.

        Returns:
            The loss, weighted by the number of labelled frames, and the statistic `accuracy`.

        Raises:
            ConfigError: If there is not one label for each frame.
        """
        scores, lengths = self.log_posteriors(batch)
        labels = batch["phones"].long()
        if labels.shape != scores.shape[:2]:
            raise ConfigError(
                f"there are {labels.shape[-1]} phone labels for {scores.shape[1]} frames; "
                f"the model needs one every {self.space.hop} samples"
            )
        for sizes in (lengths, batch.lengths("phones")):
            if sizes is not None:
                labels = labels.where(valid_mask(labels, sizes), UNLABELLED)
        count = (labels != UNLABELLED).sum().clamp(min=1)
        losses = F.nll_loss(scores.flatten(0, 1), labels.flatten(), ignore_index=UNLABELLED, reduction="none")
        accuracy = (scores.argmax(-1) == labels).sum() / count
        return Step(losses.sum() / count, count, {"accuracy": accuracy})

    def predict(self, batch: Batch) -> Batch:
        """Compute the posteriors, differentiably.

        Args:
            batch: Holds `mixture`, `(B, N)`.

        Returns:
            `ppg`, `(B, T, classes)`, whose rows sum to 1, and its logarithm `log_ppg`. Padding is 0 in both.
        """
        scores, lengths = self.log_posteriors(batch)
        results = {"ppg": zero_padding(scores.exp(), lengths), "log_ppg": zero_padding(scores, lengths)}
        return Batch(results, dict.fromkeys(results, lengths), batch.ids)

    def compare(self, prediction: Batch, target: Batch) -> Tensor:
        """Compute the loss of this model as a head.

        Args:
            prediction: What `predict` gave for the enhanced speech.
            target: What it gave for the clean speech.

        Returns:
            The Kullback-Leibler divergence from the target's posteriors, a scalar in nats per frame.
        """
        divergence = (target["ppg"] * (target["log_ppg"] - prediction["log_ppg"])).sum(-1)
        return masked_mean(divergence, target.lengths("ppg"), [1]).mean()

    @torch.no_grad()
    def prepare(self, batches: Iterable[Batch]) -> None:
        """Fit each feature's mean and deviation. They stay fixed, so no utterance is scaled by its own statistics.

        Args:
            batches: Training batches, of which the first few are read.
        """
        frames = []
        for batch in islice(batches, _STATISTICS_BATCHES):
            features = self.features(batch["mixture"], batch.lengths("mixture"))
            lengths = self.space.framing.frame_lengths(batch.lengths("mixture"))
            if lengths is None:
                frames.append(features.flatten(0, 1))
            else:
                frames.append(features[valid_mask(features[..., 0], lengths)])
        deviation, mean = torch.std_mean(torch.cat(frames), 0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.where(deviation > _MIN_DEVIATION, 1))

    def preview(self, batch: Batch) -> dict[str, Audio | Picture]:
        """Show a batch's first item to the training loggers.

        Args:
            batch: A validation batch.

        Returns:
            Its `speech`, and pictures of its `ppg` and its `labels`.
        """
        lengths = batch.lengths("mixture")
        num_samples = None if lengths is None else int(lengths[0])
        waveform = batch["mixture"][:1, :num_samples]
        ppg = self.predict(Batch({"mixture": waveform}))["ppg"][0]
        labels = batch["phones"][0, : len(ppg), None] == torch.arange(len(self.phones), device=ppg.device)
        return {"speech": Audio(waveform[0], self.rate), "ppg": Picture(ppg), "labels": Picture(labels.float())}


def find_classifier(model: Model) -> PpgModel:
    """The model itself, or its one PPG head."""
    found = [module for module in model.modules() if isinstance(module, PpgModel)]
    if len(found) != 1:
        raise ConfigError(f"this needs a ppg model, or a model with one ppg head; this one has {len(found)}")
    return found[0]
