"""Build training folders from a table of public sources.

    python build_corpus.py sources.yaml DOWNLOADS OUT

DOWNLOADS holds each source as the table names it: a clone in `OWNER/REPOSITORY`, or an unpacked Debian package in
`debian/PACKAGE`. The script says what is missing. It writes `OUT/speech/SPEAKER/`, `OUT/noise/SOURCE/` and
`OUT/CREDITS.md`.
"""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import av
import numpy as np
import yaml

from enhkit.audio import read_audio, write_audio
from enhkit.config import convert

RATE = 16000
FRAME = 512
SPEAKER_SECONDS = 480
NOISE_CLIP_SECONDS = 120
MARGIN_FRAMES = 6  # Of silence, kept at each end of an utterance.
SPEECH_RANGE_DB = 30  # A frame this far below the loud ones is a pause.
CLIPPED_SHARE = 1e-4


@dataclass
class Source:
    """One row of the table, whose head explains the keys."""

    name: str
    kind: Literal["speech", "noise"]
    origin: str
    files: str
    authors: str
    licence: str
    skip: str | None = None
    speaker: str | None = None
    quiet_db: float = 45.0

    def folder(self, downloads: Path) -> Path:
        host, name = self.origin.split(":")
        return downloads / name if host == "github" else downloads / "debian" / name

    def paths(self, downloads: Path) -> Iterator[Path]:
        folder = self.folder(downloads)
        for path in sorted(folder.glob(self.files)):
            if not (self.skip and re.search(self.skip, path.relative_to(folder).as_posix())):
                yield path

    def speaker_of(self, path: Path) -> str | None:
        """None for a Common Voice clip that is not validated, or that a listener voted down."""
        if self.speaker == "common-voice":
            return common_voice_speakers(path.parents[1]).get(path.name)
        if self.speaker is None:
            return self.name
        return f"{self.name}-{re.findall(self.speaker, path.as_posix())[-1]}"


@cache
def common_voice_speakers(folder: Path) -> dict[str, str]:
    with (folder / "validated.tsv").open(encoding="utf-8-sig", newline="") as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {row["path"]: f"cv-{row['client_id'][:12]}" for row in rows if row["down_votes"] == "0"}


def read_mono(path: Path) -> np.ndarray:
    if path.suffix != ".g722":
        return read_audio(path, RATE)[0][:, 0]
    with av.open(path, format="g722") as container:  # It has no header, and is always at 16 kHz.
        frames = [frame.to_ndarray()[0] / np.float32(32768) for frame in container.decode(audio=0)]
    return np.concatenate([np.zeros(0, np.float32), *frames])


def clean_utterance(samples: np.ndarray, quiet_db: float) -> np.ndarray | None:
    """The utterance without the silence at its ends, or None if it is short, clipped or noisy."""
    if len(samples) < RATE / 2 or np.mean(np.abs(samples) > 0.98) > CLIPPED_SHARE:
        return None
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    levels = 10 * np.log10(frames.var(1) + 1e-14)
    loud = np.percentile(levels, 95)
    speaking = np.flatnonzero(levels > loud - SPEECH_RANGE_DB)
    kept = slice(max(speaking[0] - MARGIN_FRAMES, 0), speaking[-1] + MARGIN_FRAMES + 1)
    if loud - np.percentile(levels[kept], 5) < quiet_db:
        return None
    return frames[kept].ravel()


def build(source: Source, downloads: Path, output: Path) -> Counter[str]:
    """Write one source's clips, and return the seconds of each speaker."""
    seconds: Counter[str] = Counter()
    for number, path in enumerate(source.paths(downloads)):
        group = source.speaker_of(path)
        if group is None or (source.kind == "speech" and seconds[group] > SPEAKER_SECONDS):
            continue
        samples = read_mono(path)
        if source.kind == "speech":
            clip = clean_utterance(samples, source.quiet_db)
        else:
            clip = samples[: NOISE_CLIP_SECONDS * RATE]
        if clip is not None and clip.any():
            clip = clip * (0.9 / np.abs(clip).max())
            write_audio(output / source.kind / group / f"{source.name}-{number}.wav", clip, RATE)
            seconds[group] += len(clip) / RATE
    return seconds


def main(table: Path, downloads: Path, output: Path) -> None:
    sources = convert(yaml.safe_load(table.read_bytes()), list[Source], "sources")
    missing = [
        f"{source.origin} in {source.folder(downloads)}" for source in sources if not any(source.paths(downloads))
    ]
    if missing:
        sys.exit("\n  ".join(["Clone (git clone) or unpack (apt-get download, dpkg -x) these first:", *missing]))
    rows = ["| Kind | From | Authors | Licence | Minutes | Speakers |", "|---|---|---|---|--:|--:|"]
    for source in sources:
        seconds = build(source, downloads, output)
        speakers = len(seconds) if source.kind == "speech" else ""
        cells = [
            source.kind,
            f"`{source.origin}`",
            source.authors,
            source.licence,
            f"{seconds.total() / 60:.0f}",
            speakers,
        ]
        rows.append(f"| {' | '.join(map(str, cells))} |")
        print(rows[-1], flush=True)
    (output / "CREDITS.md").write_text("\n".join(rows) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
