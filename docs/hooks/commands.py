"""MkDocs hook: append every command's arguments and options to docs/commands.md, from the Typer application."""

import html
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import Files

from enhkit.cli.main import _application
from enhkit.registry import get_registry


def cell(text: str) -> str:
    """Help text as a table's cell, where it must not be read as HTML or Markdown."""
    text = html.escape(text, quote=False)
    for mark in "|[*":
        text = text.replace(mark, f"&#{ord(mark)};")
    return text


def parameter_row(parameter: Any, context: typer.Context) -> str:
    """A table's row with what `--help` says about one argument or option."""
    spelling, meaning = parameter.get_help_record(context)
    if parameter.param_type_name == "argument":
        spelling = parameter.metavar or parameter.name  # Without the Python type that Typer appends.
    return f"| <code>{cell(spelling)}</code> | {cell(meaning)} |"


def command_section(name: str) -> str:
    """A command's heading, description, usage and table of parameters."""
    group: Any = typer.main.get_command(_application(name))  # It loads only the command that it is built for.
    command = group.commands[name]
    context = typer.Context(command, info_name=name)

    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    usage = " ".join(["enhkit", name, "[OPTIONS]", *(argument.metavar or argument.name for argument in arguments)])
    lines = [f"## enhkit {name}", "", command.help, "", "```text", usage, "```", ""]

    rows = [parameter_row(parameter, context) for parameter in command.params if not parameter.hidden]
    if rows:
        lines += ["| Argument or option | Meaning |", "|---|---|", *rows]
    return "\n".join(lines)


def on_files(files: Files, config: MkDocsConfig) -> None:
    entries = get_registry().entries("command")
    sections = [command_section(entry.record.name) for entry in entries if entry.distribution == "enhkit"]
    page = files.src_uris["docs/commands.md"]
    page.content_string = "\n\n".join([page.content_string, *sections])
