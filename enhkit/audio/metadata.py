"""What a file holds beside its samples, and carrying it into another.

Within a family of formats (WAV chunks, ID3, Vorbis comments, MP4 atoms) everything is copied as it is. Between
families it goes through FFmpeg's view of the input: tags under FFmpeg's names, pictures and chapters.
"""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from enhkit.audio import iff, layouts, xiph
from enhkit.audio.formats import AudioInfo
from enhkit.audio.samples import AudioWarning
from enhkit.errors import InputError

#: Tags that describe how the old samples were stored, and would be wrong about the new ones.
TECHNICAL_TAG = re.compile(
    r"encoder|major_brand|minor_version|compatible_brands|vendor_id|itunsmpb|waveformatextensible_channel_mask"
    r"|(duration|bps|number_of_\w+|_statistics_\w+)(-\w+)?|id3v2_priv\..*",
    re.IGNORECASE,
)
#: The tags that FFmpeg's MOV muxer has atoms for, and those that its MP4 muxer has.
_MOV_TAGS = frozenset(
    {"title", "artist", "album", "date", "comment", "genre", "copyright", "make", "model", "location", "creation_time"}
)
MP4_TAGS = (_MOV_TAGS - {"make", "model"}) | frozenset(
    {
        "album_artist",
        "composer",
        "grouping",
        "lyrics",
        "description",
        "synopsis",
        "show",
        "episode_id",
        "network",
        "keywords",
        "media_type",
        "hd_video",
        "gapless_playback",
        "compilation",
        "track",
        "disc",
        "tmpo",
        "episode_sort",
        "season_number",
        "timecode",
    }
)
#: Chunks that hold the samples' format, padding, or a digest of the old samples.
_STRUCTURAL_CHUNKS = frozenset(
    b"fmt ,fact,ds64,data,PEAK,levl,MD5 ,ovwf,JUNK,junk,FLLR,PAD ,COMM,FVER,SSND,CHAN".split(b",")
)
_SOFTWARE_ONLY = re.compile(rb"INFOISFT....[^\0]*\0*", re.DOTALL)
_WAV_FORMATS = ("WAV", "WAVEX", "RF64")
_PICTURE_TYPES = {"mjpeg": "jpeg"}


class Picture(NamedTuple):
    """`kind` is FFmpeg's name for its role, such as "Cover (front)"."""

    data: bytes
    mime: str
    kind: str = ""
    description: str = ""
    file_name: str = ""


class Chapter(NamedTuple):
    """Times are in seconds from sample 0."""

    start: float
    end: float
    tags: dict[str, str]


@dataclass(frozen=True)
class Common:
    """Metadata in the terms that all formats share."""

    tags: dict[str, str] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    chapters: list[Chapter] = field(default_factory=list)


def without_technical_tags(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not TECHNICAL_TAG.fullmatch(key)}


