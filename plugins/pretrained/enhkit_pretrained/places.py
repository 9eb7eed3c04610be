"""Where an import reads, and where it may write."""

import re
from collections.abc import Iterable, Sequence
from glob import escape
from pathlib import Path
from typing import Annotated

import typer

from enhkit import ConfigError
from enhkit.cli import check_outputs

CONFIG = "config.yaml"
WEIGHTS = "model.safetensors"

Force = Annotated[bool, typer.Option("--force", help="Replace the result of an earlier run in DIR.")]

_LFS_POINTER = b"version https://git-lfs"
_ADDRESS = re.compile(r"hf://(?P<repository>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?(/(?P<inside>.*))?")


def locate(source: str, patterns: Sequence[str]) -> Path:
    """The file or folder that a path or `hf://owner/repo[@revision][/path]` names.

    Of a folder on the hub, only the files that match `patterns` are downloaded.
    """
    path = _download(source, patterns) if source.startswith("hf://") else Path(source).expanduser()
    if not path.exists():
        raise ConfigError(f"{source} does not exist")
    return path


def _download(source: str, patterns: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download

    address = _ADDRESS.fullmatch(source)
    if not address:
        raise ConfigError(f"{source} is not of the form hf://owner/repo[@revision][/path]")
    inside = (address["inside"] or "").strip("/")
    wanted = list(patterns)
    if inside:
        wanted = [escape(inside), f"{escape(inside)}.data", *(f"{escape(inside)}/{pattern}" for pattern in patterns)]
    try:
        return Path(
            snapshot_download(address["repository"], revision=address["revision"], allow_patterns=wanted), inside
        )
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it uses.
        raise ConfigError(f"cannot get {source}: {error}") from error


def check_folder(folder: Path, names: Iterable[str], inputs: Iterable[Path], force: bool) -> None:
    """Refuse to write the files `names` into `folder` if they would replace an input, or anything without `force`."""
    outputs = [folder / name for name in names]
    check_outputs(inputs, [(output, "the import") for output in outputs])
    for output in outputs:
        if output.exists() and not force:
            raise ConfigError(f"{output} already exists: choose another folder, or add --force")


def refuse_pointer(path: Path) -> None:
    """A clone without Git LFS holds a few lines of text in the place of each large file."""
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise ConfigError(f"{path} is only a Git LFS pointer: run `git lfs pull` in its repository")
