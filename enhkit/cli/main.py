"""The `enhkit` command: finds the subcommand in the registry and imports that one alone."""

import os
import sys
from collections.abc import Sequence

import typer

import enhkit
from enhkit.errors import EnhkitError
from enhkit.registry import get_registry


def _root(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
    """Speech enhancement and separation. Start with: enhkit enhance noisy.wav -o clean.wav"""
    if version:
        print(f"enhkit {enhkit.__version__}")
        raise typer.Exit


def _application(chosen: str | None) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback(invoke_without_command=True)(_root)
    registry = get_registry()
    for entry in registry.entries("command"):
        name = entry.record.name
        if name == chosen:
            application.command(name)(registry.load("command", name))
        else:  # Only ever shown in the help.
            application.command(name, help=entry.record.summary)(lambda: None)
    return application


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 done, 1 some input failed, 2 wrong usage or config."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        chosen = next((word for word in arguments if not word.startswith("-")), None)
        _application(chosen)(arguments, prog_name="enhkit")
    except (EnhkitError, OSError) as error:
        if os.environ.get("ENHKIT_TRACEBACK"):
            raise
        from enhkit.cli.running import say

        for line in f"error: {error}".split("\n"):
            say(line)
        sys.exit(getattr(error, "exit_status", 1))
