import shutil
import subprocess
import sys

import pytest

import enhkit
from enhkit.registry import KINDS, get_registry

RNN = "enhkit.separators.rnn:RnnSeparator"


def hook(*record):
    return f"import enhkit\n@enhkit.hookimpl\ndef enhkit_records():\n    return [enhkit.Record{record!r}]\n"


@pytest.mark.parametrize(
    "text, cause",
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def enhkit_records(): return []", "@enhkit.hookimpl"),
        (hook("separator", "x", RNN).replace("enhkit_records", "enhkit_record"), "enhkit_record"),
        (hook("seperator", "x", RNN), "unknown kind 'seperator'"),
    ],
)
def test_a_broken_plugin_is_shown_and_stops_no_other(install, cli, text, cause):
    install("broken", text)
    install("sound", hook("separator", "sound", RNN))
    status, out, error = cli("list")
    assert status == 0 and "sound" in out and "broken" in error and cause in error
    assert enhkit.build_model({"separator": {"name": "sound", "hidden": 4}}).causal
    status, _, error = cli("check", "x")
    assert status == 2 and "failed to load" in error and cause in error


def test_a_part_that_fails_to_import_names_its_plugin(install, cli):
    install("late", hook("separator", "late", "enhkit_late.parts:Late"), parts="import not_installed")
    assert cli("list")[::2] == (0, "")
    status, _, error = cli("check", "late")
    assert status == 2 and "enhkit-late 1.2" in error and "not_installed" in error


def test_a_name_claimed_twice_names_both_owners_and_stops_no_other(install, cli):
    install("first", hook("separator", "twin", RNN))
    install("second", hook("separator", "Twin", RNN))
    for status, arguments in ((0, ["list"]), (2, ["check", "twin"])):
        result = cli(*arguments)
        assert result[0] == status and "enhkit-first 1.2" in result[2] and "enhkit-second 1.2" in result[2]
    assert get_registry().load("separator", "rnn")


def test_a_model_whose_plugin_is_missing_says_what_to_install(install, restart, site, cli):
    install("gone", hook("separator", "gone", RNN))
    enhkit.save_model(enhkit.build_model({"separator": {"name": "gone", "hidden": 4}}), "model")
    shutil.rmtree(site / "enhkit_gone-1.2.dist-info")
    restart()
    status, _, error = cli("info", "model")
    assert status == 2 and "enhkit-gone 1.2, which is not installed" in error


@pytest.mark.parametrize("kind", KINDS)
def test_every_shipped_record_leads_somewhere(kind):
    registry = get_registry()
    assert not registry.failures
    for entry in registry.entries(kind):
        part = registry.load(kind, entry.record.name)
        assert (part / "config.yaml").is_file() if kind == "bundled" else part


def test_help_list_and_new_do_not_import_torch(tmp_path):
    code = """
import contextlib, sys
from enhkit.cli.main import main
from enhkit.registry.builtins import enhkit_records
helps = [[record.name, "--help"] for record in enhkit_records() if record.kind == "command"]
for arguments in (["--help"], ["list"], ["new", "mine"], *helps):
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code and "torch" not in sys.modules, arguments
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and "two-talker" in result.stdout, result.stderr
