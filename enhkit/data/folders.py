"""Paired folders: `noisy/` and `clean/`, or `mix/`, `s1/`, `s2/`."""

import re
import unicodedata
from pathlib import Path

from enhkit.audio import find_audio
from enhkit.data.aligned import Aligned, Track, numbered
from enhkit.errors import ConfigError
from enhkit.interfaces import Model

Paths = Path | list[Path]


def as_list(paths: Paths) -> list[Path]:
    return paths if isinstance(paths, list) else [paths]


def _track(folder: Path, match: str | None) -> Track:
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder")
    files = find_audio(folder)
    if not files:
        raise ConfigError(f"there are no audio files in {folder}")
    sources: dict[str, Path] = {}
    problems = []
    for file in files:
        key = unicodedata.normalize("NFC", file.relative_to(folder).with_suffix("").as_posix())
        if match is not None:
            if not (found := re.search(match, key)):
                problems.append(f"{file}: its name does not hold {match}")
                continue
            key = found[1 if found.groups() else 0]
        if sources.setdefault(key, file) != file:
            problems.append(f"{file} and {sources[key]} have the same id, {key}")
    return Track(str(folder), sources, problems=problems)


def _usual_folders(root: Path, name: str, needed: bool) -> list[Path]:
    """Where a field's files are by custom. `noise/` counts only if needed: in some corpora it is not in the mixture."""
    inside = {path.name.lower(): path for path in sorted(root.iterdir()) if path.is_dir()}
    series, singles = {
        "mixture": (None, ["noisy", "mix"]),
        "references": ("s{}", ["clean"]),
        "noises": ("noise{}", ["noise"] * needed),
        "dereverberated": ("dereverb{}", ["dereverb"]),
    }[name]
    found = (series and numbered(inside.values(), series)) or [inside[word] for word in singles if word in inside]
    if name == "mixture" and len(found) != 1:
        raise ConfigError(
            f"{root} needs one folder of mixtures, noisy/ or mix/, and holds {', '.join(inside) or 'no folder'}. "
            "Name other folders with the keys mixture and references"
        )
    return found


class Folders(Aligned):
    """Files are paired by their path inside their folder, whatever the suffix, or by the part of it that fits `match`.

    `mixture`, `references`, `noises` and `dereverberated` name folders inside `path` that do not have the usual names.
    """

    def __init__(
        self,
        path: Paths | None = None,
        mixture: Path | None = None,
        references: Paths | None = None,
        noises: Paths | None = None,
        dereverberated: Paths | None = None,
        match: str | None = None,
        seconds: float | None = 4.0,
        channels: list[int] | None = None,
        rate: int = 16000,
        model: Model | None = None,
        training: bool = True,
    ) -> None:
        try:
            re.compile(match or "")
        except re.error as error:
            raise ValueError(f"match is not a regular expression: {error}") from None
        named = {"mixture": mixture, "references": references, "noises": noises, "dereverberated": dereverberated}
        needed = model.fields if model is not None else {}
        groups = []
        for root in as_list(path or Path()):
            if not root.is_dir():
                raise ConfigError(f"{root} is not a folder")
            group = {}
            for name, given in named.items():
                if given is not None:
                    folders = [root / folder for folder in as_list(given)]
                elif path is None and mixture is not None:  # The working folder is not the corpus.
                    folders = []
                else:
                    folders = _usual_folders(root, name, name in needed)
                group[name] = [_track(folder, match) for folder in folders]
            groups.append(group)
        super().__init__(groups, rate, seconds, channels, model, training)
