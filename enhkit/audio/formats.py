"""The kinds of audio and video file, and finding them in folders."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from enhkit.audio.layouts import Layout
from enhkit.audio.samples import SAMPLE_BYTES
from enhkit.audio.sources import Source
from enhkit.errors import InputError

#: The container that each suffix is written as.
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
    ".m4b": "M4A",
    ".mp4": "MP4",
    ".m4v": "MP4",
    ".mov": "MOV",
    ".mkv": "MATROSKA",
    ".mka": "MATROSKA",
    ".webm": "WEBM",
    ".weba": "WEBM",
}
#: The suffixes of the outputs that keep an input's picture.
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm"})
#: The suffixes that `AudioWriter` can write.
WRITABLE_SUFFIXES = frozenset(CONTAINERS)
_READ_ONLY = (
    ".3g2 .3ga .3gp .3gpp .aac .ac3 .amr .ape .asf .avi .awb .eac3 .flv .g722 .gsm .m2ts .mp2 .mpeg .mpg .mpga .mts "
    ".ogv .qta .spx .ts .wma .wmv .wv"
)
#: The suffixes that count as audio or video in a folder.
AUDIO_SUFFIXES = WRITABLE_SUFFIXES | frozenset(_READ_ONLY.split())


@dataclass(frozen=True, slots=True)
class Original:
    """The file that a recording was read from, where a writer finds its tags, its picture and its other streams."""

    path: Path
    #: Whose permissions an output must not exceed; `None` for a pipe.
    status: os.stat_result | None = None
    #: FFmpeg's name for the codec, unless it is PCM in a file of libsndfile's.
    codec: str | None = None
    #: The track's index among all streams, if FFmpeg read it.
    stream: int | None = None
    #: The time stamp of sample 0, in seconds.
    start: float = 0.0
    #: The file does not hide its encoder's delay, so the samples begin with it.
    shows_delay: bool = False


@dataclass(frozen=True)
class AudioInfo:
    """The properties of a recording. Given to a writer as `like`, it passes on all that the output can hold.

    Args:
        rate: The sample rate in Hz.
        channels: The number of channels.
        num_samples: The length of each channel.
        format: The container, by soundfile's name (`WAV`) or else FFmpeg's.
        subtype: The encoding, likewise: `PCM_24`, `AAC`.
        layout: Each channel's loudspeaker as FFmpeg names it (`FL`, `FR`, `FC`, `LFE`, ...), or `None` if the file does
            not say.
        original: The file that it was read from, where a writer finds its tags and its picture.

    Examples:
        >>> AudioInfo(rate=16000, channels=1, num_samples=8000).seconds
        0.5
    """

    rate: int
    channels: int
    num_samples: int
    format: str = "WAV"
    subtype: str = "PCM_16"
    layout: Layout | None = field(default=None, compare=False)
    original: Original | None = field(default=None, compare=False, repr=False)

    @property
    def seconds(self) -> float:
        """The duration."""
        return self.num_samples / self.rate

    @property
    def lossy(self) -> bool:
        """Whether the codec changes the waveform, and so its peaks, by more than rounding."""
        return self.subtype not in SAMPLE_BYTES and not self.subtype.startswith("ALAC")


def output_suffix(source: Source) -> str:
    """Choose the suffix for a result.

    Args:
        source: The recording that it is made from.

    Returns:
        The source's own suffix if that format can be written, and otherwise `.wav`.

    Examples:
        >>> output_suffix("talk.mp4"), output_suffix("talk.wma")
        ('.mp4', '.wav')
    """
    suffix = Path(source).suffix if isinstance(source, str | Path) else ""
    return suffix if suffix.lower() in WRITABLE_SUFFIXES else ".wav"


def find_audio(folder: str | Path) -> list[Path]:
    """Find every audio or video file under a folder, by its suffix.

    Args:
        folder: It is searched recursively. Links are followed; hidden files and folders are left out.

    Returns:
        The files, sorted.

    Raises:
        InputError: A folder cannot be read.
    """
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
        is_folder = os.path.isdir(path) if entry.is_symlink() else entry.is_dir()  # `is_dir` fails on a looping link.
        if is_folder:
            found += _walk(path, ancestors | {real})
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            found.append(path)
    return found
