"""ξ for a recording of any length, in the author's framing: frame 0 starts at sample 0, and there are ceil(N / hop)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import ConfigError, EnhancementModel, Model, Part, State
from enhkit.dsp import power
from enhkit.inference import at_model_rate, in_chunks
from enhkit_deepxi.separator import DeepXi

SEGMENT_FRAMES, CONTEXT_FRAMES = 1024, 128

#: From a segment of one channel and its new part to that part's linear ξ, `(frames, bins)`. It is called in order.
XiSource = Callable[[Tensor, slice], Tensor]


@dataclass
class Estimate:
    """Consecutive frames of one channel: linear ξ and the mixture's power, each `(frames, bins)`."""

    xi: Tensor
    power: Tensor

    @property
    def xi_db(self) -> Tensor:
        return 10 * self.xi.log10()


class Estimator:
    """Runs a DeepXi `model`, whichever way its own encoder aligns frames."""

    def __init__(self, model: Model, name: str) -> None:
        if not isinstance(model, EnhancementModel) or not isinstance(model.separator, DeepXi) or model.num_sources > 1:
            raise ConfigError(f"{name} is not a DeepXi model of one source; run it with enhkit enhance or separate")
        framing = model.space.framing
        if framing.lead % framing.hop or framing.align == "valid":
            raise ConfigError(f"{name} has no frames that start at sample 0 and cover the end; use enhkit enhance")
        self.model, self.separator, self.hop = model, model.separator, framing.hop
        #: The author's transform, at the model's sizes.
        self.stft = {
            "name": "stft",
            "window": framing.window,
            "hop": framing.hop,
            "fft": max(2 * (model.space.size - 1), framing.window),
            "shape": "symmetric_hamming",
        }
        self._encoder = Part({**self.stft, "align": "start"}).build("encoder", rate=model.rate)

    def estimates(self, blocks: Iterable[np.ndarray], rate: int, given: XiSource | None = None) -> Iterator[Estimate]:
        """For one channel's blocks `(samples,)`, from the network or else from what is `given`."""
        source = given or self._network()
        blocks = at_model_rate(blocks, rate, self.model.rate)
        context = CONTEXT_FRAMES * self.hop
        for chunk in in_chunks(blocks, SEGMENT_FRAMES * self.hop, context, context):
            segment, new = torch.tensor(chunk.samples), chunk.own
            frames = slice(new.start // self.hop, -(-new.stop // self.hop))
            yield Estimate(source(segment, frames), power(self._encoder(segment[None])[0, frames]))

    def _network(self) -> XiSource:
        early = self.model.space.framing.lead // self.hop  # The model's frames that start before sample 0.
        state = State() if self.model.causal else None

        @torch.no_grad()
        def source(segment: Tensor, frames: slice) -> Tensor:
            nonlocal state
            start, stop = frames.start + early, frames.stop + early
            segment = F.pad(segment, (0, max(stop * self.hop - len(segment), 0))).to(self.model.gain.device)
            if state is not None:
                segment = segment[(start if frames.start else 0) * self.hop : stop * self.hop]
                start, stop = start - stop, len(segment) // self.hop
            xi_db = self.model.analyse(segment[None], None, state).extras["xi_db"][0, 0, start:stop]
            state = None if state is None else state.next()
            return 10 ** (xi_db.cpu() / 10)

        return source
