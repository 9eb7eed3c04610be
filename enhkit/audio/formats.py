"""The kinds of audio file, and finding them in folders."""

import os
from dataclasses import dataclass
from pathlib import Path

from enhkit.errors import InputError

#: The container that each suffix is written as, by libsndfile's name for it. FFmpeg writes M4A.
CONTAINERS = {
    ".wav": "WAV",
    ".wave": "WAV",
    ".bwf": "WAV",
    ".rf64": "RF64",
    ".w64": "W64",
    ".flac": "FLAC",
    ".aif": "AIFF",
    ".aiff": "AIFF",
    ".aifc": "AIFF",
    ".au": "AU",
    ".caf": "CAF",
    ".sph": "NIST",
    ".mp3": "MP3",
    ".ogg": "OGG",
    ".oga": "OGG",
    ".opus": "OGG",
    ".m4a": "M4A",
}
WRITABLE_SUFFIXES = frozenset(CONTAINERS)
_READ_ONLY = (
    ".3g2 .3ga .3gp .3gpp .aac .ac3 .amr .ape .asf .avi .awb .eac3 .flv .g722 .gsm .m2ts .m4b .m4v .mka .mkv .mov "
    ".mp2 .mp4 .mpeg .mpg .mpga .mts .ogv .qta .spx .ts .weba .webm .wma .wmv .wv"
)
AUDIO_SUFFIXES = WRITABLE_SUFFIXES | frozenset(_READ_ONLY.split())


@dataclass(frozen=True)
class AudioInfo:
    """`format` and `subtype` are soundfile's names (`WAV`, `PCM_24`), or else FFmpeg's in capitals (`AAC`)."""

    rate: int
    channels: int
    num_samples: int
    format: str = "WAV"
    subtype: str = "PCM_16"

    @property
    def seconds(self) -> float:
        return self.num_samples / self.rate


def find_audio(folder: str | Path) -> list[Path]:
    """Every audio or video file under `folder`, sorted. Links are followed; hidden files and folders are left out."""
    return sorted(_walk(Path(folder), frozenset()))


def _walk(folder: Path, ancestors: frozenset[Path]) -> list[Path]:
    real = folder.resolve()
    if real in ancestors:
        return []
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    found = []
    for entry in entries:
        path = folder / entry.name
        if entry.is_dir():
            found += _walk(path, ancestors | {real})
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            found.append(path)
    return found
