"""A mask-based neural beamformer (Heymann, Drude and Haeb-Umbach, 2016), with mask-driven WPE in front."""

from typing import Literal

import torch
from torch import Tensor, nn

from enhkit.dsp import power
from enhkit.interfaces import FeatureSpace, Output, Separation, Separator
from enhkit.interfaces.separator import Owner
from enhkit.layers import RNN, MaskHead, State, masked_mean, pick_channel
from enhkit.spatial import beamformers
from enhkit.spatial.covariances import TINY, by_bin, covariance, for_double, solve
from enhkit.spatial.prediction import channel_power, masked_wpe, with_past

Method = Literal["mvdr_souden", "mvdr", "mpdr", "wiener", "gev", "wpd"]

#: Every frame counts at least this much in a covariance, so that none is empty.
_MASK_FLOOR = 1e-4
#: The features cover 80 dB below a recording's strongest bin.
_FEATURE_FLOOR = 1e-8
#: Log powers are divided by this, to bring their spread near 1.
_LOG_SCALE = 4
#: The diagonal loading of the covariance of directions.
_DIRECTION_LOADING = 1e-4


def _relative_log(powers: Tensor, lengths: Tensor | None) -> Tensor:
    """Log power less its mean over time, `(B, T, F)`, which no gain changes."""
    floor = _FEATURE_FLOOR * powers.amax((1, 2), keepdim=True)
    logs = (powers + floor + TINY).log()
    return (logs - masked_mean(logs, lengths, [1], keepdim=True)) / _LOG_SCALE


def _direction_distance(frames: Tensor) -> Tensor:
    """The squared Mahalanobis distance of each bin's direction, `(B, T, F)`.

    It is large where sound comes from a direction that is unusual for the recording, and needs no array geometry.
    """
    total = channel_power(frames).unsqueeze(1)
    directions = frames / torch.where(total > TINY, total, 1).sqrt()
    vectors = by_bin(directions)
    whitened = solve(covariance(directions), vectors, _DIRECTION_LOADING)
    return (vectors.conj() * whitened).real.sum(-2).mT


