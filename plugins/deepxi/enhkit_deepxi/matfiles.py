"""MATLAB files of frames × bins, or frames × bins × channels."""

from pathlib import Path

import numpy as np

from enhkit import InputError, atomic_path


def write_mat(path: Path, name: str, channels: list[np.ndarray]) -> None:
    """Write each channel's `(frames, bins)` matrix into one variable, `name`."""
    from scipy.io import savemat  # Here, because it takes long to import.

    values = channels[0] if len(channels) == 1 else np.stack(channels, -1)
    with atomic_path(path) as partial, partial.open("wb") as file:
        savemat(file, {name.replace("-", "_"): values})


class XiFile:
    """The variable `xi_hat` (or `xi`) of a file, checked against a recording's `bins` and `channels`."""

    def __init__(self, path: Path, bins: int, channels: int) -> None:
        self.path = path
        self.values = _read(path)
        shape = self.values.shape
        if self.values.ndim not in (2, 3) or shape[1] != bins:
            advice = "; transpose it" if shape[0] == bins else ""
            raise InputError(f"{path}: ξ must be frames × {bins} bins, not {' × '.join(map(str, shape))}{advice}")
        self.values = np.atleast_3d(self.values)
        if self.values.shape[2] not in (1, channels):
            raise InputError(f"{path} holds ξ for {shape[2]} channels, and the recording has {channels}")
        if not (self.values >= 0).all():
            raise InputError(f"{path}: ξ must be linear, not in dB, and it holds negative values or NaN")
        self._taken = [0] * channels

    def take(self, channel: int, segment: np.ndarray, frames: slice) -> np.ndarray:
        """The channel's next ξ, `(frames, bins)`. With `channel` bound, this method is an `XiSource`.

        Frames past the end of the file are ones, so that `check_used` can report the recording's full length.
        """
        start = self._taken[channel]
        count = frames.stop - frames.start
        self._taken[channel] += count
        stored_channel = channel if self.values.shape[2] > 1 else 0
        xi = self.values[start : start + count, :, stored_channel]
        with np.errstate(over="ignore"):
            return np.pad(xi.astype(np.float32), ((0, count - len(xi)), (0, 0)), constant_values=1)

    def check_used(self) -> None:
        """Raise `InputError` unless the file has exactly as many frames as were taken."""
        if self._taken[0] != len(self.values):
            raise InputError(f"{self.path} holds {len(self.values)} frames, and the recording has {self._taken[0]}")


def _read(path: Path) -> np.ndarray:
    from scipy.io import loadmat

    try:
        with path.open("rb") as file:
            variables = {name: value for name, value in loadmat(file).items() if not name.startswith("__")}
    except NotImplementedError:
        raise InputError(f"{path} is in MATLAB's format 7.3; save it with -v7") from None
    except Exception as error:  # SciPy raises a different type for each kind of damage.
        cause = getattr(error, "strerror", None) or f"not a MATLAB file, or damaged ({error})"
        raise InputError(f"{path}: {cause}") from None
    values = variables.get("xi_hat", variables.get("xi"))
    if values is None:
        raise InputError(f"{path} has no variable xi_hat or xi; it has: {', '.join(variables) or 'none'}")
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiu":
        raise InputError(f"{path}: ξ must be a full matrix of real numbers")
    return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
