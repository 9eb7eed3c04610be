"""Tags, pictures and chapters through mutagen: ID3, Vorbis comments and MP4 atoms."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import mutagen
from mutagen import asf, flac, id3, mp3, mp4

from enhkit.audio import broadcast, iff, layouts
from enhkit.audio.formats import AudioInfo
from enhkit.audio.metadata import MP4_TAGS, TECHNICAL_TAG, Common, Metadata, Picture

_MASK = "WAVEFORMATEXTENSIBLE_CHANNEL_MASK"
_PICTURE_COMMENT = "METADATA_BLOCK_PICTURE"
#: From FFmpeg's names of tags to those of each family, where they differ.
_VORBIS_NAMES = {"album_artist": "albumartist", "track": "tracknumber", "disc": "discnumber"}
_ID3_NAMES = {
    "album": "TALB",
    "album_artist": "TPE2",
    "album-sort": "TSOA",
    "artist": "TPE1",
    "artist-sort": "TSOP",
    "bpm": "TBPM",
    "compilation": "TCMP",
    "composer": "TCOM",
    "copyright": "TCOP",
    "date": "TDRC",
    "disc": "TPOS",
    "encoded_by": "TENC",
    "genre": "TCON",
    "grouping": "TIT1",
    "isrc": "TSRC",
    "language": "TLAN",
    "performer": "TPE3",
    "publisher": "TPUB",
    "title": "TIT2",
    "title-sort": "TSOT",
    "track": "TRCK",
}
_PICTURE_KINDS = {"Other": id3.PictureType.OTHER, "Cover (back)": id3.PictureType.COVER_BACK}
_VORBIS_KEY = re.compile(r"[ -<>-}]+")
_FLAC_APPLICATION_BLOCK = 2
#: Players decode every Opus file at this rate.
_OPUS_RATE = 48000
#: ID3's table of contents counts its chapters in one byte.
_MAX_LISTED_CHAPTERS = 255


def flac_layout(path: Path) -> layouts.Layout:
    """The loudspeakers that a FLAC names in its comments; empty if it names none."""
    try:
        return layouts.from_mask(int(flac.FLAC(path)[_MASK][0], 16))
    except (mutagen.MutagenError, KeyError, ValueError):
        return ()


def stated_seconds(path: Path, container: str) -> float:
    """The duration that the first header of an `mp3` or `asf` file states; 0 if it cannot be read."""
    try:
        info: Any = {"mp3": mp3.MP3, "asf": asf.ASF}[container](path).info
    except mutagen.MutagenError:
        return 0.0
    return info.length


def read_id3(content: bytes) -> dict[str, str]:
    """The texts in an ID3 tag, under FFmpeg's names."""
    try:
        frames = id3.ID3(io.BytesIO(content))
    except mutagen.MutagenError:
        return {}
    tags = {name: str(frames[key].text[0]) for name, key in _ID3_NAMES.items() if key in frames and frames[key].text}
    for name, key in {"comment": "COMM", "lyrics": "USLT"}.items():
        if texts := [str(frame) for frame in frames.getall(key) if not frame.desc]:
            tags[name] = texts[0]
    return tags | {frame.desc: str(frame) for frame in frames.getall("TXXX")}


def write_tags(path: Path, info: AudioInfo, metadata: Metadata) -> None:
    """Put `metadata` into the finished file `path`, which `info` describes."""
    source = _load(metadata)
    if info.format in ("FLAC", "OGG"):
        _write_comments(path, info, metadata, source)
    elif info.format in ("M4A", "MP4", "MOV"):
        _write_atoms(path, info, metadata, source)
    elif info.format == "MP3":
        _save_id3(_as_id3(metadata, source, info), path)
    elif info.format == "AIFF":
        iff.append_chunks(path, _id3_chunks(b"ID3 ", _as_id3(metadata, source, info)))
    else:
        _write_chunks(path, info, metadata, source)


def _load(metadata: Metadata) -> Any:
    """The input as mutagen sees it, or `None`."""
    try:
        return None if metadata.is_empty else mutagen.File(metadata.path)
    except mutagen.MutagenError:  # FFmpeg may still read its tags.
        return None


