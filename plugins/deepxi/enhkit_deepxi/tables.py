"""Special functions as tables: torch has no exponential integral, and ONNX no Bessel function or inverse CDF either."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from enhkit_deepxi.gains import LIMIT_DB, POINTS_PER_DB, TABLE_DB, GainName, mmse_ratios


class Table(nn.Module):
    """A smooth function's `values` on `grid(limit, points_per_unit)`, interpolated, and constant outside."""

    values: Tensor
    slopes: Tensor

    def __init__(self, values: np.ndarray, limit: int, points_per_unit: int) -> None:
        super().__init__()
        self.points_per_unit = points_per_unit
        self.middle = limit * points_per_unit
        self.register_buffer("values", torch.tensor(values[:-1], dtype=torch.float32), persistent=False)
        self.register_buffer("slopes", torch.tensor(np.diff(values), dtype=torch.float32), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        position = (x * self.points_per_unit).clamp(-self.middle, self.middle)
        below = position.detach().floor()
        index = (below.long() + self.middle).clamp(0, 2 * self.middle)  # NaN must give NaN, not a bad index.
        return self.values[index] + (position - below) * self.slopes[index]


class Gain(nn.Module):
    """ξ in dB to the gain `name`."""

    def __init__(self, name: GainName) -> None:
        super().__init__()
        self.name = name
        self.ratio = Table(mmse_ratios(name), TABLE_DB, POINTS_PER_DB) if name.startswith("mmse") else None

    def forward(self, xi_db: Tensor) -> Tensor:
        if self.name == "ibm":
            return (xi_db > 0).to(xi_db.dtype)
        inverse_xi = torch.exp(-xi_db.clamp(min=-LIMIT_DB) * (math.log(10) / 10))
        wiener = 1 / (1 + inverse_xi)
        if self.name == "wf":
            return wiener
        return wiener.sqrt() if self.ratio is None else wiener.sqrt() * self.ratio(xi_db)
