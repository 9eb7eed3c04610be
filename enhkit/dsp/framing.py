"""All frame arithmetic: cutting a signal into windows, and adding windows up again."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.layers.padding import zero_padding
from enhkit.layers.state import State, with_history

#: Where the first frame lies; see `Framing`.
Align = Literal["causal", "center", "reflect", "start", "valid"]
Count = TypeVar("Count", int, Tensor)


@dataclass(frozen=True)
class Framing:
    """How a signal is cut into overlapping windows, and put together again.

    | `align` | Frame 0 | Frames for N samples |
    |---|---|---|
    | `causal` | ends with the first hop; zeros before it | all that overlap the signal |
    | `center` | centred on sample 0; zeros outside | 1 + N // hop |
    | `reflect` | the same, with the signal mirrored at both ends, as in `torch.stft` | 1 + N // hop |
    | `start` | starts at sample 0; zeros at the end | ceil(N / hop) |
    | `valid` | starts at sample 0 | those that fit, and at least 1 |

    Args:
        window: The samples in a window.
        hop: The samples from one window to the next; at most `window`.
        align: Where the first window lies. Only `causal` streams.

    Examples:
        >>> import torch
        >>> framing = Framing(window=4, hop=2)
        >>> windows = framing.split(torch.tensor([[1.0, 2.0, 3.0, 4.0]]))
        >>> windows.tolist()
        [[[0.0, 0.0, 1.0, 2.0], [1.0, 2.0, 3.0, 4.0], [3.0, 4.0, 0.0, 0.0]]]
        >>> framing.join(windows / 2)[:, :4].tolist()
        [[1.0, 2.0, 3.0, 4.0]]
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
        """How many hops a window spans, rounded up."""
        return (self.window + self.hop - 1) // self.hop

    def num_frames(self, num_samples: Count) -> Count:
        """Count the frames of a whole signal.

        Args:
            num_samples: Its length, or a tensor of lengths.

        Returns:
            The number of frames, of the same type.
        """
        if self.align in ("center", "reflect"):
            return 1 + num_samples // self.hop
        if self.align == "valid":
            spare = num_samples - self.window
            if isinstance(spare, Tensor):
                return 1 + spare.clamp(min=0) // self.hop
            return 1 + torch.sym_max(spare, 0) // self.hop
        return (num_samples + self.lead + self.hop - 1) // self.hop

    def frame_lengths(self, lengths: Tensor | None) -> Tensor | None:
        """Convert a batch's lengths from samples to frames.

        Args:
            lengths: Each item's number of samples, `(B,)`, or `None`.

        Returns:
            Each item's number of frames, or `None`.
        """
        return None if lengths is None else self.num_frames(lengths)

    def split(self, waveform: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Cut a waveform into windows, without tapering them.

        Args:
            waveform: The samples, `(B, ..., N)`. In a stream, N is a whole number of hops, and each gives one window.
            lengths: Each item's number of samples, `(B,)`, or `None`.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The windows, `(B, ..., T, window)`.
        """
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
        # For export, build each window from slices of consecutive hops.
        hops = padded.unflatten(-1, (-1, self.hop))
        parts = []
        for index in range(self.overlap):
            later_hops = self.overlap - 1 - index
            stop = -later_hops if later_hops else None
            parts.append(hops[..., index:stop, :])
        return torch.cat(parts, -1)[..., : self.window]

    def _pad(self, waveform: Tensor, lengths: Tensor | None, total: int) -> Tensor:
        """Extend the waveform at both ends, to `total` samples."""
        size = waveform.shape[-1]
        if self.align != "reflect":
            return F.pad(zero_padding(waveform, lengths, -1), (self.lead, total - self.lead - size))
        ends = torch.full((1,), size, device=waveform.device) if lengths is None else lengths.to(waveform.device)
        last = ends.reshape(-1, *[1] * (waveform.ndim - 1)) - 1
        position = torch.arange(total, device=waveform.device) - self.lead
        position = position.abs()  # Mirror at the first sample,
        mirrored = (last - (last - position).abs()).clamp(min=0)  # and at each item's last.
        return waveform.gather(-1, mirrored.expand(*waveform.shape[:-1], -1))

    def join(self, windows: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        """Overlap-add windows, without tapering or normalising them.

        Args:
            windows: The windows, `(B, ..., T, window)`.
            lengths: Each item's number of frames, `(B,)`, or `None`.
            state: `None` for whole signals, or the stream's state.

        Returns:
            The samples, `(B, ..., N)`. A whole signal starts at its sample 0, and has spare samples at the end.
            A stream gets one hop for each window, `lead` samples late.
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
        start = self.lead if state is None else 0
        return total.flatten(-2)[..., start:]
