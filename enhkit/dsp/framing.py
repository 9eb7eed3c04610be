"""All frame arithmetic: cutting a signal into windows, and adding windows up again."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State, with_history

Align = Literal["causal", "center", "reflect", "start", "valid"]
Count = TypeVar("Count", int, Tensor)


@dataclass(frozen=True)
class Framing:
    """Windows of `window` samples, `hop` apart. Only `causal` streams.

    | `align` | Frame 0 | Frames for N samples |
    |---|---|---|
    | `causal` | ends with the first hop; zeros before it | all that overlap the signal |
    | `center` | centred on sample 0; zeros outside | 1 + N // hop |
    | `reflect` | the same, with the signal mirrored at both ends, as in `torch.stft` | 1 + N // hop |
    | `start` | starts at sample 0; zeros at the end | ceil(N / hop) |
    | `valid` | starts at sample 0 | those that fit, and at least 1 |
    """

    window: int
    hop: int
    align: Align = "causal"

    def __post_init__(self) -> None:
        if not 1 <= self.hop <= self.window:
            raise ValueError(f"hop ({self.hop}) must be between 1 and the window ({self.window})")

    @property
    def lead(self) -> int:
        """How many samples of frame 0 lie before the signal. A stream's output is late by as many."""
        if self.align == "causal":
            return self.window - self.hop
        return self.window // 2 if self.align in ("center", "reflect") else 0

    @property
    def overlap(self) -> int:
        """How many hops a window spans."""
        return -(-self.window // self.hop)

    def num_frames(self, num_samples: Count) -> Count:
        if self.align in ("center", "reflect"):
            return 1 + num_samples // self.hop
        if self.align == "valid":
            spare = num_samples - self.window
            return 1 + (spare.clamp(min=0) if isinstance(spare, Tensor) else torch.sym_max(spare, 0)) // self.hop
        return (num_samples + self.lead + self.hop - 1) // self.hop

    def frame_lengths(self, lengths: Tensor | None) -> Tensor | None:
        """Lengths in samples to lengths in frames."""
        return None if lengths is None else self.num_frames(lengths)

    def split(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """`(B, ..., N)` to `(B, ..., T, window)`. A stream's blocks are whole hops and give a frame for each."""
        if state is not None:
            count = waveform.shape[-1] // self.hop
            padded = with_history(waveform, self.lead, state, -1)
            if self.window % self.hop:
                padded = F.pad(padded, (0, -self.window % self.hop))
        else:
            count = self.num_frames(waveform.shape[-1])
            padded = self._pad(waveform, lengths, (count + self.overlap - 1) * self.hop)
        if not torch.compiler.is_exporting():
            return padded.unfold(-1, self.window, self.hop)[..., :count, :]
        hops = padded.unflatten(-1, (-1, self.hop))
        parts = [hops[..., index : index + 1 - self.overlap or None, :] for index in range(self.overlap)]
        return torch.cat(parts, -1)[..., : self.window]

    def _pad(self, waveform: Tensor, lengths: Tensor | None, total: int) -> Tensor:
        size = waveform.shape[-1]
        if self.align != "reflect":
            return F.pad(zero_padding(waveform, lengths, -1), (self.lead, total - self.lead - size))
        ends = torch.full((1,), size, device=waveform.device) if lengths is None else lengths.to(waveform.device)
        last = ends.reshape(-1, *[1] * (waveform.ndim - 1)) - 1
        position = (torch.arange(total, device=waveform.device) - self.lead).abs()
        mirrored = (last - (last - position).abs()).clamp(min=0)
        return waveform.gather(-1, mirrored.expand(*waveform.shape[:-1], -1))

    def join(self, windows: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Overlap-add `(B, ..., T, window)`; `lengths` counts frames.

        A whole signal comes back from its sample 0, with some samples to spare at the end.
        A stream gets one hop for each frame, `lead` samples late.
        """
        extra = self.overlap - 1
        if self.window % self.hop:
            windows = F.pad(windows, (0, -self.window % self.hop))
        if state is None:
            windows = F.pad(zero_padding(windows, lengths, -2), (0, 0, extra, extra + 1))
        else:
            windows = with_history(windows, extra, state, -2)
        total = windows[..., extra:, : self.hop]
        for age in range(1, self.overlap):
            total = total + windows[..., extra - age : -age, age * self.hop : (age + 1) * self.hop]
        return total.flatten(-2)[..., self.lead if state is None else 0 :]
