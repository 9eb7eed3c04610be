"""Quick looks at FLAC and Ogg files, so that FFmpeg and mutagen are loaded only for those that need them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Kinds of FLAC metadata block (RFC 9639, 8.1).
_STREAMINFO = 0
_PADDING = 1
_SEEKTABLE = 3
_VORBIS_COMMENT = 4
_MAX_BLOCK_SIZE = slice(2, 4)  # In STREAMINFO.
_LAST_BLOCK = 0x80
_ENCODER_ONLY = re.compile(rb"\0\0\0\0|\x01\0\0\0....encoder=.*", re.IGNORECASE | re.DOTALL)
_FRAME_START = 3  # Bytes: the sync code, the block size and the rate.
_FLAC_HEADER = b"fLaC\0\0\0\x22"  # The signature, and the start of a STREAMINFO block of 34 bytes.
_SCAN = 1 << 20

# Of Ogg (RFC 3533, 6).
_PAGE_HEADER = 27
_LONGEST_PAGE = 65_307
_FLAGS = 5
_SERIAL = slice(14, 18)
_FIRST_PAGE = 0x02
_LAST_PAGE = 0x04


def _flac_blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The kind and content of each metadata block. The file is left at its first frame."""
    while header := file.read(4):
        yield header[0] & ~_LAST_BLOCK, file.read(int.from_bytes(header[1:], "big"))
        if header[0] & _LAST_BLOCK:
            return


def flac_has_metadata(path: Path) -> bool:
    """Whether a FLAC holds more than its samples and the name of its encoder."""
    with path.open("rb") as file:
        if file.read(4) != b"fLaC":
            return True
        for kind, content in _flac_blocks(file):
            if kind == _VORBIS_COMMENT:
                vendor_end = 4 + int.from_bytes(content[:4], "little")
                if not _ENCODER_ONLY.fullmatch(content, vendor_end):
                    return True
            elif kind not in (_STREAMINFO, _PADDING, _SEEKTABLE):
                return True
    return False


def flac_is_uniform(path: Path, num_samples: int) -> bool:
    """Whether a FLAC has as many frames like its first as `num_samples` need, and no second header.

    libsndfile overlooks a change of rate, and stops at the end of the first of several joined files.
    """
    with path.open("rb") as file:
        if file.read(4) != b"fLaC":
            return False
        stream_info = dict(_flac_blocks(file)).get(_STREAMINFO, b"")
        block_size = int.from_bytes(stream_info[_MAX_BLOCK_SIZE], "big")
        frame_start = carried = file.read(_FRAME_START)
        found = 1
        while piece := file.read(_SCAN):
            found += (carried[1:] + piece).count(frame_start)
            carried = piece[-_FRAME_START:]
            if _FLAC_HEADER in piece:
                return False
        by_chance = 2 + file.tell() // _SCAN  # Compressed audio holds a frame's first bytes now and then.
    return 0 <= found - num_samples // max(block_size, 1) <= by_chance


def _page_size(page: bytes) -> int:
    segments = page[_PAGE_HEADER - 1] if len(page) >= _PAGE_HEADER else 0
    return _PAGE_HEADER + segments + sum(page[_PAGE_HEADER : _PAGE_HEADER + segments])


def _last_page(file: BinaryIO) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - _LONGEST_PAGE, 0))
    tail = file.read()
    return tail[max(tail.rfind(b"OggS\0"), 0) :]


def ogg_is_one_stream(path: Path) -> bool:
    """Whether an Ogg file has no second stream beside its first, or after it."""
    with path.open("rb") as file:
        start = file.read(1024)
        second = start[_page_size(start) :]
    return len(second) > _FLAGS and not second[_FLAGS] & _FIRST_PAGE and ogg_ends_as_it_began(path)


def ogg_ends_as_it_began(path: Path) -> bool:
    """Whether the first and the last page of an Ogg file belong to one stream."""
    with path.open("rb") as file:
        return file.read(_PAGE_HEADER)[_SERIAL] == _last_page(file)[_SERIAL]


def ogg_is_cut(path: Path) -> bool:
    """Whether an Ogg file lacks the page that ends a stream, or a part of it."""
    with path.open("rb") as file:
        page = _last_page(file)
    return len(page) < _page_size(page) or not page[_FLAGS] & _LAST_PAGE
