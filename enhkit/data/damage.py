"""Augmentations of the mixture alone: what recorders and networks do to sound, for a model to undo."""

import io
import math
from typing import Literal

import numpy as np
import soundfile
import soxr

from enhkit.data.augment import Augmentation
from enhkit.data.effects import fit
from enhkit.data.limits import Range, check_range, check_share, log_uniform

CodecName = Literal["opus", "mp3", "vorbis", "gsm", "mulaw"]

TELEPHONE_RATE = 8000
OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
#: libsndfile's format and subtype, the rates that the codec takes, and the compression levels that are drawn.
#: For Opus, those levels are 32 to 6 kbit/s.
CODECS: dict[str, tuple[str, str, tuple[int, ...], Range | None]] = {
    "opus": ("OGG", "OPUS", OPUS_RATES, (0.896, 1.0)),
    "mp3": ("MP3", "MPEG_LAYER_III", MP3_RATES, (0.6, 0.99)),
    "vorbis": ("OGG", "VORBIS", MP3_RATES, (0.7, 1.0)),
    "gsm": ("WAV", "GSM610", (TELEPHONE_RATE,), None),
    "mulaw": ("WAV", "ULAW", (TELEPHONE_RATE,), None),
}
#: The peak at which a codec gets the signal, which leaves room for its overshoot.
CODEC_PEAK = 0.7


def _resample(samples: np.ndarray, rate: float, new_rate: float) -> np.ndarray:
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate, "MQ")


class Bandwidth(Augmentation):
    """Remove the top of the mixture's band, as a lower sample rate does.

    Args:
        share: The share of the items.
        cutoff_hz: The range of the frequency above which nothing is left.
    """

    order = 10

    def __init__(self, share: float = 1.0, cutoff_hz: Range = (2000.0, 7000.0)) -> None:
        super().__init__(share)
        self.cutoff_hz = check_range("cutoff_hz", cutoff_hz, 200, 96000)

    def mixture(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        cutoff_hz = round(rng.uniform(*self.cutoff_hz), -2)  # To the nearest 100 Hz.
        low_rate = min(2 * cutoff_hz, rate)
        narrow = _resample(samples, rate, low_rate)
        return fit(_resample(narrow, low_rate, rate), len(samples))


class DcOffset(Augmentation):
    """Add a constant of either sign to the mixture.

    Args:
        share: The share of the items.
        level_db: The range of its size, against the mixture's RMS.
    """

    order = 50

    def __init__(self, share: float = 1.0, level_db: Range = (-25.0, 15.0)) -> None:
        super().__init__(share)
        self.level_db = check_range("level_db", level_db, -120, 60)

    def mixture(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        offset = samples.std() * 10 ** (rng.uniform(*self.level_db) / 20)
        return samples + np.float32(rng.choice([-offset, offset]))


class Clipping(Augmentation):
    """Clip the mixture.

    Args:
        share: The share of the items.
        depth_db: The range of the limit, in dB below the mixture's peak.
        soft: The share of the clipped items that saturate smoothly instead.
    """

    order = 20

    def __init__(self, share: float = 1.0, depth_db: Range = (1.0, 12.0), soft: float = 0.0) -> None:
        super().__init__(share)
        self.depth_db = check_range("depth_db", depth_db, 0, 60)
        self.soft = check_share("soft", soft)

    def mixture(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        limit = float(np.abs(samples).max()) * 10 ** (-rng.uniform(*self.depth_db) / 20)
        if limit and rng.random() < self.soft:
            return limit * np.tanh(samples / limit)
        return np.clip(samples, -limit, limit)


class Codec(Augmentation):
    """Encode and decode the mixture at a low bit rate. Its timing and level stay.

    Args:
        share: The share of the items.
        codecs: The codecs to choose from.
    """

    order = 30

    def __init__(self, share: float = 1.0, codecs: tuple[CodecName, ...] = ("opus", "mp3", "gsm", "mulaw")) -> None:
        super().__init__(share)
        if not codecs:
            raise ValueError(f"codecs must list at least one of {', '.join(CODECS)}")
        self.codecs = codecs

    def mixture(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        peak = float(np.abs(samples).max())
        if not peak:
            return samples
        container, subtype, rates, levels = CODECS[rng.choice(self.codecs)]
        codec_rate = min((allowed for allowed in rates if allowed >= rate), default=rates[-1])
        level = rng.uniform(*levels) if levels else None
        source = _resample(samples * (CODEC_PEAK / peak), rate, codec_rate)
        file = io.BytesIO()
        soundfile.write(file, source, codec_rate, subtype, format=container, compression_level=level)
        file.seek(0)
        decoded = soundfile.read(file, len(source), dtype="float32")[0]
        return fit(_resample(decoded, codec_rate, rate), len(samples)) * (peak / CODEC_PEAK)


class PacketLoss(Augmentation):
    """Replace bursts of packets in the mixture by silence.

    Args:
        share: The share of the items.
        loss: The range of the share of packets that are lost.
        packet_seconds: The length of a packet.
        burst: The mean number of packets lost in a row.
    """

    order = 40

    def __init__(
        self, share: float = 1.0, loss: Range = (0.02, 0.2), packet_seconds: float = 0.02, burst: float = 2.0
    ) -> None:
        super().__init__(share)
        if not 0.001 <= packet_seconds <= 1 or not 1 <= burst <= 1000:
            raise ValueError("needs packet_seconds from 0.001 to 1, and burst from 1 to 1000 packets")
        self.loss = check_range("loss", loss, 0.001, burst / (burst + 1))
        self.packet_seconds = packet_seconds
        self.burst = burst

    def mixture(self, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
        """Gilbert's model: runs of received and of lost packets alternate, with geometric lengths."""
        packet = round(self.packet_seconds * rate)
        count = math.ceil(len(samples) / packet)
        loss = log_uniform(rng, self.loss)
        mean_received = max(self.burst * (1 - loss) / loss, 1)
        runs = rng.geometric([1 / mean_received, 1 / self.burst], (count, 2)).ravel()
        run_of_packet = np.searchsorted(runs.cumsum(), np.arange(count), side="right")
        lost = run_of_packet % 2 == 1
        return np.where(lost.repeat(packet)[: len(samples)], 0, samples)
