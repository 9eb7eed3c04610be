"""Scores as JSON and CSV files, and joining the JSON files of shards."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from enhkit.errors import ConfigError
from enhkit.files import atomic_path
from enhkit.metrics.pairing import UNPROCESSED
from enhkit.metrics.scores import Scores
from enhkit.metrics.scoring import Row


def _section(scores: Scores, system: str) -> dict[str, Any]:
    rows = scores.rows[system]
    means = {column: scores.mean(system, column) for column in scores.columns}
    return {
        "name": system,
        "mean": {column: mean.value for column, mean in means.items()},
        "count": {column: mean.count for column, mean in means.items()},
        "margin": {column: mean.margin for column, mean in means.items()},
        "files": {key: {column: row.values.get(column) for column in scores.columns} for key, row in rows.items()},
        "missing": {key: row.missing for key, row in rows.items() if row.missing},
        "errors": {key: row.error for key, row in rows.items() if row.error},
        "failures": {key: row.failure for key, row in rows.items() if row.failure},
        "delay_ms": {key: row.delay_ms for key, row in rows.items() if row.delay_ms},
        "weights": {key: row.weights for key, row in rows.items() if row.weights},
    }


def write_json(scores: Scores, path: Path) -> None:
    """One system's section is the top level; several lie under `systems`."""
    sections = {system: _section(scores, system) for system in scores.systems}
    document = next(iter(sections.values())) if len(sections) == 1 else {"systems": sections}
    if UNPROCESSED in scores.rows:
        document[UNPROCESSED] = _section(scores, UNPROCESSED)
    document |= {"higher_is_better": scores.columns, "shard": scores.shard, "aligned": scores.aligned}
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Scores:
    """The scores that `write_json` wrote."""
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
        sections = list(document["systems"].values()) if "systems" in document else [document]
        sections = [document[UNPROCESSED], *sections] if UNPROCESSED in document else sections
        rows = {section["name"]: {key: _row(section, key) for key in section["files"]} for section in sections}
        index, count = map(int, document["shard"] or (1, 1))
        return Scores(dict(document["higher_is_better"]), rows, (index, count), document.get("aligned", False))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ConfigError(f"{path} is not what `enhkit score --json` writes: {type(error).__name__}: {error}") from None


def _row(section: dict[str, Any], key: str) -> Row:
    values = {column: float(value) for column, value in section["files"][key].items() if value is not None}
    return Row(
        values,
        missing=section["missing"].get(key, {}),
        weights=section["weights"].get(key, {}),
        error=section["errors"].get(key),
        failure=section.get("failures", {}).get(key),
        delay_ms=float(section.get("delay_ms", {}).get(key, 0)),
    )


def merge_shards(paths: Sequence[Path]) -> Scores:
    """The scores of a whole run. Every shard must be there once."""
    shards = [read_json(path) for path in paths]
    first = shards[0]
    places = sorted(shard.shard or (1, 1) for shard in shards)
    count = places[-1][1]
    if len(places) != count or places != [(index, count) for index in range(1, count + 1)]:
        given = ", ".join(f"{index}/{total}" for index, total in places)
        raise ConfigError(f"merging needs each of the {count} shard(s) once, and these files hold {given}")
    rows: dict[str, dict[str, Row]] = {system: {} for system in first.rows}
    for path, shard in zip(paths, shards, strict=True):
        if shard.columns != first.columns or shard.rows.keys() != first.rows.keys() or shard.aligned != first.aligned:
            raise ConfigError(
                f"{path} and {paths[0]} differ in metrics, systems or --no-align: they are not of one run"
            )
        for system, own in shard.rows.items():
            if repeated := own.keys() & rows[system].keys():
                raise ConfigError(f"{min(repeated)} is in {path} and in another shard: the files changed between jobs")
            rows[system] |= own
    in_order = {system: dict(sorted(own.items())) for system, own in rows.items()}
    return Scores(first.columns, in_order, aligned=first.aligned)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from reading a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def write_csv(scores: Scores, path: Path) -> None:
    """A row for each system and recording. A missing score is an empty cell, with its reason under `notes`."""
    notes: dict[tuple[str, str], list[str]] = {}
    for system, key, cause, _ in scores.problems():
        notes.setdefault((system, key), []).append(cause)
    with (
        atomic_path(path) as partial,
        partial.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as sink,
    ):
        writer = csv.writer(sink)
        writer.writerow(["system", "id", *map(_as_text, scores.columns), "notes", "delay_ms"])
        for system, rows in scores.rows.items():
            for key, row in rows.items():
                note = "; ".join(notes.get((system, key), []))
                values = map(row.values.get, scores.columns)
                writer.writerow([_as_text(system), _as_text(key), *values, _as_text(note), row.delay_ms])
