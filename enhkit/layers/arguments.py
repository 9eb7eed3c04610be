"""Refusing a constructor's arguments. A `ValueError` reaches the user with the path of the config's section."""

from typing import Protocol


class _Space(Protocol):
    @property
    def complex(self) -> bool: ...


def require_positive(**values: int) -> None:
    """Refuse a size or count that would build a network with a part missing: `require_positive(blocks=blocks)`."""
    for name, value in values.items():
        if value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")


def require_complex(space: _Space) -> None:
    """Refuse a `FeatureSpace` whose frames are real."""
    if not space.complex:
        raise ValueError("this separator needs an encoder with complex frames, such as stft")
