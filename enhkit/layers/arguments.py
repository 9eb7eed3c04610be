"""Checks for a constructor's arguments. A `ValueError` reaches the user with the path of the config's section."""

from typing import Protocol


class _Space(Protocol):
    @property
    def complex(self) -> bool: ...


def require_positive(**values: int) -> None:
    """Check sizes and counts, so that a config cannot build a network with a part missing.

    Args:
        **values: Each number under the name of its config key.

    Raises:
        ValueError: One is below 1.

    Examples:
        >>> require_positive(size=64, blocks=0)
        Traceback (most recent call last):
        ValueError: blocks must be at least 1, not 0
    """
    for name, value in values.items():
        if value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")


def require_complex(space: _Space) -> None:
    """Check that the encoder gives complex frames.

    Args:
        space: The separator's `FeatureSpace`.

    Raises:
        ValueError: Its frames are real.
    """
    if not space.complex:
        raise ValueError("this separator needs an encoder with complex frames, such as stft")
