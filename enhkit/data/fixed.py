"""A fixed set of mixtures, written as paired folders."""

import csv
import os
import warnings
from pathlib import Path

import numpy as np

from enhkit.audio import read_audio, write_audio
from enhkit.console import ProgressBar
from enhkit.data.mixing import Mixing
from enhkit.errors import ConfigError
from enhkit.files import atomic_path
from enhkit.interfaces import Batch

TABLE = "mixtures.csv"
#: All signals of a mixture are lowered together if one of them would peak above this.
PEAK = 0.99
#: The names of the temporary files that a killed `atomic_path` leaves.
PARTIAL = f".{12 * '[0-9a-f]'}.partial"
#: A file that differs from its signal by more than two steps of 16 bits belongs to another set.
TOLERANCE = 2 / 32768


class FixedSet:
    """Mixtures 0 to `count` - 1 of `mixing` under `seed`, in `folder`. The table, written last, marks it done."""

    def __init__(self, mixing: Mixing, folder: Path, count: int, seed: int) -> None:
        self.mixing = mixing
        self.folder = folder
        self.ids = [f"mix{index:06d}" for index in range(count)]
        self.seed = seed
        sources = [f"s{number + 1}" for number in range(mixing.wanted)]
        #: The subfolders of each field.
        self.layout = {"mixture": ["mix"], "references": sources}
        if mixing.wanted == 1:
            self.layout = {"mixture": ["noisy"], "references": ["clean"]}
        if mixing.has_noise:
            self.layout["noises"] = ["noise1"]
        self.layout |= {name: [name] for name in mixing.augment.supplies}
        self.subfolders = [folder / name for names in self.layout.values() for name in names]

    def sources(self) -> list[Path]:
        """Every file that a mixture may be made from."""
        pools = [self.mixing.speech, self.mixing.noise, self.mixing.rooms.loose, self.mixing.rooms.measured]
        return [path for pool in pools if pool is not None for path in pool.files]

    def paths(self) -> list[Path]:
        """Every file of the set."""
        return [subfolder / f"{key}.wav" for key in self.ids for subfolder in self.subfolders] + [self.folder / TABLE]

    def obstacle(self) -> str | None:
        """Something in the folder that an unfinished set would not have left there."""
        if (self.folder / TABLE).exists():
            return "a finished set"
        return next((str(path.relative_to(self.folder)) for path in self._others()), None)

    def _others(self) -> list[Path]:
        """What lies in the folder or its subfolders and is no part of the set. Hidden files do not count."""
        own = {*self.subfolders, *self.paths()}
        found = (path for folder in (self.folder, *self.subfolders) for path in sorted(folder.glob("[!.]*")))
        return [path for path in found if path not in own]

    def write(self, overwrite: bool = False) -> None:
        """Without `overwrite`, a file that exists stays, and must be the one that would be written."""
        for folder in (self.folder, *self.subfolders):
            for partial in folder.glob(PARTIAL):
                partial.unlink()
        table = self.folder / TABLE
        if overwrite:
            table.unlink(missing_ok=True)
        rows = [["id", "snr_db", "files"]]
        with ProgressBar(len(self.ids)) as bar:
            for index, key in enumerate(self.ids):
                signals, row = self._draw(index)
                files = {self.folder / name / f"{key}.wav": signal for name, signal in signals.items()}
                kept = [] if overwrite else [path for path in files if os.path.lexists(path)]
                for path in kept:
                    self._verify(path, files.pop(path))
                for path, signal in files.items():
                    write_audio(path, signal, self.mixing.rate)
                rows.append([key, *row])
                bar.advance()
        if not table.exists() or _is_start_of(table, rows):
            with atomic_path(table) as partial, partial.open("w", newline="", encoding="utf-8") as sink:
                csv.writer(sink).writerows(rows)
        if others := self._others():
            warnings.warn(
                f"{len(others)} older file(s) or folder(s) are no part of the set, such as {others[0]}", stacklevel=2
            )

    def _draw(self, index: int) -> tuple[dict[str, np.ndarray], list[str]]:
        """A mixture's signals by subfolder, and its SNR and source files for the table."""
        item, files = self.mixing.draw(np.random.default_rng([self.seed, index]))
        batch = self.mixing.finish(Batch.collate([item]))
        signals: dict[str, np.ndarray] = {}
        for field, names in self.layout.items():
            signals |= zip(names, np.atleast_2d(batch[field][0].numpy()), strict=True)
        peak = max(float(np.abs(signal).max()) for signal in signals.values())
        headroom = max(1.0, peak / PEAK)
        has_snr = "noises" in batch and batch["noises"].any() and batch["references"].any()
        # Absolute paths: a spreadsheet never reads one as a formula. Bytes of a name that are not UTF-8 are escaped.
        names = [os.fsencode(os.path.abspath(file)).decode(errors="backslashreplace") for file in files]
        row = [f"{item['snr_db']:.2f}" if has_snr else "", ";".join(names)]
        return {name: signal / headroom for name, signal in signals.items()}, row

    def _verify(self, path: Path, signal: np.ndarray) -> None:
        samples, rate = read_audio(path)
        fits = (rate, samples.shape) == (self.mixing.rate, (len(signal), 1))
        if not fits or np.abs(samples[:, 0] - signal).max() > TOLERANCE:
            raise ConfigError(
                f"{self.folder} already holds another set: these settings do not give {path}. "
                "Name a new or empty folder, or give --overwrite"
            )


def _is_start_of(table: Path, rows: list[list[str]]) -> bool:
    """Whether `table` lists the first of `rows`, as it does when a set is made longer."""
    with table.open(newline="", encoding="utf-8", errors="replace") as file:
        listed = [line.partition(",")[0] for line in file]
    return len(listed) < len(rows) and listed == [row[0] for row in rows[: len(listed)]]
