"""`enhkit new`."""

import keyword
import re
import shlex
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from enhkit.errors import ConfigError
from enhkit.registry import get_registry

#: The template of each file of the new plugin.
_FILES = {
    "pyproject.toml": "pyproject",
    "README.md": "readme",
    "train.yaml": "config",
    "{package}/__init__.py": "plugin",
    "{package}/separator.py": "separator",
    "tests/test_separator.py": "test",
}
#: Names that the separator's template imports, and that its class therefore cannot have.
_IMPORTED = ("Tensor", "FeatureSpace", "MaskSeparator", "State", "RNN")


def new(
    name: Annotated[str, typer.Argument(help="The separator's name in configs, such as my-net.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder. Default: ./NAME.")
    ] = None,
) -> None:
    """Start a plugin: write an installable package with an example separator, a training config and a test."""
    names = _names(name)
    folder = output or Path(name)
    if folder.exists() and (not folder.is_dir() or any(path.name != ".git" for path in folder.iterdir())):
        raise ConfigError(f"{folder} already holds something; name a new or empty folder with -o")
    for relative, template in _FILES.items():
        text = (files("enhkit") / "templates" / f"new_{template}.txt").read_text(encoding="utf-8")
        path = folder / relative.format(**names)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(names), encoding="utf-8")
    print(f"Wrote {folder}. The network is in {folder / names['package'] / 'separator.py'}. Next:")
    print(f"  cd {shlex.quote(str(folder))}\n  pip install -e .\n  enhkit check {names['name']}")


def _names(name: str) -> dict[str, str]:
    """What the separator is called in a config, in Python and by pip."""
    if len(name) > 64 or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise ConfigError(f"{name!r} cannot be a name: start with a letter, and use up to 64 of a-z, 0-9, - and _")
    words = re.split("[-_]", name)
    package = "_".join(["enhkit", *words]).lower()
    registry = get_registry()
    if name.lower() in registry.names("separator"):
        raise ConfigError(
            f"the plugin {registry.find('separator', name).owner} has a separator {name}; choose another name"
        )
    if find_spec(package):
        raise ConfigError(f"the package {package} is already installed; choose another name")
    title = "".join(word[0].upper() + word[1:] for word in words)
    if title in _IMPORTED or keyword.iskeyword(title):
        title += "Net"
    return {"name": name.lower(), "package": package, "distribution": package.replace("_", "-"), "title": title}
