"""The network that tells voices apart, and detects speech and overlap."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import enhkit
from enhkit.dsp import mel_weights, power
from enhkit.layers import masked_mean, zero_padding
from enhkit_talkers.encoder import RATE, STEP
from enhkit_talkers.variation import random_gains, with_other_pitch

#: Samples from one frame of the network to the next. Each frame holds two spectra.
HOP = STEP // 2
WINDOW = 640
BAND_HZ = (60.0, 7200.0)
#: Spectra are measured against the loudest one within this many to each side, so no gain changes the features.
LEVEL_REACH = 40
FLOOR = 1e-6
#: The mean and the spread of the natural logarithms that result, roughly.
LOG_MEAN = -6.0
LOG_SPREAD = 3.5
#: In the mean spectrum, a frame counts by its level to this power, so pauses count little.
MEAN_EXPONENT = 0.3


class Block(nn.Module):
    """A residual time-delay layer over three frames that lie `dilation` apart. It is one matrix product."""

    def __init__(self, size: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(size)
        self.linear = nn.Linear(3 * size, size)

    def forward(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """`(B, T, size)` to the same shape."""
        now = zero_padding(self.norm(x), lengths)
        padded = F.pad(now, (0, 0, self.dilation, self.dilation))
        context = torch.cat([padded[:, : -2 * self.dilation], now, padded[:, 2 * self.dilation :]], -1)
        return x + self.linear(context).relu()


class VoiceNet(enhkit.Model):
    """Gives a vector for every 40 ms. The direction of their sum, over any stretches of one talker, is that voice.

    It also gives two logits for each frame: that somebody speaks, and that two people do. Its own loss trains
    those, and the task `speaker_labels` trains the vectors.

    Args:
        size: The length of a vector.
        hidden: The width of the time-delay layers.
        dilations: One for each of those layers.
        wide: The width of the last layer.
        bands: Mel bands.
        mean_reach: Above 0, the mean spectrum of this many frames to each side is taken out of each frame's spectra,
            and given beside them. It shows what the microphone does to all sounds.
    """

    taper: Tensor
    mel: Tensor

    def __init__(
        self,
        size: int = 128,
        hidden: int = 224,
        dilations: tuple[int, ...] = (1, 2, 3, 4),
        wide: int = 512,
        bands: int = 96,
        mean_reach: int = 0,
    ) -> None:
        if mean_reach < 0:
            raise ValueError(f"mean_reach must be at least 0, not {mean_reach}")
        super().__init__(RATE)
        self.takes = enhkit.Signal("mixture", RATE)
        self.gives = enhkit.Signal("vectors", RATE, hop=HOP, size=size)
        self.size = size
        self.mean_reach = mean_reach
        self.register_buffer("taper", torch.hann_window(WINDOW), persistent=False)
        self.register_buffer("mel", torch.from_numpy(mel_weights(RATE, WINDOW, bands, *BAND_HZ)), persistent=False)
        self.first = nn.Linear((3 if mean_reach else 2) * bands, hidden)
        self.blocks = nn.ModuleList(Block(hidden, dilation) for dilation in dilations)
        self.widen = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, wide), nn.ReLU())
        self.to_vectors = nn.Linear(wide, size)
        self.to_counts = nn.Linear(wide, 2)

    @property
    def fields(self) -> dict[str, str]:
        advice = "use the dataset `speakers`"
        return {"mixture": advice, "activity": advice}

    def features(self, waveform: Tensor, lengths: Tensor | None = None) -> Tensor:
        """`(B, N)` to `(B, N // HOP, features)`. Frame t starts at about sample `t * HOP`. `lengths` counts frames."""
        frames = waveform.shape[1] // HOP
        margin = (WINDOW - HOP // 2) // 2
        windows = F.pad(waveform, (margin, margin)).unfold(1, WINDOW, HOP // 2)[:, : 2 * frames]
        powers = power(torch.fft.rfft(windows * self.taper))
        mel = (with_other_pitch(powers) if self.training else powers) @ self.mel
        level = F.max_pool1d(mel.mean(-1)[:, None], 2 * LEVEL_REACH + 1, 1, LEVEL_REACH).mT
        relative = mel / level.clamp(min=1e-20) + FLOOR
        logs = relative.log()
        if self.training:
            logs = logs + random_gains(logs)
        spectra = ((logs - LOG_MEAN) / LOG_SPREAD).reshape(len(waveform), frames, 2 * logs.shape[-1])
        if not self.mean_reach:
            return spectra
        weights = zero_padding(relative.reshape(spectra.shape).mean(-1, keepdim=True) ** MEAN_EXPONENT, lengths)
        first, second = spectra.chunk(2, -1)
        mean = self._around(weights * (first + second) / 2) / self._around(weights).clamp(min=1e-20)
        return torch.cat([first - mean, second - mean, mean], -1)

    def _around(self, values: Tensor) -> Tensor:
        return F.avg_pool1d(values.mT, 2 * self.mean_reach + 1, 1, self.mean_reach).mT

    def encode(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Features to the last layer's values, `(B, T, wide)`. `lengths` counts frames."""
        x = self.first(features)
        for block in self.blocks:
            x = block(x, lengths)
        return self.widen(x)

    def predict(self, batch: enhkit.Batch) -> enhkit.Batch:
        """`vectors` `(B, T, size)` and the logits `counts` `(B, T, 2)`."""
        samples = batch.lengths("mixture")
        lengths = None if samples is None else samples // HOP
        encoded = self.encode(self.features(batch["mixture"], lengths), lengths)
        results = {"vectors": self.to_vectors(encoded), "counts": self.to_counts(encoded)}
        return enhkit.Batch(results, dict.fromkeys(results, lengths))

    def forward(self, batch: enhkit.Batch) -> enhkit.Step:
        return self.counting_loss(self.predict(batch), batch)

    @staticmethod
    def counting_loss(prediction: enhkit.Batch, batch: enhkit.Batch) -> enhkit.Step:
        """The cross-entropy of the logits, against each talker's `activity`, `(B, talkers, T)`."""
        talkers = batch["activity"].sum(1)
        labels = torch.stack([talkers >= 1, talkers >= 2], -1).float()
        errors = F.binary_cross_entropy_with_logits(prediction["counts"], labels, reduction="none")
        speech, overlap = masked_mean(errors, prediction.lengths("counts"), [1]).reshape(-1, 2).mean(0)
        return enhkit.Step(speech + overlap, len(batch), {"speech_loss": speech, "overlap_loss": overlap})
