"""Giving a voice the melody and the loudness of the speech that it repeats."""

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
    track = track_pitch(speech, rate, hop)
    pitch = _fit(track.pitch, own_pitch.shape[1])
    voiced = _fit(track.voiced, own_pitch.shape[1])
    unvoiced = zero_padding(voiced.float(), lengths) == 0

    def voiced_median(values: Tensor) -> Tensor:
        return values.masked_fill(unvoiced, torch.nan).nanmedian(1, keepdim=True).values

    own_median = voiced_median(own_pitch)
    moved = pitch * own_median / voiced_median(pitch)
    return torch.where(own_median.isnan(), own_pitch, moved)  # With no voiced frame, there is no melody to follow.


def follow_loudness(
    frames: Tensor, pitch: Tensor, speech: Tensor, encoder: LinearEncoder, lengths: Tensor | None
) -> Tensor:
    """Linear frames, `(B, T, F)`, with the power that `speech`, `(B, N)`, has around each of them.

    `pitch`, `(B, T)`, is that at which they will be spoken.
    """
    omega = torch.linspace(0, torch.pi, frames.shape[-1], device=frames.device)  # Radians per sample.
    preemphasis_gain = 1 + encoder.preemphasis**2 - 2 * encoder.preemphasis * omega.cos()
    # Each harmonic stands for the band of half a pitch on either side of it, so lower bins are not synthesised.
    is_synthesised = omega > torch.pi * pitch[..., None] / encoder.space.rate
    own_spectra = from_scale(frames).square() / preemphasis_gain
    own_power = own_spectra.masked_fill(~is_synthesised, 0).sum(-1)
    speech_power = _fit(encoder.stft(speech).abs().square().sum(-1), frames.shape[1])
    powers = zero_padding(torch.stack([own_power, speech_power], 1), lengths, 2)

    reach = round(LOUDNESS_SECONDS * encoder.space.frame_rate / 2)
    window = torch.hann_window(2 * reach + 3, periodic=False, device=frames.device)[1:-1]
    smoothed = F.conv1d(powers, window.expand(2, 1, -1), padding=reach, groups=2)
    overall_db = _ratio_db(powers.sum(-1, keepdim=True))
    gain_db = _ratio_db(smoothed).minimum(overall_db + MAX_RISE_DB)
    return frames + gain_db[..., None] / (TOP_DB - FLOOR_DB)


def _ratio_db(powers: Tensor) -> Tensor:
    """From the voice's power and the speech's, `(B, 2, T)`, the gain that brings the first to the second."""
    own_power, speech_power = (powers + _SILENCE).unbind(1)
    return 10 * (speech_power / own_power).log10()


def _fit(values: Tensor, count: int) -> Tensor:
    """`(B, T)` cut, or continued with its last value, to `count` frames: framings differ by one at the end."""
    return values[:, torch.arange(count, device=values.device).clamp(max=values.shape[1] - 1)]
