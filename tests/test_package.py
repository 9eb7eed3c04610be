"""The wheel, which an editable install says nothing about."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution, requires
from pathlib import Path

import pytest
import soundfile
from packaging.requirements import Requirement

from enhkit.installation import FRAMEWORK_ONLY
from enhkit.registry import Registry, get_registry

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "enhkit", *ROOT.glob("plugins/*/enhkit_*")]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in "enhkit", "plugins":
        shutil.copytree(ROOT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.cfg", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, folder / "source")
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, folder / "source"]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def test_every_file_of_every_package_is_in_the_wheel(unpacked):
    files = [path.relative_to(package.parent) for package in PACKAGES for path in package.rglob("*") if path.is_file()]
    assert [path for path in files if "__pycache__" not in path.parts and not (unpacked / path).is_file()] == []


def test_the_wheel_cleans_a_file_outside_the_checkout(unpacked, sample, tmp_path):
    noise = sample / "noise/dev/loop_3d_printer.opus"
    code = "import enhkit.cli.main as cli; print(cli.__file__, flush=True); cli.main()"
    command = [sys.executable, "-c", code, "enhance", noise, "-o", "clean.wav"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(unpacked)}, capture_output=True)
    assert done.returncode == 0 and Path(done.stdout.decode().strip()).is_relative_to(unpacked)
    assert soundfile.read(tmp_path / "clean.wav")[0].std() < 0.3 * soundfile.read(noise)[0].std()


def test_the_bundled_models_have_cards_and_fit_in_30_mb():
    registry = get_registry()
    ours = [entry.record.name for entry in registry.entries("bundled") if entry.distribution == "enhkit"]
    folders = [registry.load("bundled", name) for name in ours]
    assert folders and all((folder / "README.md").is_file() for folder in folders)
    assert sum(path.stat().st_size for folder in folders for path in folder.iterdir()) < 30e6


def test_the_runtime_leaves_out_only_what_the_framework_requires():
    assert {Requirement(line).name.replace("-", "_") for line in requires("enhkit")} > FRAMEWORK_ONLY


def test_the_framework_and_the_runtime_can_both_be_installed(tmp_path):
    points = []
    for name in "enhkit", "enhkit-runtime":
        (tmp_path / name).mkdir()
        (tmp_path / name / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (tmp_path / name / "entry_points.txt").write_text("[enhkit]\nenhkit = enhkit.registry.builtins\n")
        points += Distribution.at(tmp_path / name).entry_points
    for installed in points, points[1:]:
        assert Registry(installed).find("command", "enhance").distribution == "enhkit"
