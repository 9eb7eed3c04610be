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
from enhkit_espnet.border import FRAMES_NDIM, MASK_KEYS, stack_numbered, swap_channels, to_complex_tensor, to_native
from enhkit_espnet.same import is_waveform

#: Shorter input is extended with zeros: ESPnet's reflect padding and unfolding fail on it.
MIN_FRAMES = 8
MIN_SECONDS = 0.1
#: An item with no more power than this in any bin or sample is silent.
_SILENCE = 1e-24

_OUTPUTS = {"mask": Output(), "noise_mask": Output("noises"), "dereverb_mask": Output("dereverberated")}


def _fit_time(x: Tensor, steps: int) -> Tensor:
    """Cut or extend `(..., T, F)` to `steps` frames."""
    return F.pad(x, (0, 0, 0, steps - x.shape[-2]))


def _join(parts: Sequence[Separation], order: Tensor, steps: int) -> Separation:
    """The separations of groups of items as one batch of `steps` frames, with the items put back in `order`."""

    def joined(tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat([_fit_time(tensor, steps) for tensor in tensors])[order]

    extras = {name: joined([part.extras[name] for part in parts]) for name in parts[0].extras}
    return Separation(joined([part.estimates for part in parts]), extras)


class EspnetAdapter(Separator):
    """An enhkit separator around any network with ESPnet's separator interface. Subclass it to register your own.

    Such networks let padding into their norms and convolutions, so items of different lengths go through in separate
    calls. Silent input, which some of them would divide by, gives silence.

    Args:
        space: The encoder's frames. With the `same` encoder, the network gets waveforms.
        network: Called as `network(input, ilens, additional)`, it returns `(estimates, olens, others)`.
        num_sources: How many estimates it returns.
        masks: Those of `mask`, `noise_mask` and `dereverb_mask` that it returns in `others`, under ESPnet's
            numbered keys. A loss can then train them.
        multichannel: Whether it takes all channels, as `(B, T, C, F)`.
        ref_channel: The channel that is kept if its estimates have several.
        complex_tensor: Whether spectra reach it as torch-complex's `ComplexTensor`, and not as native tensors.

    Examples:
        >>> import enhkit
        >>> class Halver(nn.Module):
        ...     def forward(self, input, ilens, additional):
        ...         return [input / 2], ilens, {}
        >>> space = enhkit.Part("stft").build("encoder", rate=16000).space
        >>> separator = EspnetAdapter(space, Halver(), num_sources=1)
        >>> separator(torch.ones(2, 20, space.size, dtype=torch.cfloat)).estimates.shape
        torch.Size([2, 1, 20, 257])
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
        self.network = network
        self.multichannel = multichannel
        self.ref_channel = ref_channel
        self.complex_tensor = complex_tensor
        self.takes_waveform = is_waveform(space)
        self.min_frames = round(MIN_SECONDS * space.rate) if self.takes_waveform else MIN_FRAMES
        self.outputs = {name: _OUTPUTS[name] for name in masks}
        self.default_loss = [{"output": "waveform", "criterion": "si_snr"}]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """ESPnet's beamformer holds a Python module, which cannot be copied and is shared instead."""
        held = [value for layer in self.modules() for value in vars(layer).values() if isinstance(value, ModuleType)]
        memo.update({id(value): value for value in held})
        copy = memo[id(self)] = object.__new__(type(self))
        copy.__setstate__(deepcopy(self.__getstate__(), memo))
        return copy

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        """Run the network, once for each length in the batch.

        Args:
            frames: `(B, [C,] T, F)`.
            lengths: Each item's frames, `(B,)`; `None` if nothing is padded.
            state: Not used, because these networks do not stream.

        Returns:
            The estimates, `(B, S, T, F)`, with each of `masks` as an extra.
        """
        if lengths is None:
            return self._separate(frames)
        lengths = lengths.cpu().clamp(min=1)
        groups = {size: (lengths == size).nonzero()[:, 0] for size in lengths.unique().tolist()}
        parts = [self._separate(frames[items][..., :size, :]) for size, items in groups.items()]
        order = torch.cat(list(groups.values())).argsort()
        return _join(parts, order, frames.shape[-2])

    def _separate(self, frames: Tensor) -> Separation:
        """Items that are all of one length."""
        steps = frames.shape[-2]
        frames = _fit_time(frames, torch.sym_max(steps, self.min_frames))
        # A constant waveform counts as silent too: it has no variance to be normalised by.
        change = frames - frames[..., :1, :] if self.takes_waveform else frames
        silent = power(change.detach()).flatten(1).amax(1) < _SILENCE
        # The network gets a chirp in place of a silent item. Zeroing its result alone would leave NaN in the gradients.
        times = torch.arange(frames[0].numel(), device=frames.device).float()
        chirp = times.square().sin().reshape(frames.shape[1:])
        inputs = torch.where(silent.reshape(-1, *[1] * chirp.ndim), chirp, frames)
        estimates, others = self._call(inputs)
        estimates = torch.where(silent[:, None, None, None], 0, estimates)
        extras = {}
        for name in self.outputs:
            masks = stack_numbered(others, MASK_KEYS[name], FRAMES_NDIM)
            if masks is not None:
                extras[name] = _fit_time(masks, steps)
        return Separation(_fit_time(estimates, steps), extras)

    def _call(self, frames: Tensor) -> tuple[Tensor, dict]:
        """Call the network in ESPnet's layout. Returns its estimates in enhkit's, and its `others` as they are."""
        lengths = torch.full((len(frames),), frames.shape[-2], device=frames.device)
        inputs = swap_channels(frames, FRAMES_NDIM)
        if self.takes_waveform:
            inputs = inputs[..., 0]
        elif inputs.ndim == 4 and inputs.shape[2] == 1:
            inputs = inputs[:, :, 0]  # ESPnet gives a one-channel file no channel axis.
        network_input = to_complex_tensor(inputs) if self.complex_tensor else inputs
        sources, _, others = self.network(network_input, lengths, {})
        if isinstance(sources[0], list | tuple):  # One list for each layer.
            sources = sources[-1]
        estimates = torch.stack([to_native(source) for source in sources], 1)
        if self.takes_waveform:
            estimates = estimates[..., None]
        if estimates.ndim == 5:  # (B, S, T, C, F)
            estimates = estimates[:, :, :, self.ref_channel]
        return estimates, others
