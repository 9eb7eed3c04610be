"""What holds for every command: help, encodings and odd file names."""

import io
import os
import sys

import pytest

from enhkit.cli.main import main
from enhkit.registry import get_registry

COMMANDS = [entry.record.name for entry in get_registry().entries("command")]


@pytest.mark.parametrize("arguments", [["--help"], ["list"], *([name, "--help"] for name in COMMANDS)], ids=" ".join)
def test_help_fits_a_windows_code_page_and_shows_no_value_for_flags(monkeypatch, arguments):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252", write_through=True))
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert not stopped.value.code
    assert b"enhkit" in written.getvalue() and b"<bool>" not in written.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse a name that is not Unicode")
@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
def test_a_latin_1_name_and_a_link_to_itself_do_not_stop_a_folder(cli, record, names, suffix):
    name = os.fsdecode(b"caf\xe9") + suffix
    record(f"in/plain{suffix}").rename(f"in/{name}")
    os.symlink("loop", "in/loop")
    assert cli("enhance", "in", "-o", "out")[0] == 0
    assert names("out") == [name]

    os.symlink("loop.wav", "in/loop.wav")
    status, _, errors = cli("enhance", "in", "-o", "again")
    assert status == 1 and "loop.wav: Too many levels" in errors
    assert names("again") == [name]
