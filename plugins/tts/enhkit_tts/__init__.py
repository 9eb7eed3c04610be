"""Tacotron for enhkit: speech from text, and from the phone posteriors of other speech."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit_tts.resynthesis import Resynthesizer as Resynthesizer
    from enhkit_tts.spelling import spell_out as spell_out
    from enhkit_tts.synthesis import SpeechWarning as SpeechWarning
    from enhkit_tts.synthesis import Synthesizer as Synthesizer
else:
    __getattr__, __all__ = lazy_names(
        __name__, {".synthesis": "SpeechWarning Synthesizer", ".resynthesis": "Resynthesizer", ".spelling": "spell_out"}
    )
