import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from enhkit.cli.main import main


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def record(tmp_path, in_tmp_path):
    """Write noise to a path, which may be relative to `tmp_path`, the working directory."""

    def write(path, shape=(4000,), rate=16000, subtype=None, seed=0):
        path = tmp_path / path
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, 0.1 * np.random.default_rng(seed).standard_normal(shape), rate, subtype)
        return path

    return write


@pytest.fixture
def names(tmp_path):
    """The files under a folder, hidden ones too."""

    def find(folder="."):
        folder = tmp_path / folder
        return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())

    return find


@pytest.fixture
def piped(monkeypatch, capsysbinary):
    """Run a command with bytes on stdin, which arrive in pieces that split samples."""

    class Pipe(io.BytesIO):
        def read1(self, size):
            return self.read(333)

    def run(content, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(content)))
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsysbinary.readouterr()

    return run


@pytest.fixture
def ffmpeg(in_tmp_path):
    """Run the ffmpeg program on a line of arguments; gives its stdout and stderr."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")

    def run(line):
        done = subprocess.run(["ffmpeg", "-nostdin", "-hide_banner", *line.split()], capture_output=True, check=True)
        return done.stdout, done.stderr.decode()

    return run
