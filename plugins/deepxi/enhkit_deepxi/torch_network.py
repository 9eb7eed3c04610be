"""Any DeepXi model, on torch."""

from collections.abc import Callable

import numpy as np
import torch

from enhkit import ConfigError, EnhancementModel, Model, State
from enhkit_deepxi.network import Transform, XiNetwork
from enhkit_deepxi.separator import DeepXi


class TorchNetwork(XiNetwork):
    """Runs `model`, whichever way its own encoder aligns frames. Errors call it `name`."""

    def __init__(self, model: Model, name: str) -> None:
        if not isinstance(model, EnhancementModel) or not isinstance(model.separator, DeepXi) or model.num_sources > 1:
            raise ConfigError(f"{name} is not a DeepXi model of one source; run it with enhkit enhance or separate")
        framing = model.space.framing
        if framing.lead % framing.hop or framing.align == "valid":
            raise ConfigError(f"{name} has no frames that start at sample 0 and cover the end; use enhkit enhance")
        self.transform = Transform(model.rate, framing.window, framing.hop, model.space.size)
        self.early = framing.lead // framing.hop
        self.causal = model.causal
        self.gain = model.separator.gain.name
        self._model = model
        self._target = model.separator.target

    def start(self) -> Callable[[np.ndarray], np.ndarray]:
        state = State() if self.causal else None

        @torch.no_grad()
        def run(samples: np.ndarray) -> np.ndarray:
            nonlocal state
            xi_db = self._model.analyse(torch.tensor(samples[None]), None, state).extras["xi_db"]
            state = None if state is None else state.next()
            return xi_db[0, 0].numpy()

        return run

    def raw(self, xi_db: np.ndarray) -> np.ndarray:
        """Map ξ in dB back to the network's sigmoid output, from 0 to 1."""
        return self._target.from_db(torch.from_numpy(xi_db)).numpy()