def _tags_at_rate(metadata: Metadata, info: AudioInfo) -> dict[str, str]:
    """The common tags, with a BWF timecode counted in the samples of the file `info`."""
    tags = dict(metadata.common.tags)
    if tags.get("time_reference", "").isdecimal():
        rate = _OPUS_RATE if info.subtype == "OPUS" else info.rate
        source_rate = _OPUS_RATE if metadata.like.subtype == "OPUS" else metadata.like.rate
        tags["time_reference"] = str(round(int(tags["time_reference"]) * rate / source_rate))
    return tags


def _kind(picture: Picture) -> int:
    return _PICTURE_KINDS.get(picture.kind, id3.PictureType.COVER_FRONT)


def _write_comments(path: Path, info: AudioInfo, metadata: Metadata, source: Any) -> None:
    if source is not None and isinstance(source.tags, list):  # Only Vorbis comments are a list of pairs.
        comments = [(key, value) for key, value in source.tags if key.upper() != _PICTURE_COMMENT]
        encoded = [value for key, value in source.tags if key.upper() == _PICTURE_COMMENT]
        pictures = [flac.Picture(base64.b64decode(text)) for text in encoded]
        pictures += getattr(source, "pictures", [])
    else:
        comments = [(_VORBIS_NAMES.get(key, key).upper(), text) for key, text in _tags_at_rate(metadata, info).items()]
        comments += _chapter_comments(metadata.common)
        pictures = [_flac_picture(picture) for picture in metadata.common.pictures]
    file = mutagen.File(path)
    if file.tags is None:
        file.add_tags()
    file.tags.extend(
        pair for pair in comments if _VORBIS_KEY.fullmatch(pair[0]) and not TECHNICAL_TAG.fullmatch(pair[0])
    )
    if info.layout and info.layout not in layouts.USUAL and "flac" in type(file).__name__.lower():
        file.tags[_MASK] = f"0x{layouts.to_mask(info.layout):04X}"
    if info.format == "OGG":
        file.tags.extend((_PICTURE_COMMENT, base64.b64encode(picture.write()).decode()) for picture in pictures)
    else:
        file.metadata_blocks += pictures
        for block in getattr(source, "metadata_blocks", []):
            is_application = block.code == _FLAC_APPLICATION_BLOCK
            if is_application or (block.code == flac.CueSheet.code and info.rate == metadata.like.rate):
                file.metadata_blocks.append(block)
    file.save()


