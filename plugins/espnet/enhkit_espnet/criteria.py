"""ESPnet's `mr_l1_tfd` loss (Lu et al., "Towards low-distortion multi-channel speech enhancement", 2022)."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit import Criterion


class MultiResolutionL1(Criterion):
    """The L1 error of the waveform and of its magnitude spectra, once the estimate is scaled to fit the reference.

    Args:
        windows: The lengths of the rectangular windows, in samples.
        hops: One for each window; half of it by default.
        waveform_weight: The waveform's share of the loss. The spectra share the rest equally.
        normalize_variance: Bring each signal to a variance of 1 first.
        reduction: Whether the errors of samples and bins are added up or averaged.
        eps: Keeps the divisions finite on silence.
    """

    domain = "waveform"
    scale_invariant = True

    def __init__(
        self,
        windows: Sequence[int] = (512,),
        hops: Sequence[int] | None = None,
        waveform_weight: float = 0.5,
        normalize_variance: bool = False,
        reduction: Literal["sum", "mean"] = "sum",
        eps: float = 1e-8,
    ) -> None:
        super().__init__()
        self.windows = list(windows)
        self.hops = [window // 2 for window in windows] if hops is None else list(hops)
        if len(self.hops) != len(self.windows) or min(self.windows + self.hops, default=1) < 1:
            raise ValueError("give one hop for each window, all of them 1 or more")
        self.waveform_weight = waveform_weight
        self.normalize_variance = normalize_variance
        self.reduce = torch.sum if reduction == "sum" else torch.mean
        self.eps = eps

    def forward(self, estimates: Tensor, references: Tensor, lengths: Tensor | None = None) -> Tensor:
        sizes = [references.shape[-1]] * len(references) if lengths is None else lengths.clamp(min=1).tolist()
        items = zip(estimates, references, sizes, strict=True)
        return torch.stack([self._item(estimate[:, :size], reference[:, :size]) for estimate, reference, size in items])

    def _item(self, estimate: Tensor, reference: Tensor) -> Tensor:
        """Waveforms `(S, N)` without padding, to losses `(S,)`."""
        if self.normalize_variance:
            estimate = estimate / (estimate.var(-1, correction=0, keepdim=True) + self.eps).sqrt()
            reference = reference / (reference.var(-1, correction=0, keepdim=True) + self.eps).sqrt()
        gain = (estimate * reference).sum(-1, keepdim=True) / (estimate.square().sum(-1, keepdim=True) + self.eps)
        estimate = gain * estimate
        waveform_error = self.reduce((estimate - reference).abs(), -1)
        if not self.windows:
            return waveform_error
        errors = []
        for window, hop in zip(self.windows, self.hops, strict=True):
            difference = _magnitudes(estimate, window, hop) - _magnitudes(reference, window, hop)
            errors.append(self.reduce(difference.abs().flatten(1), -1))
        return self.waveform_weight * waveform_error + (1 - self.waveform_weight) * torch.stack(errors).mean(0)


def _magnitudes(waveform: Tensor, window: int, hop: int) -> Tensor:
    """`(S, N)` to `(S, F, T)`. A waveform that is too short to be reflected at its ends is extended with zeros."""
    waveform = F.pad(waveform, (0, max(window // 2 + 1 - waveform.shape[-1], 0)))
    return torch.stft(waveform, window, hop, window=waveform.new_ones(window), return_complex=True).abs()
