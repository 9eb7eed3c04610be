"""Separating people, telling who spoke when, and extracting one voice. Importing this package does not load torch."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit_talkers.encoder import VoiceEncoder as VoiceEncoder
else:
    __getattr__, __all__ = lazy_names(__name__, {".encoder": "VoiceEncoder"})
