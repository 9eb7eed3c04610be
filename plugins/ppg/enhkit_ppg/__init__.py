"""Phonetic posteriorgrams for enhkit. Importing this package does not load torch."""

from typing import TYPE_CHECKING

from enhkit.lazy import lazy_names

if TYPE_CHECKING:
    from enhkit_ppg.corpus import Corpus as Corpus
    from enhkit_ppg.corpus import Labels as Labels
    from enhkit_ppg.extractor import Extractor as Extractor
    from enhkit_ppg.graph import export_graph as export_graph
    from enhkit_ppg.mfcc import MfccEncoder as MfccEncoder
    from enhkit_ppg.model import PpgModel as PpgModel
else:
    __getattr__, __all__ = lazy_names(
        __name__,
        {
            ".corpus": "Corpus Labels",
            ".extractor": "Extractor",
            ".graph": "export_graph",
            ".mfcc": "MfccEncoder",
            ".model": "PpgModel",
        },
    )
