"""An `EnhancementModel` on torch."""

import numpy as np
import torch

from enhkit.errors import ConfigError
from enhkit.inference.engine import Network, Traits
from enhkit.interfaces import Model
from enhkit.layers import State
from enhkit.models.enhancement import EnhancementModel

MAX_HOPS, MAX_SECONDS = 1024, 4  # Of one call: running statistics and attention cost the square of its length.


def check_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except Exception as error:  # Torch raises a different type for each kind of missing device.
        raise ConfigError(f"the device {name} cannot be used: {str(error).strip().splitlines()[0][:200]}") from error


class TorchEngine:
    def __init__(self, module: Model) -> None:
        if not isinstance(module, EnhancementModel):
            raise ConfigError(
                f"this is a {type(module).__name__} model, which neither enhances nor separates; "
                "run it with its own command (see `enhkit list`), or through `.module`"
            )
        self._module, hop = module, module.space.hop
        self.traits = Traits(
            rate=module.rate,
            hop=hop,
            delay=module.space.framing.lead if module.causal else 0,
            max_hops=max(1, min(MAX_HOPS, MAX_SECONDS * module.rate // hop)),
            causal=module.causal,
            num_sources=module.num_sources,
            multichannel=module.multichannel,
            ref_channel=module.ref_channel,
            fixed_order=module.objective.assignment == "fixed",
        )

    def start(self) -> Network:
        module, multichannel = self._module, self.traits.multichannel
        state = State() if self.traits.causal else None

        def network(mixture: np.ndarray) -> np.ndarray:
            nonlocal state
            with torch.no_grad():
                batch = torch.from_numpy(mixture.copy()).to(module.gain)
                estimates = module.separate(batch[None] if multichannel else batch, None, state)
            state = None if state is None else state.next()
            return estimates.to("cpu", torch.float32).numpy().swapaxes(0, 1)

        return network
