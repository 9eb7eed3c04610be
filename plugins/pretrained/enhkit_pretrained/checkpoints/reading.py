"""Reading a torch file without running anything that it names."""

import pickle
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.torch_version import TorchVersion

from enhkit import ConfigError
from enhkit_pretrained.places import refuse_pointer


def _number(dtype: np.dtype, content: bytes) -> Any:
    """Stands in for NumPy's maker of scalars, and gives a Python number."""
    return np.frombuffer(content, dtype)[0].item()


#: What published files hold beside tensors: torch's version, and scores or sizes as NumPy 1's or 2's scalars.
_HARMLESS: list[Any] = [
    TorchVersion,
    (_number, "numpy.core.multiarray.scalar"),
    (_number, "numpy._core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float64", "float32", "int64", "int32", "bool")),
]


def read_checkpoint(path: Path) -> dict[str, Any]:
    """The dict in a file from `torch.save`. One that holds other objects than tensors and plain values is refused."""
    if not path.is_file():
        raise ConfigError(f"{path} does not exist")
    refuse_pointer(path)
    try:
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(_HARMLESS):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged archive fails in many ways.
        named = re.search(r"GLOBAL ([\w.]+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if named:
            raise ConfigError(f"{path} holds a {named[1]}, and is not read: that could run code") from error
        raise ConfigError(f"{path} is damaged, or is not a file of torch weights") from error
    if not isinstance(content, dict):
        raise ConfigError(f"{path} does not hold weights by name")
    return content
