"""Link the DNS corpus into DATA/{train,valid}/{speech,noise} and DATA/{no_reverb,with_reverb}/{noisy,clean}."""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

from enhkit import ConfigError, EnhkitError
from enhkit.audio import find_audio

VALID_ONE_IN = 50  # One reader or noise clip in this many is held out for validation.


def reader_of(file: Path) -> str:
    """The reader in a speech file's name; a file without one is a group of its own."""
    found = re.search(r"reader_\d+", file.name)
    return found[0] if found else file.stem


def split(folder: Path, kind: str, group_of: Callable[[Path], str]) -> Iterator[tuple[Path, Path]]:
    """Each file and its link. A group gets a subfolder and lies on one side only."""
    groups = defaultdict(list)
    for file in find_audio(folder):
        groups[group_of(file)].append(file)
    if len(groups) < 2:
        raise ConfigError(f"{folder} needs at least two {kind} sources, one of them for validation")
    for place, group in enumerate(sorted(groups)):
        side = "train" if place % VALID_ONE_IN else "valid"
        for file in groups[group]:
            yield file, Path(side, kind, group, file.relative_to(folder))


def paired_for_test(synthetic: Path) -> Iterator[tuple[Path, Path]]:
    """Each test file and its link. A noisy file and its reference share only the end of their names, which is kept."""
    for name, kind in product(("no_reverb", "with_reverb"), ("noisy", "clean")):
        for file in find_audio(synthetic / name / kind):
            if not (found := re.search(r"fileid_\d+$", file.stem)):
                raise ConfigError(f"{file}: the name of a test file ends in fileid_<number>")
            yield file, Path(name, kind, found[0] + file.suffix)


def prepare(corpus: Path, data: Path) -> None:
    links = [
        *split(corpus / "clean", "speech", reader_of),
        *split(corpus / "noise", "noise", lambda file: file.stem),
        *paired_for_test(corpus / "test_set/synthetic"),
    ]
    for name in ("train", "valid", "no_reverb", "with_reverb"):  # Stale links could put a reader on both sides.
        for stale in filter(Path.is_symlink, list((data / name).rglob("*"))):
            stale.unlink()
    for file, link in links:
        (data / link).parent.mkdir(parents=True, exist_ok=True)
        (data / link).symlink_to(file.absolute())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the datasets folder of the DNS-Challenge repository")
    parser.add_argument("data", type=Path)
    try:
        prepare(**vars(parser.parse_args()))
    except (EnhkitError, OSError) as error:
        sys.exit(f"error: {error}")
