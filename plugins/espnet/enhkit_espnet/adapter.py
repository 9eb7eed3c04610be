"""A network with ESPnet's separator interface, as an enhkit separator."""

from collections.abc import Sequence
from copy import deepcopy
from types import ModuleType
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import FeatureSpace, Output, Separation, Separator, State
from enhkit.dsp import power
from enhkit_espnet.border import MASK_KEYS, stack_numbered, swap_channels, to_complex_tensor, to_native
from enhkit_espnet.same import is_waveform

#: Shorter input is extended with zeros: ESPnet's reflect padding and unfolding fail on it.
MIN_FRAMES, MIN_SECONDS = 8, 0.1

_OUTPUTS = {"mask": Output(), "noise_mask": Output("noises"), "dereverb_mask": Output("dereverberated")}


def _fit_time(x: Tensor, steps: int) -> Tensor:
    """Cut or extend `(..., T, F)` to `steps` frames."""
    return F.pad(x, (0, 0, 0, steps - x.shape[-2]))


def _join(parts: Sequence[Separation], order: Tensor, steps: int) -> Separation:
    def joined(tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat([_fit_time(tensor, steps) for tensor in tensors])[order]

    extras = {name: joined([part.extras[name] for part in parts]) for name in parts[0].extras}
    return Separation(joined([part.estimates for part in parts]), extras)


class EspnetAdapter(Separator):
    """Wraps `network(input, ilens, additional) -> (estimates, olens, others)`. Subclass it to register your own.

    With the `same` encoder the network gets waveforms. `masks` names those of `mask`, `noise_mask` and `dereverb_mask`
    that it returns in `others`. With `complex_tensor`, spectra reach it as torch-complex's `ComplexTensor`.

    Such networks let padding into their norms and convolutions, so items of different lengths go through in separate
    calls. Silence, which some divide by, gives silence.
    """

    def __init__(
        self,
        space: FeatureSpace,
        network: nn.Module,
        num_sources: int,
        masks: Sequence[str] = (),
        multichannel: bool = False,
        ref_channel: int = 0,
        complex_tensor: bool = False,
    ) -> None:
        super().__init__(space, num_sources)
        self.network, self.multichannel = network, multichannel
        self.ref_channel, self.complex_tensor = ref_channel, complex_tensor
        self.takes_waveform = is_waveform(space)
        self.min_frames = round(MIN_SECONDS * space.rate) if self.takes_waveform else MIN_FRAMES
        self.outputs = {name: _OUTPUTS[name] for name in masks}
        self.default_loss = [{"output": "waveform", "criterion": "si_snr"}]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """ESPnet's beamformer holds a Python module, which cannot be copied and is shared instead."""
        held = [value for layer in self.modules() for value in vars(layer).values() if isinstance(value, ModuleType)]
        memo.update({id(value): value for value in held})
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(deepcopy(self.__getstate__(), memo))
        return twin

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        if lengths is None:
            return self._separate(frames)
        lengths = lengths.cpu().clamp(min=1)
        groups = {size: (lengths == size).nonzero()[:, 0] for size in lengths.unique().tolist()}
        parts = [self._separate(frames[items][..., :size, :]) for size, items in groups.items()]
        return _join(parts, torch.cat(list(groups.values())).argsort(), frames.shape[-2])

    def _separate(self, frames: Tensor) -> Separation:
        """Items that are all of one length."""
        steps = frames.shape[-2]
        frames = _fit_time(frames, torch.sym_max(steps, self.min_frames))
        change = frames - frames[..., :1, :] if self.takes_waveform else frames
        silent = power(change.detach()).flatten(1).amax(1) < 1e-24
        # Zeroing the result is not enough: a NaN inside the network would still reach the gradients.
        chirp = torch.arange(frames[0].numel(), device=frames.device).float().square().sin().reshape(frames.shape[1:])
        estimates, others = self._call(torch.where(silent.reshape(-1, *[1] * chirp.ndim), chirp, frames))
        estimates = torch.where(silent[:, None, None, None], 0, estimates)
        extras = {}
        for name in self.outputs:
            masks = stack_numbered(others, MASK_KEYS[name], 3)
            if masks is not None:
                extras[name] = _fit_time(masks, steps)
        return Separation(_fit_time(estimates, steps), extras)

    def _call(self, frames: Tensor) -> tuple[Tensor, dict]:
        lengths = torch.full((len(frames),), frames.shape[-2], device=frames.device)
        given = swap_channels(frames, 3)
        if self.takes_waveform:
            given = given[..., 0]
        elif given.ndim == 4 and given.shape[2] == 1:
            given = given[:, :, 0]  # ESPnet gives a one-channel file no channel axis.
        sources, _, others = self.network(to_complex_tensor(given) if self.complex_tensor else given, lengths, {})
        if isinstance(sources[0], list | tuple):  # One list for each layer.
            sources = sources[-1]
        estimates = torch.stack([to_native(source) for source in sources], 1)
        if self.takes_waveform:
            estimates = estimates[..., None]
        return estimates[:, :, :, self.ref_channel] if estimates.ndim == 5 else estimates, others
