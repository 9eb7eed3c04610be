"""Posteriors from any model that has them, on torch."""

from pathlib import Path

import numpy as np
import torch

from enhkit import Batch, ConfigError, EnhancementModel, Model, load_model
from enhkit_ppg.chunked import ChunkedExtractor
from enhkit_ppg.mfcc import MfccEncoder
from enhkit_ppg.model import find_classifier

#: The context that a chunk gets on either side when the model's own has no bound, as with a BLSTM.
MARGIN_SECONDS = 5.0
# The defaults of `MfccEncoder`, which a longer window or a lower rate overrides.
_MFCC_FFT = 512
_MFCC_HIGH_HZ = 7600


class Extractor(ChunkedExtractor):
    """Computes phone posteriors of recordings of any rate and length, with torch.

    Args:
        model: A `ppg` model, or an enhancement model with a `ppg` head: a bundled name, a folder or a loaded model.
        device: Where to run it; `None` leaves it where it is.

    Attributes:
        phones: The names of the classes, in column order.
        rate: The model's sample rate, in Hz.
        hop: The samples from one frame to the next, at that rate.

    Raises:
        ConfigError: If the model gives no posteriors.

    Examples:
        >>> extractor = Extractor("ppg")
        >>> extractor.posteriors(np.zeros(44100), 44100).shape
        (101, 40)
        >>> extractor.phones[:3]
        ['SIL', 'AA', 'AE']
    """

    def __init__(self, model: str | Path | Model = "ppg", device: str | torch.device | None = None) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if device is not None:
            self.model.to(device)
        self.classifier = find_classifier(self.model)
        self.phones = self.classifier.phones
        self.space = self.classifier.space
        self.rate = self.space.rate
        self.hop = self.space.hop
        self._head = None if self.model is self.classifier else self._find_head()
        context = None if self._head else self.classifier.context
        self.context = round(MARGIN_SECONDS * self.space.frame_rate) if context is None else context
        self.stride = self.classifier.network.stride
        self._mfcc: MfccEncoder | None = None

    def _find_head(self) -> str:
        if isinstance(self.model, EnhancementModel) and self.model.num_sources == 1 and not self.model.multichannel:
            for name, head in self.model.heads.named.items():
                if head.model is self.classifier:
                    return name
        raise ConfigError("a ppg head can be run here only on an enhancement model of one channel and one source")

    def mfcc_encoder(self) -> MfccEncoder:
        """The encoder of the MFCCs that `run` gives: the model's own, or else the default one at the model's hop."""
        own = self.classifier.encoder
        space = self.space
        if isinstance(own, MfccEncoder) and own.dct is not None:
            return own
        if self._mfcc is None:
            next_power_of_two = 1 << (space.window - 1).bit_length()
            fft = max(_MFCC_FFT, next_power_of_two)
            high = min(_MFCC_HIGH_HZ, space.rate / 2)
            self._mfcc = MfccEncoder(space.rate, space.window, space.hop, fft, space.framing.align, high=high)
        return self._mfcc.to(self.classifier.mean.device)

    def _context(self, mfcc: bool) -> int:
        return max(self.context, self.mfcc_encoder().context) if mfcc else self.context

    def _frames(self, samples: np.ndarray, mfcc: bool) -> list[np.ndarray]:
        encoder = self.mfcc_encoder() if mfcc else None
        waveform = torch.tensor(samples[None], device=self.classifier.mean.device)
        with torch.inference_mode():
            result = self.model.predict(Batch({"mixture": waveform}))
            ppg = result[self._head][0, 0] if self._head else result["ppg"][0]
            results = [ppg, encoder(waveform)[0]] if encoder else [ppg]
        return [frames.cpu().numpy() for frames in results]
