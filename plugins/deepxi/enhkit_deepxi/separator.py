"""What the four networks share: everything before and after their hidden layers."""

from abc import abstractmethod
from typing import cast

from torch import Tensor, nn

from enhkit import FeatureSpace, Output, Separation, Separator, State
from enhkit.dsp import apply_masks
from enhkit_deepxi.features import FeatureName, Magnitudes, RelativeLevels
from enhkit_deepxi.gains import GainName
from enhkit_deepxi.tables import Gain
from enhkit_deepxi.target import MappedSnr


class DeepXi(Separator):
    """The base of the DeepXi separators, whose subclasses give the hidden layers.

    The steps are: features, hidden layers, logits of the mapped ξ, ξ in dB, and a gain. The extras are `logits`,
    `xi_db` and `mask`, which is the gain; each is `(B, S, T, F)`.

    Args:
        space: The encoder's frames, which must be complex.
        num_sources: How many sources to estimate.
        gain: The gain function that turns ξ into a mask.
        features: What the network is given of each frame.
        hidden_size: The size of each frame that `hidden` returns.
    """

    graph_extras = ("xi_db",)

    def __init__(
        self, space: FeatureSpace, num_sources: int, gain: GainName, features: FeatureName, hidden_size: int
    ) -> None:
        super().__init__(space, num_sources)
        if not space.complex:
            raise ValueError("DeepXi estimates the SNR of complex spectra: use the stft encoder")
        self.features = Magnitudes(space) if features == "magnitude" else RelativeLevels(space)
        self.last = nn.Linear(hidden_size, num_sources * space.size)
        self.gain = Gain(gain)
        self.targets["mapped_snr"] = MappedSnr(space.size)
        self.outputs = {"logits": Output(complex=False), "mask": Output(bounds=(0.0, 1.0), complex=False)}
        self.default_loss = [{"output": "logits", "target": "mapped_snr", "criterion": "bce"}]

    @property
    def target(self) -> MappedSnr:
        return cast(MappedSnr, self.targets["mapped_snr"])

    @abstractmethod
    def hidden(self, features: Tensor, lengths: Tensor | None, state: State | None) -> Tensor:
        """`(B, T, self.features.size)` to `(B, T, hidden_size)`."""

    def forward(self, frames: Tensor, lengths: Tensor | None = None, state: State | None = None) -> Separation:
        hidden = self.hidden(self.features(frames, state), lengths, state)
        logits = self.last(hidden).to(self.last.weight.dtype)  # Full precision again, after autocast.
        logits = logits.unflatten(-1, (self.num_sources, -1)).transpose(1, 2)
        xi_db = self.target.to_db(logits)
        mask = self.gain(xi_db)
        return Separation(apply_masks(frames, mask), {"logits": logits, "xi_db": xi_db, "mask": mask})
