"""The `enhkit` command: finds the subcommand in the registry and imports that one alone."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

import enhkit
from enhkit.cli.flags import with_existing_flags
from enhkit.console import say
from enhkit.errors import EnhkitError
from enhkit.installation import saying_what_to_install
from enhkit.registry import get_registry

#: What `kill`, a scheduler's time limit and a closed terminal send. Windows has no SIGHUP.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
#: By the shell's custom, a process that a signal stops exits with this plus the signal's number.
_SIGNAL_EXIT_BASE = 128


def _hide_flag_types(parameters: Sequence[Any]) -> None:
    """Typer writes `<bool>` beside a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class _Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _root(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
    """Speech enhancement and separation. Start with: enhkit enhance noisy.wav -o clean.wav"""
    if version:
        print(f"enhkit {enhkit.__version__}")
        raise typer.Exit


def _application(chosen: str | None) -> typer.Typer:
    application = typer.Typer(
        cls=_Group,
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
            application.command(name, cls=_Command)(with_existing_flags(registry.load("command", name)))
        else:  # Only ever shown in the help.
            application.command(name, help=entry.record.summary)(lambda: None)
    return application


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Let the stop signals remove partial files, as Ctrl-C does. One that is ignored, as under `nohup`, stays so."""

    def stop(number: int, _frame: object) -> None:
        if number != signal.SIGTERM:  # A closed terminal sends two, and the second would interrupt the tidying.
            signal.signal(number, signal.SIG_IGN)
        sys.exit(_SIGNAL_EXIT_BASE + number)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, stop)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def _starting_quickly() -> Iterator[None]:
    """Speed up imports by pausing the garbage collector, and exempt what they create from later collections."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 done, 1 some input failed, 2 wrong usage or config."""
    starting = _starting_quickly() if arguments is None else nullcontext()  # A caller's collector is left alone.
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As on stderr: a letter that the encoding lacks is no crash.
    try:
        chosen = next((word for word in arguments if not word.startswith("-")), None)
        with _stopping_cleanly(), saying_what_to_install():
            with starting:
                application = _application(chosen)
            application(arguments, prog_name="enhkit")
    except (EnhkitError, OSError) as error:
        if os.environ.get("ENHKIT_TRACEBACK"):
            raise
        for line in f"error: {error}".split("\n"):
            say(line)
        sys.exit(getattr(error, "exit_status", 1))
