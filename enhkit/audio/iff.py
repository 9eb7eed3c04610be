"""The chunks of WAV, RF64, W64, AIFF and CAF files: where the samples really end, and what stands beside them.

libsndfile believes the header and drops the chunks that it does not know; mutagen does not read RF64.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RF64": "little", b"FORM": "big"}
_FILE_HEADER = 12
_CHUNK_HEADER = 8
# Offsets of the two sizes in `ds64`, which is always the first chunk.
_RF64_FILE_SIZE = 20
_RF64_DATA_SIZE = 28
_SSND_HEADER = 8
_CAF_FILE_HEADER = 8
_CAF_CHUNK_HEADER = 12
_CAF_EDIT_COUNT = 4
_CAF_UNKNOWN_SIZE = (1 << 64) - 1
_W64_FILE_HEADER = 40
_W64_CHUNK_HEADER = 24
_W64_ALIGNMENT = 8
_W64_PIPE_SIZE = 1 << 62  # A file written to a pipe states more than this.
_MOST_CHUNKS = 1000
#: A file written to a pipe states about 2 or 4 GB, whatever its length.
_PIPE_SIZES = (range(0x7F000000, 0x80001000), range(0xFFFF0000, 1 << 32))
_PADDING = 512  # So few stray bytes after the samples are not taken for sound.
_TAIL = 1 << 22  # How far from the end to look for the chunks that follow samples of unknown length.
_NAME = re.compile(rb"[ -~]{4}")
_COMMON_NAME = re.compile(rb"LIST|bext|iXML|axml|cue |smpl|cart|id3 |ID3 |_PMX|JUNK|MARK|ANNO|NAME")
_APPENDED_TAG = re.compile(rb"ID3[\x02-\x04]\0|APETAGEX")


class Chunk(NamedTuple):
    """`start` and `size` are those of the content, in bytes."""

    name: bytes
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size + self.size % 2


@dataclass(frozen=True)
class Contents:
    """The bytes that hold the samples, how many of them the header states (if it does), and the other chunks."""

    samples: Chunk
    stated: int | None
    others: list[Chunk]


def read_contents(file: BinaryIO) -> Contents | None:
    """What a WAV, RF64, W64, AIFF, CAF or AU file holds; `None` for any other."""
    file.seek(0)
    header = file.read(_RF64_DATA_SIZE + 8)
    if header.startswith(b"caff"):
        return _caf_contents(file)
    if header.startswith(b"riff"):
        return _w64_contents(file)
    if header.startswith(b".snd"):  # AU has nothing after its samples.
        start = int.from_bytes(header[4:8], "big")
        stated = int.from_bytes(header[8:12], "big", signed=True)
        samples = Chunk(b"data", start, max(file.seek(0, os.SEEK_END) - start, 0))
        return Contents(samples, stated if stated >= 0 else None, [])
    order = _BYTE_ORDERS.get(header[:4])
    if order is None:
        return None
    size = file.seek(0, os.SEEK_END)
    before = []
    for data in islice(_walk(file, _FILE_HEADER, order), _MOST_CHUNKS):
        if data.name in (b"data", b"SSND"):
            break
        before.append(data)
    else:
        return None
    is_piped = any(data.size in sizes for sizes in _PIPE_SIZES)
    if header.startswith(b"RF64"):
        data = data._replace(size=int.from_bytes(header[_RF64_DATA_SIZE:], order))
        is_piped = False
    elif data.name == b"SSND":
        file.seek(data.start)
        skipped = _SSND_HEADER + int.from_bytes(file.read(4), order)
        data = Chunk(data.name, data.start + skipped, max(data.size - skipped, 0))
    end, after = _end_of_samples(file, data, size, order)
    return Contents(data._replace(size=max(end - data.start, 0)), None if is_piped else data.size, before + after)


def _caf_contents(file: BinaryIO) -> Contents | None:
    size = file.seek(0, os.SEEK_END)

    def chunk_at(position: int) -> Chunk | None:
        file.seek(min(position, size))
        header = file.read(_CAF_CHUNK_HEADER)
        if len(header) < _CAF_CHUNK_HEADER or not _NAME.match(header):
            return None
        return Chunk(header[:4], position + _CAF_CHUNK_HEADER, int.from_bytes(header[4:], "big"))

    data = chunk_at(_CAF_FILE_HEADER)
    while data is not None and data.name != b"data":
        data = chunk_at(data.start + data.size)
    if data is None:
        return None
    start = data.start + _CAF_EDIT_COUNT
    stated_end = data.start + data.size
    after = chunk_at(stated_end)
    is_size_correct = 0 <= size - stated_end < _PADDING or (after is not None and after.start + after.size <= size)
    samples = Chunk(data.name, start, max((stated_end if is_size_correct else size) - start, 0))
    return Contents(samples, None if data.size == _CAF_UNKNOWN_SIZE else max(stated_end - start, 0), [])


def _w64_contents(file: BinaryIO) -> Contents | None:
    size = file.seek(0, os.SEEK_END)

    def chunk_after(position: int) -> Chunk | None:
        position += -position % _W64_ALIGNMENT
        file.seek(min(position, size))
        header = file.read(_W64_CHUNK_HEADER)
        if len(header) < _W64_CHUNK_HEADER:
            return None
        return Chunk(header[:4], position + len(header), int.from_bytes(header[-8:], "little") - len(header))

    data = chunk_after(_W64_FILE_HEADER)
    while data is not None and data.name != b"data":
        data = chunk_after(data.start + data.size) if data.size >= 0 else None
    if data is None:
        return None
    data = data._replace(size=max(data.size, 0))
    stated_end = data.start + data.size
    after = chunk_after(stated_end)
    is_chunk = after is not None and any(after.name) and 0 <= after.size <= size - after.start
    is_size_correct = is_chunk or 0 <= size - stated_end < _W64_CHUNK_HEADER
    samples = data if is_size_correct else data._replace(size=size - data.start)
    return Contents(samples, None if data.size > _W64_PIPE_SIZE else data.size, [])


def _walk(file: BinaryIO, position: int, order: Literal["little", "big"]) -> Iterator[Chunk]:
    while True:
        file.seek(position)
        header = file.read(_CHUNK_HEADER)
        if len(header) < _CHUNK_HEADER or not _NAME.match(header):
            return
        chunk = Chunk(header[:4], position + _CHUNK_HEADER, int.from_bytes(header[4:], order))
        yield chunk
        position = chunk.end


def _end_of_samples(file: BinaryIO, data: Chunk, size: int, order: Literal["little", "big"]) -> tuple[int, list[Chunk]]:
    """The offset at which the samples end, and the chunks after them, in a file of `size` bytes."""

    def chunks_from(position: int) -> list[Chunk]:
        return list(islice(_walk(file, position, order), _MOST_CHUNKS))

    stated_end = data.start + data.size
    if stated_end <= size:
        for position in dict.fromkeys([data.end, stated_end]):  # Some writers forget the byte of padding.
            after = chunks_from(position)
            whole = [chunk for chunk in after if chunk.start + chunk.size <= size]
            if after and (_COMMON_NAME.match(after[0].name) or (whole and size - whole[-1].end < _PADDING)):
                return stated_end, whole
        file.seek(data.end)
        if size - stated_end < (_PADDING if data.size else 1) or _APPENDED_TAG.match(file.read(_CHUNK_HEADER)):
            return stated_end, []
    tail_start = file.seek(max(data.start, size - _TAIL))
    for name in islice(_COMMON_NAME.finditer(file.read()), _MOST_CHUNKS):
        after = chunks_from(tail_start + name.start())
        if after and size in (after[-1].end, after[-1].start + after[-1].size):
            return tail_start + name.start(), after
    return size, []


def is_cut(path: Path) -> bool:
    """Whether a file of one of these kinds, or an AVI, is shorter than its header says."""
    with path.open("rb") as file:
        if contents := read_contents(file):
            return contents.samples.size < (contents.stated or 0)
        file.seek(0)
        stated = int.from_bytes(file.read(_CHUNK_HEADER)[4:], "little")
        return file.seek(0, os.SEEK_END) < stated and not any(stated in sizes for sizes in _PIPE_SIZES)


def read_chunks(file: BinaryIO) -> list[tuple[bytes, bytes]]:
    """The name and content of each chunk but the samples. Empty for a file of another kind."""
    contents = read_contents(file)
    chunks = []
    for chunk in contents.others if contents else []:
        if chunk.name != b"RIFF":  # A second file, joined to the first.
            file.seek(chunk.start)
            chunks.append((chunk.name, file.read(chunk.size)))
    return chunks


def pack(name: bytes, content: bytes, order: Literal["little", "big"] = "little") -> bytes:
    """A whole chunk: its name, its size, and its content padded to an even length."""
    return name + len(content).to_bytes(4, order) + content + bytes(len(content) % 2)


def append_chunks(path: Path, chunks: Sequence[tuple[bytes, bytes]]) -> None:
    """Add chunks, as names and contents, to a finished file."""
    with path.open("r+b") as file:
        kind = file.read(4)
        order = _BYTE_ORDERS[kind]
        file.write(bytes(file.seek(0, os.SEEK_END) % 2))
        file.writelines(pack(name, content, order) for name, content in chunks)
        size = file.tell() - _CHUNK_HEADER
        offset = _RF64_FILE_SIZE if kind == b"RF64" else len(kind)
        width = 8 if kind == b"RF64" else 4
        file.seek(offset)
        file.write(size.to_bytes(width, order))
