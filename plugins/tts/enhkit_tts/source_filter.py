"""A source-filter vocoder: pulses and noise, through filters that follow the spectral envelope.

The synthesis is that of WORLD (Morise, Yokomori and Ozawa, 2016), frame by frame and differentiable. A small network
predicts what envelopes lack: the pitch, and whether a frame is voiced.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from enhkit import Decoder, Encoder, State
from enhkit.dsp import Framing, mel_filterbank, seeded_noise
from enhkit.layers import masked_mean, require_positive, zero_padding
from enhkit_tts.pitch import HIGHEST_HZ, LOWEST_HZ, TYPICAL_HZ, PitchTrack, track_pitch
from enhkit_tts.spectra import FLOOR_DB, TOP_DB, LinearEncoder, deemphasise, standardise

#: The predictor sees bands this coarse, in which predicted frames look like true ones.
NUM_BANDS = 24
DILATIONS = (1, 3, 9, 27, 1)
#: The octaves that one unit of the predictor's output stands for.
OCTAVES_PER_UNIT = 0.25
#: In a voiced frame, pulses give way to noise around this frequency.
VOICED_HZ = 5000
#: Noise has nothing below this frequency, where de-emphasis would turn it into rumble.
NOISE_FROM_HZ = 120
#: Each of these two transitions takes about an eighth of its frequency.
STEEPNESS = 8
LOSS_WEIGHT = 0.1
_HANN_MEAN_SQUARE = 3 / 8
_EPSILON = 1e-8  # Keeps the gradient of a square root finite at 0.


class PitchPredictor(nn.Module):
    """Dilated convolutions from linear frames, `(B, T, F)`, to the pitch in Hz and the logit of voicing, `(B, T)`."""

    bands: Tensor

    def __init__(self, rate: int, num_bins: int, channels: int) -> None:
        super().__init__()
        bands = mel_filterbank(rate, 2 * (num_bins - 1), NUM_BANDS)
        self.register_buffer("bands", F.normalize(bands, p=1, dim=0), persistent=False)
        self.first = nn.Conv1d(NUM_BANDS, channels, 1)
        self.layers = nn.ModuleList(nn.Conv1d(channels, channels, 3, padding=step, dilation=step) for step in DILATIONS)
        self.last = nn.Conv1d(channels, 2, 1)

    def forward(self, frames: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
        x = self.first(standardise(frames @ self.bands).mT)
        for layer in self.layers:
            x = x + F.gelu(layer(zero_padding(x, lengths, 2)))
        octaves, voicing = self.last(x).float().unbind(1)
        return TYPICAL_HZ * (OCTAVES_PER_UNIT * octaves).exp2(), voicing


class SourceFilter(Decoder):
    """The vocoder `source-filter`, for the frames of a `mel` encoder with `envelope: true`.

    It is differentiable, and the same frames always give the same waveform.

    Args:
        encoder: The encoder of linear frames, which the post-net passes on.
        channels: The width of the network that predicts pitch and voicing.
    """

    def __init__(self, encoder: Encoder, channels: int = 48) -> None:
        if not isinstance(encoder, LinearEncoder) or not encoder.envelope:
            raise ValueError("source-filter is a vocoder of the postnet decoder, and needs encoder.envelope: true")
        require_positive(channels=channels)
        super().__init__(encoder.space)
        self.preemphasis = encoder.preemphasis
        self.predictor = PitchPredictor(self.space.rate, self.space.size, channels)
        #: Room for a piece of two hops and the filter's response.
        self.fft_size = 1 << (2 * self.space.hop + 2 * (self.space.size - 1) - 1).bit_length()

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Tensor:
        pitch, voicing = self.predictor(frames, lengths)
        return self.synthesise(frames, pitch, voicing.sigmoid(), lengths)

    def synthesise(self, frames: Tensor, pitch: Tensor, voicing: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Make speech with a melody of your own. Gradients reach the frames and the voicing, and not the pitch.

        Args:
            frames: Linear frames, `(B, T, F)`.
            pitch: In Hz, `(B, T)`; also in frames that are not voiced.
            voicing: The share of pulses in each frame, from 0 to 1, `(B, T)`.
            lengths: Each item's frames, `(B,)`; `None` if nothing is padded.

        Returns:
            Waveforms, `(B, T * hop - 1)`.
        """
        num_samples = frames.shape[1] * self.space.hop - 1
        sample_lengths = None if lengths is None else lengths * self.space.hop - 1
        pulses = self._pulses(pitch.detach(), lengths)[:, :num_samples]
        noise = seeded_noise(pulses[..., None], [0])[..., 0]

        hz = torch.linspace(0, self.space.rate / 2, self.fft_size // 2 + 1, device=frames.device)
        periodic = voicing[..., None] * torch.sigmoid(STEEPNESS * (1 - hz / VOICED_HZ))
        high_pass = torch.sigmoid(STEEPNESS * (hz / NOISE_FROM_HZ - 1))
        pulse_spectra = self._spectra(pulses, sample_lengths) * (periodic + _EPSILON).sqrt()
        noise_spectra = self._spectra(noise, sample_lengths) * (1 - periodic).sqrt() * high_pass
        source = pulse_spectra + noise_spectra

        pieces = torch.fft.irfft(source * self._filters(frames.float()))
        joined = Framing(self.fft_size, self.space.hop, "start").join(pieces, lengths)
        start = self.space.hop + self._margin
        waveform = zero_padding(joined[:, start : start + num_samples], sample_lengths, -1)
        return zero_padding(deemphasise(waveform, self.preemphasis), sample_lengths, -1)

    @property
    def _margin(self) -> int:
        """Zeros before each piece, for the ringing of the filters that part pulses from noise."""
        return self.fft_size // 16

    def _pulses(self, pitch: Tensor, lengths: Tensor | None) -> Tensor:
        """Every harmonic up to half the rate, with the power density of unit noise: `(B, T * hop)`."""
        hop = self.space.hop
        last = pitch.shape[1] - 1 if lengths is None else lengths.to(pitch.device)[:, None] - 1
        following = torch.arange(1, pitch.shape[1] + 1, device=pitch.device).expand_as(pitch).clamp(max=last)
        # The pitch in cycles per sample, interpolated from each frame to the following one.
        cycles = pitch.clamp(LOWEST_HZ, HIGHEST_HZ).double() / self.space.rate
        ramp = torch.arange(hop, device=pitch.device).double() / hop
        cycles = torch.lerp(cycles[..., None], cycles.gather(1, following)[..., None], ramp).flatten(1)
        phase = (cycles.cumsum(1) + 0.5) % 1 - 0.5
        # The Dirichlet kernel, which is 1 + 2 cos(x) + 2 cos(2 x) + ..., less its constant.
        terms = 2 * (0.5 / cycles).floor() + 1
        harmonics = terms * torch.sinc(terms * phase) / torch.sinc(phase) - 1
        return (harmonics * cycles.sqrt()).float()

    def _spectra(self, source: Tensor, lengths: Tensor | None) -> Tensor:
        """The spectra of pieces that add up to `source`, one around each frame."""
        size = 2 * self.space.hop
        pieces = Framing(size, self.space.hop, "center").split(source, lengths)
        pieces = pieces * torch.hann_window(size, device=source.device)
        return torch.fft.rfft(F.pad(pieces, (self._margin, 0)), self.fft_size)

    def _filters(self, frames: Tensor) -> Tensor:
        """Minimum-phase responses that give a source of unit power the frames' magnitudes."""
        log_magnitudes = (frames * (TOP_DB - FLOOR_DB) + FLOOR_DB) * (math.log(10) / 20)
        cepstrum = torch.fft.irfft(log_magnitudes)[..., : self.space.size - 1]
        causal = torch.cat([cepstrum[..., :1], 2 * cepstrum[..., 1:]], -1)
        responses = torch.fft.rfft(causal, self.fft_size).exp()
        responses = torch.where(frames.any(-1, keepdim=True), responses, 0)  # Digital silence stays silent.
        window_energy = _HANN_MEAN_SQUARE * self.space.window  # The encoder's magnitudes include it.
        return responses / math.sqrt(window_energy)

    def loss(self, frames: Tensor, references: Tensor, lengths: Tensor | None) -> Tensor:
        """`pitch_loss` against the pitch of the references."""
        frame_lengths = self.space.framing.frame_lengths(lengths)
        if frame_lengths is not None:
            frame_lengths = frame_lengths.repeat_interleave(frames.shape[1])
        speech = zero_padding(references, lengths, -1).flatten(0, 1)
        track = track_pitch(speech, self.space.rate, self.space.hop)
        return self.pitch_loss(frames.flatten(0, 1), track, frame_lengths)

    def pitch_loss(self, frames: Tensor, track: PitchTrack, lengths: Tensor | None) -> Tensor:
        """The predictor's error of pitch in voiced frames, in octaves, plus its cross-entropy of voicing.

        Args:
            frames: Linear frames, `(B, T, F)`.
            track: Their true pitch and voicing.
            lengths: In frames.
        """
        pitch, voicing = self.predictor(frames, lengths)
        octaves = (pitch / track.pitch).log2().abs()
        pitch_errors = torch.where(track.voiced, octaves, 0)
        voicing_errors = F.binary_cross_entropy_with_logits(voicing, track.voiced.float(), reduction="none")
        return LOSS_WEIGHT * masked_mean(pitch_errors + voicing_errors, lengths, (1,)).mean()