def _chapter_comments(common: Common) -> list[tuple[str, str]]:
    comments = []
    for number, chapter in enumerate(common.chapters):
        minutes, milliseconds = divmod(round(1000 * chapter.start), 60_000)
        comments.append((f"CHAPTER{number:03}", f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"))
        if "title" in chapter.tags:
            comments.append((f"CHAPTER{number:03}NAME", chapter.tags["title"]))
    return comments


def _flac_picture(picture: Picture) -> flac.Picture:
    block = flac.Picture()
    block.data = picture.data
    block.mime = picture.mime
    block.type = _kind(picture)
    block.desc = picture.description
    return block


def _write_atoms(path: Path, info: AudioInfo, metadata: Metadata, source: Any) -> None:
    """Add the covers and free-form tags that FFmpeg's muxer has left out."""
    if metadata.needs_mdta("ipod" if info.format == "M4A" else info.format.lower()):
        return
    atoms: dict[str, Any] = {}
    if isinstance(source, mp4.MP4) and source.tags and all(len(key) >= 4 and key[0] != "\0" for key in source.tags):
        atoms = {key: value for key, value in source.tags.items() if not TECHNICAL_TAG.fullmatch(key.split(":")[-1])}
        atoms.pop("\xa9too", None)  # The name of the old encoder.
    else:
        for key, text in _tags_at_rate(metadata, info).items():
            if key.startswith("lyrics"):
                atoms["\xa9lyr"] = [text]
            elif key.partition("-")[0] not in MP4_TAGS and key.isascii():
                atoms[f"----:com.apple.iTunes:{key}"] = [text.encode()]
    formats = {"image/jpeg": mp4.MP4Cover.FORMAT_JPEG, "image/png": mp4.MP4Cover.FORMAT_PNG}
    pictures = [picture for picture in metadata.common.pictures if picture.mime in formats]
    if pictures:
        atoms["covr"] = [mp4.MP4Cover(picture.data, formats[picture.mime]) for picture in pictures]
    if atoms:
        file = mp4.MP4(path)
        file.update(atoms)
        file.save()


def _as_id3(metadata: Metadata, source: Any, info: AudioInfo) -> id3.ID3:
    """The input's own ID3 frames, and frames for whatever else it holds."""
    frames = id3.ID3()
    has_id3 = source is not None and isinstance(source.tags, id3.ID3)
    if not has_id3 or metadata.chunks:
        _add_tags(frames, _tags_at_rate(metadata, info))
        _add_pictures_and_chapters(frames, metadata.common)
    if has_id3:
        frames.version = source.tags.version
        for frame in source.tags.values():
            if not TECHNICAL_TAG.fullmatch(getattr(frame, "desc", "")):
                frames.add(frame)
    return frames


def _add_tags(frames: Any, tags: dict[str, str]) -> None:
    for key, text in tags.items():
        if key == "comment":
            frames.add(id3.COMM(encoding=id3.Encoding.UTF8, lang="eng", text=text))
        elif key.startswith("lyrics"):
            frames.add(id3.USLT(encoding=id3.Encoding.UTF8, lang="eng", text=text))
        elif key in _ID3_NAMES:
            frames.add(id3.Frames[_ID3_NAMES[key]](encoding=id3.Encoding.UTF8, text=text))
        else:
            frames.add(id3.TXXX(encoding=id3.Encoding.UTF8, desc=key, text=text))


def _add_pictures_and_chapters(frames: Any, common: Common) -> None:
    for picture in common.pictures:
        frame: Any = id3.APIC(id3.Encoding.UTF8, picture.mime, _kind(picture), picture.description, picture.data)
        while frame.HashKey in frames:  # ID3 tells pictures apart by their descriptions.
            frame.desc += " "
        frames.add(frame)
    names = [f"ch{number}" for number in range(len(common.chapters))]
    for name, chapter in zip(names, common.chapters, strict=True):
        titles = [id3.TIT2(encoding=id3.Encoding.UTF8, text=chapter.tags["title"])] if "title" in chapter.tags else []
        start = round(1000 * chapter.start)
        end = round(1000 * chapter.end)
        frames.add(id3.CHAP(element_id=name, start_time=start, end_time=end, sub_frames=titles))
    if names:
        flags = id3.CTOCFlags.TOP_LEVEL | id3.CTOCFlags.ORDERED
        frames.add(id3.CTOC(element_id="toc", flags=flags, child_element_ids=names[:_MAX_LISTED_CHAPTERS]))


def _save_id3(frames: Any, target: Path | io.BytesIO) -> None:
    """In version 2.3 if the input had that, since older players read no other."""
    if not frames:
        return
    if frames.version < (2, 4):
        frames.update_to_v23()
    frames.save(target, v2_version=max(frames.version[1], 3), padding=lambda _: 0)


def _id3_chunks(name: bytes, frames: id3.ID3) -> broadcast.Chunks:
    file = io.BytesIO()
    _save_id3(frames, file)
    return [(name, file.getvalue())] if frames else []


def _write_chunks(path: Path, info: AudioInfo, metadata: Metadata, source: Any) -> None:
    """A WAV's own chunks, and an ID3 tag if there is more than they can hold."""
    common = metadata.common
    tags = _tags_at_rate(metadata, info)
    chunks = broadcast.tag_chunks(tags, info.rate) if tags else []
    points = [(round(chapter.start * info.rate), chapter.tags.get("title", "")) for chapter in common.chapters]
    chunks += broadcast.cue_chunks(points)
    if common.pictures or set(tags) - broadcast.INFO_TAGS - broadcast.BEXT_TAGS:
        frames: Any = _as_id3(metadata, source, info)
        frames.delall("CHAP")
        frames.delall("CTOC")
        chunks += _id3_chunks(b"id3 ", frames)
    iff.append_chunks(path, chunks)
