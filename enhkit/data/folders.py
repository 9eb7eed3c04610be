"""Paired folders: `noisy/` and `clean/`, or `mix/`, `s1/`, `s2/`."""

import re
from collections.abc import Mapping
from pathlib import Path

from enhkit.audio.corpus import field_folders, list_recordings
from enhkit.data.aligned import Aligned
from enhkit.data.needs import Needs
from enhkit.data.tracks import Track
from enhkit.errors import ConfigError
from enhkit.interfaces import Model

Paths = Path | list[Path]


def as_list(paths: Paths) -> list[Path]:
    return paths if isinstance(paths, list) else [paths]


def _track(folder: Path, match: str | None) -> Track:
    sources, problems = list_recordings(folder, match)
    return Track(str(folder), sources, problems=problems)


def _usual_folders(root: Path, name: str, needs: Needs) -> list[Path]:
    """A field's folders by their usual names.

    `noise/` counts only if it is needed, because in some corpora it is not the noise that is in the mixtures.
    """
    found = field_folders(root, name)
    if name not in needs.fields and [folder.name.lower() for folder in found] == ["noise"]:
        return []
    if name == "mixture" and not found:
        inside = ", ".join(path.name for path in sorted(root.iterdir()) if path.is_dir()) or "no folder"
        raise ConfigError(
            f"{root} needs one folder of mixtures, noisy/ or mix/, and holds {inside}. "
            "Name other folders with the keys mixture and references"
        )
    return found


class Folders(Aligned):
    """Recordings in paired folders: `noisy/` and `clean/`, or `mix/`, `s1/`, `s2/`.

    Files are paired by their path inside their folder, whatever the suffix. The trainer supplies `rate`, `model`,
    `training`, `needed` and `input_kinds`.

    Args:
        path: The corpus, or a list of them. Where training needs only mixtures, it may be a plain folder of those.
        mixture: The folder of mixtures inside `path`, if it has no usual name.
        references: Likewise, a folder for each source.
        noises: Likewise, for the noises.
        dereverberated: Likewise, for the references without late reverberation.
        match: A regular expression for the part of the names that pairs the files.
        seconds: The longest item, or `None` for whole recordings.
        channels: The channels to keep, counted from 0; by default all.
        rate: The sample rate of the items in Hz.
        model: The model that is trained.
        training: Whether items are random stretches, or pieces that cover each recording once.
        needed: The fields that the task needs, as keys.
        input_kinds: The kind of each further input: `aligned` or `once`.
        inputs: The folder of each further input, if it is not named after the input.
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
        needed: Mapping[str, str] | None = None,
        input_kinds: Mapping[str, str] | None = None,
        inputs: dict[str, Path] | None = None,
    ) -> None:
        try:
            re.compile(match or "")
        except re.error as error:
            raise ValueError(f"match is not a regular expression: {error}") from None
        needs = Needs.of(model, needed, input_kinds)
        named = needs.named(
            inputs, mixture=mixture, references=references, noises=noises, dereverberated=dereverberated
        )
        groups = []
        for root in as_list(path or Path()):
            if not root.is_dir():
                raise ConfigError(f"{root} is not a folder")
            folders = {name: [root / folder for folder in as_list(given)] for name, given in named.items()}
            if path is not None and not named and needs.fields <= {"mixture"} and not field_folders(root, "mixture"):
                folders = {"mixture": [root]}
            elif path is not None or mixture is None:  # Otherwise the working folder is not the corpus.
                folders |= {name: _usual_folders(root, name, needs) for name in needs.names if name not in named}
            groups.append({name: [_track(folder, match) for folder in folders.get(name, [])] for name in needs.names})
        super().__init__(groups, rate, seconds, channels, model, training, needs)
