"""Networks that judge waveforms, for the adversarial task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

from enhkit.dsp import compress, magnitude
from enhkit.encoders import StftEncoder
from enhkit.errors import ConfigError
from enhkit.layers import masked_mean, zero_padding
from enhkit.metrics import load_metric, metric_columns, score_arrays
from enhkit.training.monitor import why_unscored

LEAKY_SLOPE = 0.2
#: Signals weaker than this are not raised to the common level.
SILENT_POWER = 1e-10
METRIC_WINDOW_SECONDS = 0.032
#: The worst and the best score of the metrics that MetricGAN's papers train on.
USUAL_SCALES = {"pesq_wb": (1.0, 4.5), "pesq_nb": (1.0, 4.5), "stoi": (0.0, 1.0), "estoi": (0.0, 1.0)}
#: Training data is refused if the metric can score none of this many signals at its start.
MAX_UNSCORED = 100

#: Estimates and references, each `(B, N)`, and their lengths in samples, `(B,)`.
Waveforms = tuple[Tensor, Tensor, Tensor | None]


class Discriminator(nn.Module, ABC):
    """The base of a network that the `adversarial` task trains against the model.

    A subclass's constructor is given the model's `rate` if it has an argument of that name.

    Args:
        weight: Multiplies `generator_loss` in the model's loss.
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        if not weight >= 0:
            raise ValueError(f"weight must be 0 or more, not {weight:g}")
        self.weight = weight

    @abstractmethod
    def generator_loss(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        """Compute the loss that the model minimises: low when its estimates are judged to be real.

        Args:
            estimates: The model's waveforms, `(B, N)`, padded with zeros. Each source and channel is an item.
            references: The clean waveforms, `(B, N)`.
            lengths: Each item's number of samples, `(B,)`, or `None` if nothing is padded.

        Returns:
            One loss for each item, `(B,)`.
        """

    @abstractmethod
    def discriminator_loss(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        """Compute the loss that this network minimises: low when it judges correctly.

        Args:
            estimates: The model's waveforms, `(B, N)`, detached from its graph.
            references: The clean waveforms, `(B, N)`.
            lengths: Each item's number of samples, `(B,)`, or `None` if nothing is padded.

        Returns:
            One loss for each item, `(B,)`.
        """

    def check_data(self, batches: Iterator[Waveforms]) -> None:
        """Refuse training data that this network cannot learn from. By default any data is accepted.

        Args:
            batches: The estimates, references and lengths of each training batch, without end.

        Raises:
            ConfigError: The data does not suit this network.
        """


def _unpadded_pairs(
    estimates: Tensor, references: Tensor, lengths: Tensor | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each item's estimate and reference on the CPU, `(1, samples)`."""
    ends = [None] * len(estimates) if lengths is None else lengths.tolist()
    for estimate, reference, end in zip(estimates.cpu().numpy(), references.cpu().numpy(), ends, strict=True):
        yield estimate[None, :end], reference[None, :end]


def _at_common_level(estimates: Tensor, references: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    """Scale each pair alike to a mean power of 1, so that a recording's level does not matter."""
    power = masked_mean((estimates.detach().square() + references.square()) / 2, lengths, [1], keepdim=True)
    gain = power.clamp(min=SILENT_POWER).rsqrt()
    return estimates * gain, references * gain


class _SpectralConvs(nn.Module):
    """Convolutions over compressed magnitudes. They keep the frame rate, so padding can be zeroed after each."""

    def __init__(self, rate: int, window: int, convs: Sequence[nn.Module]) -> None:
        super().__init__()
        self.stft = StftEncoder(rate, window, window // 2, shape="hann")
        self.convs = nn.ModuleList(convs)

    def spectra(self, signals: Tensor, lengths: Tensor | None) -> Tensor:
        """Signals `(B, N)` to compressed magnitudes `(B, T, F)`."""
        with torch.autocast(signals.device.type, enabled=False):
            return compress(magnitude(self.stft(signals, lengths)) / self.stft.space.window**0.5)

    def forward(self, spectra: Tensor, lengths: Tensor | None) -> tuple[list[Tensor], Tensor | None]:
        """`(B, K, T, F)` to each layer's features `(B, channels, T, F)`, and the number of frames in each item."""
        frames = self.stft.space.framing.frame_lengths(lengths)
        x = zero_padding(spectra, frames, 2)
        features = []
        for conv in self.convs:
            x = zero_padding(F.leaky_relu(conv(x), LEAKY_SLOPE), frames, 2)
            features.append(x)
        return features, frames


def _item_mean(x: Tensor, frames: Tensor | None) -> Tensor:
    """`(B, channels, T, F)` to `(B,)`."""
    return masked_mean(x.float(), frames, [1, 2, 3], dim=2)


class _Resolution(nn.Module):
    """Scores each patch of one spectrogram."""

    def __init__(self, rate: int, window: int, channels: int) -> None:
        super().__init__()
        sizes = [1, channels, channels, channels]
        convs = [
            nn.Conv2d(before, after, kernel_size=(3, 9), stride=(1, 2), padding=(1, 4))
            for before, after in pairwise(sizes)
        ]
        convs.append(nn.Conv2d(channels, channels, 3, padding=1))
        self.body = _SpectralConvs(rate, window, [weight_norm(conv) for conv in convs])
        self.score = weight_norm(nn.Conv2d(channels, 1, 3, padding=1))

    def forward(self, signals: Tensor, lengths: Tensor | None) -> tuple[Tensor, list[Tensor], Tensor | None]:
        features, frames = self.body(self.body.spectra(signals, lengths)[:, None], lengths)
        return self.score(features[-1]), features, frames


class MultiResolution(Discriminator):
    """Spectrogram discriminators after UnivNet (Jang et al., 2021), with HiFi-GAN's least squares and feature matching.

    Args:
        rate: The sample rate in Hz. The task supplies it.
        weight: Multiplies the generator loss in the model's loss.
        windows: One discriminator for each of these STFT windows, in samples.
        channels: The width of their layers.
        feature_weight: The weight of feature matching beside the adversarial term.
    """

    def __init__(
        self,
        rate: int,
        weight: float = 1.0,
        windows: Sequence[int] = (256, 512, 1024),
        channels: int = 16,
        feature_weight: float = 2.0,
    ) -> None:
        super().__init__(weight)
        if not windows or min(windows) < 2 or channels < 1 or feature_weight < 0:
            raise ValueError("needs one or more windows of 2 samples or more, channels from 1, feature_weight from 0")
        self.feature_weight = feature_weight
        self.resolutions = nn.ModuleList(_Resolution(rate, window, channels) for window in windows)

    def generator_loss(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        estimates, references = _at_common_level(estimates, references, lengths)
        losses = []
        for resolution in self.resolutions:
            scores, features, frames = resolution(estimates, lengths)
            loss = _item_mean((scores - 1).square(), frames)
            if self.feature_weight:
                with torch.no_grad():
                    _, real_features, _ = resolution(references, lengths)
                for fake, real in zip(features, real_features, strict=True):
                    loss = loss + self.feature_weight * _item_mean((fake - real).abs(), frames)
            losses.append(loss)
        return torch.stack(losses).mean(0)

    def discriminator_loss(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        estimates, references = _at_common_level(estimates, references, lengths)
        losses = []
        for resolution in self.resolutions:
            fake, _, frames = resolution(estimates, lengths)
            real, _, _ = resolution(references, lengths)
            losses.append(_item_mean(fake.square() + (real - 1).square(), frames))
        return torch.stack(losses).mean(0)


class MetricGan(Discriminator):
    """MetricGAN (Fu et al., 2019): learns to predict a metric, which the model then raises through the prediction.

    The paper's network sees the two spectrograms. This one sees the reference's, and what the estimate adds and loses:
    that is the same information, and it learns from it within a short fine-tuning run.

    Args:
        rate: The sample rate in Hz. The task supplies it.
        weight: Multiplies the generator loss in the model's loss.
        metric: A registered metric. It is computed on the CPU for every training item.
        scale: Its worst and its best score, which become 0 and 1. Known for PESQ and STOI.
        channels: The width of the convolutions.
    """

    def __init__(
        self,
        rate: int,
        weight: float = 1.0,
        metric: str = "pesq_wb",
        scale: tuple[float, float] | None = None,
        channels: int = 16,
    ) -> None:
        super().__init__(weight)
        self.rate = rate
        self.metric = metric.lower()
        if reason := load_metric(metric).unavailable(["reference"]):
            raise ValueError(f"the metric {metric} {reason}")
        scale = scale or USUAL_SCALES.get(self.metric)
        if scale is None or scale[0] == scale[1]:
            raise ValueError(f"give scale, the worst and the best score of {metric}, such as [0, 30]")
        if channels < 1:
            raise ValueError(f"channels must be at least 1, not {channels}")
        self.worst, self.best = scale
        self.column = next(iter(metric_columns([self.metric])))
        sizes = [3, channels, channels, channels, channels]  # The three planes that `forward` stacks come in.
        convs = [
            spectral_norm(nn.Conv2d(before, after, kernel_size=5, stride=(1, 2), padding=2))
            for before, after in pairwise(sizes)
        ]
        self.body = _SpectralConvs(rate, round(METRIC_WINDOW_SECONDS * rate), convs)
        self.head = nn.Sequential(  # The sizes are the paper's.
            spectral_norm(nn.Linear(channels, 50)),
            nn.LeakyReLU(LEAKY_SLOPE),
            spectral_norm(nn.Linear(50, 10)),
            nn.LeakyReLU(LEAKY_SLOPE),
            nn.Linear(10, 1),
        )

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        """The predicted quality of each estimate, `(B,)`."""
        estimates, references = _at_common_level(estimates, references, lengths)
        wanted = self.body.spectra(references, lengths)
        error = self.body.spectra(estimates, lengths) - wanted
        added = error.relu()
        lost = (-error).relu()
        features, frames = self.body(torch.stack([wanted, added, lost], 1), lengths)
        pooled = masked_mean(features[-1], frames, [2, 3], dim=2)
        return self.head(pooled)[:, 0].float()

    def _score(self, estimate: np.ndarray, reference: np.ndarray) -> float:
        return score_arrays([self.metric], estimate, reference, self.rate).get(self.column, torch.nan)

    def check_data(self, batches: Iterator[Waveforms]) -> None:
        """Look for one item that the metric can score. Batches without speech are normal, but not a whole run."""
        pairs = chain.from_iterable(_unpadded_pairs(*waveforms) for waveforms in batches)
        for pair in islice(pairs, MAX_UNSCORED):
            if not np.isnan(self._score(*pair)):
                return
        reason = why_unscored(self.metric, *pair, self.rate)
        raise ConfigError(f"task: {self.metric} can score no item among the first {MAX_UNSCORED} of training: {reason}")

    def quality(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        """The metric from 0 to 1, `(B,)`, and NaN where it cannot score, as for a reference without speech."""
        values = [self._score(*pair) for pair in _unpadded_pairs(estimates, references, lengths)]
        scores = estimates.new_tensor(values)
        return ((scores - self.worst) / (self.best - self.worst)).clamp(0, 1)

    def generator_loss(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        return (self(estimates, references, lengths) - 1).square()

    def discriminator_loss(self, estimates: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        quality = self.quality(estimates, references, lengths)
        on_estimates = (self(estimates, references, lengths) - quality.nan_to_num()).square()
        on_references = (self(references, references, lengths) - 1).square()
        return torch.where(quality.isnan(), 0, on_estimates) + on_references
