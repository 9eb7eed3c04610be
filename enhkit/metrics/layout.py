"""Which folders to score when a path holds a whole corpus, or what a system made of one."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from enhkit.audio import find_audio, read_audio
from enhkit.audio.corpus import FIELDS, field_folders, field_tables, list_recordings
from enhkit.errors import ConfigError, InputError

#: How `enhkit separate` names the sources of a file.
SOURCE_SUFFIX = r"(?P<key>.+)_s(?P<source>[1-9]\d?)"
#: Two files are taken for copies if this many samples agree as closely as 16 bits can.
_COMPARED_SAMPLES = 1 << 18
_COPY_TOLERANCE = 2**-14


def corpus_parts(root: Path) -> tuple[list[Path], Path | None]:
    """The references and the mixtures inside a corpus's folder or Kaldi directory. Any other path holds references."""
    if tables := field_tables(root, "references"):
        if (root / "segments").exists():
            raise ConfigError(f"{root} has a segments file, and score takes whole files: cut the segments out first")
        return tables, next(iter(field_tables(root, "mixture")), None)
    mixtures = field_folders(root, "mixture")
    if mixtures and (references := field_folders(root, "references")):
        return references, mixtures[0]
    return [root], None


def estimate_paths(root: Path, partners: Sequence[Path], mixture: Path | None) -> list[Path]:
    """Where the estimates lie under `root`: a path for each source, or one for all.

    A system that runs on a whole corpus also processes its references and its other signals. Only what it made of
    the mixtures is an estimate.

    Args:
        root: What the user gave as the system's output.
        partners: Where the references and the mixtures lie.
        mixture: Where the mixtures lie.
    """
    if field_tables(root, "references"):  # As ESPnet's inference writes them.
        return corpus_parts(root)[0]
    processed = next(iter(field_folders(root, "mixture")), None)
    if processed is None:
        return [root]
    sources = field_folders(root, "references")
    if not sources and (not partners or any((partner / processed.name).is_dir() for partner in partners)):
        return [root]  # It is one of several kinds of recording, not a part of a corpus.
    if strays := _stray_folders(root, partners):
        raise ConfigError(
            f"{root} holds {processed.name}/ and {strays[0].name}/, and either may be the estimates: "
            f"give --est {processed} or --est {strays[0]}"
        )
    if len(sources) > 1 and not all(re.fullmatch(SOURCE_SUFFIX, file.stem) for file in find_audio(processed)):
        if mixture and _is_copy(processed, mixture):
            return sources
        raise ConfigError(
            f"{root} holds {processed.name}/ beside {sources[0].name}/ and {sources[1].name}/, which may be estimates "
            f"or processed references. Give --est {processed}; or, if that is a copy of the mixtures, --mix {processed}"
        )
    warnings.warn(f"{root} is laid out as a corpus, so only {processed} is scored", stacklevel=2)
    return [processed]


def _stray_folders(root: Path, partners: Sequence[Path]) -> list[Path]:
    """Folders of audio that mirror no part of the corpus: neither a usual one, nor an input such as `far_end/`."""
    usual = {folder for field in FIELDS for folder in field_folders(root, field)}
    return [
        folder
        for folder in sorted(root.iterdir())
        if folder.is_dir() and folder not in usual and not folder.name.startswith(".") and find_audio(folder)
        if not any((partner.parent / folder.name).is_dir() and partner.parent != root for partner in partners)
    ]


def _is_copy(folder: Path, original: Path) -> bool:
    """Whether two folders hold the same sound, judged by the first recording that both have."""
    if not original.is_dir():
        return False
    copies, originals = (list_recordings(each)[0] for each in (folder, original))
    for key in sorted(copies.keys() & originals.keys()):
        with suppress(InputError):
            ours, theirs = (read_audio(files[key], stop=_COMPARED_SAMPLES)[0] for files in (copies, originals))
            return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=_COPY_TOLERANCE)
    return False
