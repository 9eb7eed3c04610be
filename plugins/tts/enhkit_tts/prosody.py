"""Giving a voice the melody and the loudness of what it repeats."""

import torch
import torch.nn.functional as F
from torch import Tensor

from enhkit.layers import zero_padding
from enhkit_tts.pitch import track_pitch
from enhkit_tts.spectra import FLOOR_DB, TOP_DB, LinearEncoder, from_scale

#: Loudness follows the speaker over this time: from syllable to syllable, while each phone keeps its own shape.
LOUDNESS_SECONDS = 0.2
#: Frames are raised by at most this much more than the whole, so that a noise in a pause does not become a mumble.
MAX_RISE_DB = 12
_SILENCE = 1e-20


def follow_melody(own_pitch: Tensor, speech: Tensor, rate: int, hop: int, lengths: Tensor | None) -> Tensor:
    """The pitch of `speech`, `(B, N)`, moved so that its median is that of `own_pitch`, `(B, T)`."""
    pitch, voiced = (_fit(values, own_pitch.shape[1]) for values in track_pitch(speech, rate, hop))
    unvoiced = zero_padding(voiced.float(), lengths) == 0
    own, theirs = (values.masked_fill(unvoiced, torch.nan).nanmedian(1, True).values for values in (own_pitch, pitch))
    return torch.where(own.isnan(), own_pitch, pitch * own / theirs)


def follow_loudness(
    frames: Tensor, pitch: Tensor, speech: Tensor, encoder: LinearEncoder, lengths: Tensor | None
) -> Tensor:
    """Linear frames, `(B, T, F)`, with the power that `speech`, `(B, N)`, has around each of them.

    `pitch`, `(B, T)`, is that at which they will be spoken.
    """
    turns = torch.linspace(0, torch.pi, frames.shape[-1], device=frames.device)
    emphasis = 1 + encoder.preemphasis**2 - 2 * encoder.preemphasis * turns.cos()
    # Each harmonic stands for the band of half a pitch on either side of it. What lies lower is never heard.
    sounds = turns > torch.pi * pitch[..., None] / encoder.space.rate
    own = (from_scale(frames).square() / emphasis).masked_fill(~sounds, 0).sum(-1)
    theirs = _fit(encoder.stft(speech).abs().square().sum(-1), frames.shape[1])
    powers = zero_padding(torch.stack([own, theirs], 1), lengths, 2)

    reach = round(LOUDNESS_SECONDS * encoder.space.frame_rate / 2)
    window = torch.hann_window(2 * reach + 3, periodic=False, device=frames.device)[1:-1]
    nearby = F.conv1d(powers, window.expand(2, 1, -1), padding=reach, groups=2)
    gain_db = _ratio_db(nearby).minimum(_ratio_db(powers.sum(-1, keepdim=True)) + MAX_RISE_DB)
    return frames + gain_db[..., None] / (TOP_DB - FLOOR_DB)


def _ratio_db(powers: Tensor) -> Tensor:
    own, theirs = (powers + _SILENCE).unbind(1)
    return 10 * (theirs / own).log10()


def _fit(values: Tensor, count: int) -> Tensor:
    """`(B, T)` cut, or continued with its last value, to `count` frames: framings differ by one at the end."""
    return values[:, torch.arange(count, device=values.device).clamp(max=values.shape[1] - 1)]
