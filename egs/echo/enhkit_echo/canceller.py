"""A linear estimate of the echo, and a small network that decides how far to trust it.

Complex numbers are pairs on the last axis here, because ONNX has no complex type.
"""

import torch
from torch import Tensor, nn

from enhkit import FeatureSpace, Input, Separation, Separator, State
from enhkit.layers import RNN, Level, RunningMean, delay, require_complex, require_positive, with_history

#: These keep ratios finite in silence: one for powers as they come, and one for those divided by their level.
POWER_FLOOR = 1e-12
FLOOR = 1e-6
NUM_FEATURES = 7
#: The network reads the spectrum in bands of this many bins, and reduces each to as many values.
BAND = 4
#: The width of the small network that all bins share.
BIN_HIDDEN = 12
#: Each bin gets two gates: the share of the echo estimate to subtract, and a mask for what is left.
NUM_GATES = 2
#: Logarithms of power are divided by these, which brings the features to about unit size.
MICROPHONE_LOG_SCALE = 4
ECHO_LOG_SCALE = 6
RATIO_LOG_SCALE = 4


def _power(z: Tensor) -> Tensor:
    return z[..., 0] ** 2 + z[..., 1] ** 2


class EchoPath(nn.Module):
    """For each bin and each of `lags` past frames, the Wiener gain from the far end to the microphone.

    It has no weights: the gains are ratios of running means over the last `memory` frames.
    """

    def __init__(self, lags: int, memory: float) -> None:
        super().__init__()
        self.lags = lags
        self.running = RunningMean(memory)

    def _mean_so_far(self, x: Tensor, state: State | None) -> Tensor:
        """Without the present frame, which would let the gains explain the near talker too."""
        return delay(self.running(x.flatten(2), state), 1, state).reshape(x.shape)

    def _lagged(self, x: Tensor, state: State | None) -> Tensor:
        """`(B, T, F)` to `(B, T, lags, F)`: each frame and those before it."""
        history = with_history(x, self.lags - 1, state)
        return torch.stack([history[:, lag : lag + x.shape[1]] for lag in range(self.lags)], 2)

    def forward(self, microphone: Tensor, far_end: Tensor, state: State | None) -> tuple[Tensor, Tensor, Tensor]:
        """From two spectra `(B, T, F, 2)`: the echo's spectrum, and two estimates of its power, `(B, T, F)`.

        The first follows each bin's gain. The second needs only the delay, and so is ready sooner.
        """
        real, imaginary = (part.contiguous() for part in microphone[:, :, None].unbind(-1))
        far_real, far_imaginary = (self._lagged(part, state) for part in far_end.unbind(-1))
        cross_real = self._mean_so_far(real * far_real + imaginary * far_imaginary, state)
        cross_imaginary = self._mean_so_far(imaginary * far_real - real * far_imaginary, state)
        far_power = self._lagged(self._mean_so_far(_power(far_end), state), state) + POWER_FLOOR
        microphone_power = self._mean_so_far(_power(microphone), state) + POWER_FLOOR
        # The part of the microphone's power that each lag of the far end explains.
        explained = (cross_real**2 + cross_imaginary**2) / far_power

        # The lags at the echo's delay are coherent over the whole spectrum. Each other lag would only add noise.
        coherence = (explained / microphone_power[:, :, None]).mean(-1, keepdim=True)
        weights = (coherence / (coherence.amax(2, keepdim=True) + FLOOR)) ** 2
        scale = weights / far_power
        echo_real = ((cross_real * far_real - cross_imaginary * far_imaginary) * scale).sum(2)
        echo_imaginary = ((cross_real * far_imaginary + cross_imaginary * far_real) * scale).sum(2)

        rise = self._lagged(_power(far_end), state) * scale  # The far end's power over its mean.
        by_gain = (rise * explained).sum(2)
        by_delay = rise.sum(2) * microphone_power / (weights.sum(2) + FLOOR)
        return torch.stack([echo_real, echo_imaginary], -1), by_gain, by_delay


class Canceller(Separator):
    """Subtracts a share of the linear echo estimate in each bin, and masks what is left.

    Args:
        space: The encoder's frames, which must be complex.
        num_sources: Must be 1: the near end.
        hidden: The size of the GRU.
        reach_seconds: The longest delay of an echo that it can follow.
        memory_seconds: How long the estimate of the echo's path remembers.
    """

    causal = True
    batch_first = True
    inputs = {"far_end": Input("aligned")}

    def __init__(
        self,
        space: FeatureSpace,
        num_sources: int,
        hidden: int = 160,
        reach_seconds: float = 0.14,
        memory_seconds: float = 3.0,
    ) -> None:
        super().__init__(space, num_sources)
        lags = 1 + int(reach_seconds * space.frame_rate)
        require_complex(space)
        require_positive(hidden=hidden, lags=lags)
        if num_sources != 1:
            raise ValueError("it gives one source, the near end: set num_sources to 1")
        self.path = EchoPath(lags, memory_seconds * space.frame_rate)
        self.level = Level(space.frame_rate, causal=True)
        self.bands = space.size // BAND
        self.to_bands = nn.Sequential(nn.Linear(BAND * NUM_FEATURES, BAND), nn.Tanh())
        self.rnn = RNN(self.bands * BAND, hidden, cell="gru")
        self.to_bins = nn.Linear(hidden, NUM_GATES * space.size)
        self.per_bin = nn.Sequential(
            nn.Linear(NUM_FEATURES + NUM_GATES, BIN_HIDDEN), nn.ReLU(), nn.Linear(BIN_HIDDEN, NUM_GATES)
        )

    def forward(
        self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None, *, far_end: Tensor
    ) -> Separation:
        level = self.level(frames, lengths, state)[..., None]
        microphone = torch.view_as_real(frames)
        echo, *powers = self.path(microphone, torch.view_as_real(far_end), state)
        relative_powers = [power / level[..., 0] ** 2 for power in powers]
        features = _features(microphone / level, echo / level, relative_powers)

        bands = features[:, :, : self.bands * BAND].flatten(2).unflatten(2, (self.bands, -1))
        hidden = self.rnn(self.to_bands(bands).flatten(2), lengths, state)
        context = self.to_bins(hidden).unflatten(2, (-1, NUM_GATES))
        gates = torch.sigmoid(context + self.per_bin(torch.cat([features, context], -1)))
        echo_share = gates[..., :1]
        mask = gates[..., 1:]
        near_end = (microphone - echo_share * echo) * mask
        return Separation(torch.view_as_complex(near_end[:, None]))


def _features(microphone: Tensor, echo: Tensor, echo_powers: list[Tensor]) -> Tensor:
    """`(B, T, F, NUM_FEATURES)`: the microphone's level, the others' against it, and the echo's agreement in phase."""
    power = _power(microphone) + FLOOR
    echo_power = _power(echo) + FLOOR
    ratios = [(other + FLOOR) / power for other in (echo_power, _power(microphone - echo), *echo_powers)]
    cosine = (microphone * echo).sum(-1) / (power * echo_power).sqrt()
    microphone_level = torch.log(power) / MICROPHONE_LOG_SCALE + 1
    echo_level = torch.log(echo_powers[-1] + FLOOR) / ECHO_LOG_SCALE + 1
    bounded_ratios = [2 * torch.tanh(torch.log(ratio) / RATIO_LOG_SCALE) for ratio in ratios]
    return torch.stack([microphone_level, echo_level, *bounded_ratios, cosine], -1)