class Metadata:
    """The metadata of the file that `like` was read from. Each part is read when it is first needed."""

    def __init__(self, like: AudioInfo) -> None:
        self.like = like
        original = like.original
        self.path = original.path if original and original.path.is_file() else None

    @cached_property
    def chunks(self) -> list[tuple[bytes, bytes]]:
        """The names and contents of a WAV's or AIFF's chunks that describe the recording."""
        if self.path is None:
            return []
        with self.path.open("rb") as file:
            chunks = iff.read_chunks(file)
        return [
            (name, content)
            for name, content in chunks
            if name not in _STRUCTURAL_CHUNKS and not _SOFTWARE_ONLY.fullmatch(content)
        ]

    @cached_property
    def is_empty(self) -> bool:
        """True only if there is surely none. This needs neither FFmpeg nor mutagen."""
        if self.path is None or self.like.format in ("NIST", "RAW"):
            return True
        if self.like.format in (*_WAV_FORMATS, "AIFF"):
            return not self.chunks
        return self.like.format == "FLAC" and not xiph.flac_has_metadata(self.path)

    @cached_property
    def common(self) -> Common:
        """The tags, pictures and chapters, as FFmpeg sees them."""
        original = self.like.original
        if self.is_empty or original is None:
            return Common()
        from enhkit.audio.containers import MATROSKA, MP4, is_cover, open_input

        try:
            with open_input(original.path, str(original.path)) as container:
                tags = dict(container.metadata)
                start = original.start if container.format.name in (MP4, MATROSKA) else 0.0
                if container.format.name == "ogg":
                    tags |= container.streams[original.stream or 0].metadata
                pictures = [_picture(container, stream) for stream in container.streams if is_cover(stream)]
                chapters = [_chapter(chapter, start) for chapter in container.chapters()]
        except InputError:  # A format that only libsndfile knows.
            return Common()
        for name, content in self.chunks:
            if name.lower() == b"id3 ":  # FFmpeg passes over it in a WAV that has an INFO list too.
                from enhkit.audio.tagging import read_id3

                tags |= read_id3(content)
        # Matroska and Vorbis comments have their names in capitals, and know no difference.
        tags = {key.lower() if key.isupper() else key: value for key, value in without_technical_tags(tags).items()}
        return Common(tags, [picture for picture in pictures if picture.data], chapters)

    def needs_mdta(self, muxer: str) -> bool:
        """Whether the tags need QuickTime's free-form keys, as a phone's do. FFmpeg writes either those or a cover."""
        tags = self.common.tags
        if muxer == "ipod" or self.common.pictures:
            return False
        has_phone_keys = any(key.startswith("com.") for key in tags)
        return has_phone_keys or (muxer == "mov" and any(key.partition("-")[0] not in _MOV_TAGS for key in tags))

    def put_in_header(self, output: Any, start: float) -> None:
        """Give an MP4 or Matroska container of PyAV's what it can hold. Its sample 0 is at `start` seconds."""
        output.metadata.update(self.common.tags)
        output.set_chapters(
            [
                {
                    "id": number,
                    "start": max(round(1000 * (chapter.start + start)), 0),
                    "end": max(round(1000 * (chapter.end + start)), 0),
                    "time_base": Fraction(1, 1000),
                    "metadata": chapter.tags,
                }
                for number, chapter in enumerate(self.common.chapters, 1)
            ]
        )
        if output.format.name == "matroska":
            for picture in self.common.pictures:
                suffix = picture.mime.partition("/")[2].replace("jpeg", "jpg")
                name = picture.file_name or f"cover.{suffix}"
                output.add_attachment(name, picture.mime, picture.data)

    def put_in_file(self, path: Path, info: AudioInfo, name: str) -> None:
        """Add to the finished file `path`, which `info` describes, what its encoder has not written."""
        needs_mask = info.format == "FLAC" and info.layout is not None and info.layout not in layouts.USUAL
        if (self.is_empty and not needs_mask) or info.format in ("MATROSKA", "WEBM", "CAF", "AU", "NIST", "W64"):
            return
        is_wav = info.format in _WAV_FORMATS
        if (is_wav and self.like.format in _WAV_FORMATS) or info.format == self.like.format == "AIFF":
            from enhkit.audio.broadcast import adapt_chunks

            iff.append_chunks(path, adapt_chunks(self.chunks, self.like, info))
            return
        from mutagen import MutagenError

        from enhkit.audio import tagging

        try:
            tagging.write_tags(path, info, self)
        except (MutagenError, ValueError) as error:
            if isinstance(error.__cause__ or error.__context__, OSError):
                raise
            warnings.warn(f"{name}: the input's tags could not be copied ({error})", AudioWarning, stacklevel=1)


def _picture(container: Any, stream: Any) -> Picture:
    codec = stream.codec_context.codec.canonical_name if stream.codec_context else "jpeg"
    tags = stream.metadata
    mime = tags.get("mimetype", f"image/{_PICTURE_TYPES.get(codec, codec)}")
    data = bytes(next(container.demux(stream)))  # Pictures come first, in the order of their streams.
    return Picture(data, mime, tags.get("comment", ""), tags.get("title", ""), tags.get("filename", ""))


def _chapter(chapter: Any, start: float) -> Chapter:
    begin = max(float(chapter["start"] * chapter["time_base"]) - start, 0.0)
    end = max(float(chapter["end"] * chapter["time_base"]) - start, begin)
    return Chapter(begin, end, chapter["metadata"])
