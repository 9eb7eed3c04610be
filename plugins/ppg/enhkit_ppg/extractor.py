"""Posteriors of recordings of any rate and length."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from enhkit import Batch, ConfigError, EnhancementModel, InputError, Model, load_model
from enhkit.audio import check_finite, check_limits, resample_blocks, to_float
from enhkit.inference import downmix_blocks, in_chunks, to_array
from enhkit_ppg.mfcc import MfccEncoder
from enhkit_ppg.model import find_classifier

CHUNK_SECONDS = 30.0
#: The context that a chunk gets on either side when the model's own has no bound, as with a BLSTM.
MARGIN_SECONDS = 5.0
_BLOCK = 1 << 16


class Extractor:
    """Runs a `ppg` model, or an enhancement model with a `ppg` head, in chunks with enough context on both sides.

    >>> extractor = Extractor("ppg")
    >>> extractor.posteriors(np.zeros(44100), 44100).shape, extractor.phones[:3]
    ((101, 40), ['SIL', 'AA', 'AE'])
    """

    def __init__(self, model: str | Path | Model = "ppg", device: str | torch.device | None = None) -> None:
        self.model = model if isinstance(model, Model) else load_model(model)
        if device is not None:
            self.model.to(device)
        self.classifier = find_classifier(self.model)
        self.phones, self.space = self.classifier.phones, self.classifier.space
        self._head = None if self.model is self.classifier else self._find_head()
        context = None if self._head else self.classifier.context
        self._context = round(MARGIN_SECONDS * self.space.frame_rate) if context is None else context
        self._mfcc: MfccEncoder | None = None

    def _find_head(self) -> str:
        if isinstance(self.model, EnhancementModel) and self.model.num_sources == 1 and not self.model.multichannel:
            for name, head in self.model.heads.named.items():
                if head.model is self.classifier:
                    return name
        raise ConfigError("a ppg head can be run here only on an enhancement model of one channel and one source")

    def mfcc_encoder(self) -> MfccEncoder:
        """The model's own MFCC, or if it has none, the reference setting at the model's hop."""
        own, space = self.classifier.encoder, self.space
        if isinstance(own, MfccEncoder) and own.dct is not None:
            return own
        if self._mfcc is None:
            fft = max(512, 1 << (space.window - 1).bit_length())
            high = min(7600, space.rate / 2)
            self._mfcc = MfccEncoder(space.rate, space.window, space.hop, fft, space.framing.align, high=high)
        return self._mfcc.to(self.classifier.mean.device)

    def posteriors(self, audio: np.ndarray | Tensor, rate: int) -> np.ndarray:
        """`(samples,)` or `(samples, channels)` to `(frames, classes)`. Channels are aligned and mixed down."""
        samples = to_float(to_array(audio))
        samples = samples[:, None] if samples.ndim == 1 else samples
        check_limits(rate, samples.shape[1], "the audio")
        check_finite(samples, rate, "the audio")
        blocks = (samples[start : start + _BLOCK] for start in range(0, len(samples), _BLOCK))
        results = [ppg for (ppg,) in self.run(resample_blocks(blocks, rate, self.space.rate))]
        return np.concatenate([np.zeros((0, len(self.phones)), np.float32), *results])

    def run(self, blocks: Iterable[np.ndarray], mfcc: bool = False) -> Iterator[list[np.ndarray]]:
        """Blocks `(samples, channels)` at the model's rate to blocks `[posteriors]`, or `[posteriors, mfccs]`."""
        encoder = self.mfcc_encoder() if mfcc else None
        context = max(self._context, encoder.context if encoder else 0)
        for samples, kept in self._chunks(blocks, context):
            waveform = torch.tensor(samples[None], device=self.classifier.mean.device)
            with torch.inference_mode():
                result = self.model.predict(Batch({"mixture": waveform}))
                ppg = (result[self._head][0, 0] if self._head else result["ppg"][0])[kept]
                results = [ppg, encoder(waveform)[0, kept]] if encoder else [ppg]
            if not ppg.isfinite().all():
                raise InputError("the posteriors are not finite: the samples are far beyond full scale")
            yield [frames.cpu().numpy() for frames in results]

    def _chunks(self, blocks: Iterable[np.ndarray], context: int) -> Iterator[tuple[np.ndarray, slice]]:
        """Overlapping stretches that start on a frame, each with the frames of its own."""
        hop = self.space.hop
        size = max(round(CHUNK_SECONDS * self.space.frame_rate), context)
        for chunk in in_chunks(downmix_blocks(blocks, self.space.rate), size * hop, context * hop, context * hop):
            yield chunk.samples, slice(chunk.own.start // hop, None if chunk.last else chunk.own.stop // hop)