class Beamformer(Separator):
    """A BLSTM predicts a mask for each source; the masks give the covariances for a beamformer.

    It takes any number of microphones, in any order, and needs whole recordings.

    Args:
        space: Describes the frames, which must be those of an STFT.
        num_sources: How many sources to estimate.
        ref_channel: The microphone that estimates are aligned to, counted from 0.
        method: The beamformer; see `enhkit.spatial`.
        hidden: The width of each direction of the BLSTM.
        layers: The number of BLSTM layers.
        dropout: The dropout probability between them.
        activation: The masks' activation. The label `psm^2` needs `tanh`; negative masks then count as 0.
        num_noises: How many noise masks to predict. A source's noise is these plus the other sources' masks.
            With 0, it is 1 less the source's own mask.
        wpe: Dereverberate first, by WPE with a mask of its own.
        num_dereverb: How many masks WPE gets: 1, or by default one for each source.
        taps: How many past frames WPE and WPD use.
        delay: How many frames back the first of those lies.
        post_mask: The output is multiplied by the source's mask raised to this power; 0 leaves it as it is.
    """

    multichannel = True

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        ref_channel: int = 0,
        method: Method = "mvdr_souden",
        hidden: int = 256,
        layers: int = 2,
        dropout: float = 0.0,
        activation: Literal["sigmoid", "tanh"] = "sigmoid",
        num_noises: int = 0,
        wpe: bool = False,
        num_dereverb: int | None = None,
        taps: int = 5,
        delay: int = 3,
        post_mask: float = 0.0,
    ) -> None:
        super().__init__(space, num_sources)
        if not space.complex:
            raise ValueError("a beamformer needs the phase of each microphone: use the stft encoder")
        if num_dereverb is not None and (not wpe or num_dereverb not in (1, num_sources)):
            raise ValueError(f"num_dereverb needs wpe: true, and is 1 or the number of sources ({num_sources})")
        if min(taps, delay) < 1 or min(num_noises, post_mask) < 0:
            raise ValueError("taps and delay must be at least 1, and num_noises and post_mask at least 0")
        self.ref_channel = ref_channel
        self.method = method
        self.post_mask = post_mask
        self.taps = taps
        self.delay = delay
        self.first = nn.Sequential(nn.Linear(3 * space.size, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.rnn = RNN(hidden, hidden, layers, bidirectional=True, dropout=dropout)
        self.heads = nn.ModuleDict()
        num_wpe_masks = (num_dereverb or num_sources) if wpe else 0
        wanted: list[tuple[str, Owner, int]] = [
            ("mask", "references", num_sources),
            ("noise_mask", "noises", num_noises),
            ("dereverb_mask", "dereverberated", num_wpe_masks),
        ]
        for name, owner, count in wanted:
            if count:
                head = MaskHead(self.rnn.out_size, space.size, count, activation)
                self.heads[name] = head
                self.outputs[name] = Output.from_head(head, owner)
        self.default_loss = [{"output": "waveform", "criterion": "si_snr"}]

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        device = frames.device
        frames = for_double(frames)  # All but the network works in double precision.
        reference = pick_channel(frames.movedim(1, 2), self.ref_channel).to(torch.complex128)
        powers = (power(reference), channel_power(frames), _direction_distance(frames))
        features = torch.cat([_relative_log(values, lengths) for values in powers], -1)
        features = features.to(frames.real.dtype).to(device)
        hidden = self.rnn(self.first(features), lengths)
        masks = {name: head(hidden) for name, head in self.heads.items()}
        estimates = self.beamform(frames, **{name: for_double(mask) for name, mask in masks.items()})
        return Separation(estimates.to(device), masks)

    def beamform(
        self, frames: Tensor, mask: Tensor, noise_mask: Tensor | None = None, dereverb_mask: Tensor | None = None
    ) -> Tensor:
        """Beamform with given masks, which may be the network's or ideal ones.

        Args:
            frames: The mixture's spectra, `(B, C, T, F)`.
            mask: The sources' masks, `(B, S, T, F)`.
            noise_mask: The noises' masks, `(B, count, T, F)`, if any.
            dereverb_mask: The masks for WPE, `(B, 1, T, F)` or `(B, S, T, F)`; `None` leaves WPE out.

        Returns:
            The sources' spectra, `(B, S, T, F)`.
        """
        dtype = frames.dtype
        frames = frames.unsqueeze(1)
        mask = mask.clamp(min=_MASK_FLOOR)
        if noise_mask is None:
            unwanted = 1 - mask
        else:
            unwanted = noise_mask.clamp(min=0).sum(1, keepdim=True) + mask.sum(1, keepdim=True) - mask
        if dereverb_mask is not None:
            frames = masked_wpe(frames, dereverb_mask.clamp(min=_MASK_FLOOR), self.taps, self.delay)
        speech = covariance(frames, mask)
        if self.method == "wpd":
            speech_power = mask * channel_power(frames)
            weights = beamformers.wpd(frames, speech, speech_power, self.taps, self.delay, self.ref_channel)
            frames = with_past(frames, self.taps, self.delay)
        else:
            noise = covariance(frames, unwanted.clamp(min=_MASK_FLOOR))
            weights = self._weights(frames, speech, noise)
        estimates = beamformers.apply_beamformer(weights, frames).to(dtype)
        return estimates * mask**self.post_mask if self.post_mask else estimates

    def _weights(self, frames: Tensor, speech: Tensor, noise: Tensor) -> Tensor:
        if self.method == "mvdr_souden":
            return beamformers.mvdr_souden(speech, noise, self.ref_channel)
        if self.method == "wiener":
            return beamformers.multichannel_wiener(speech, noise, self.ref_channel)
        if self.method == "gev":
            return beamformers.gev(speech, noise, self.ref_channel)
        steering = beamformers.relative_transfer_function(speech, noise, self.ref_channel)
        if self.method == "mpdr":
            return beamformers.mpdr(steering, covariance(frames))
        return beamformers.mvdr(steering, noise)
