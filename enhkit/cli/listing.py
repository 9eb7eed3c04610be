"""`enhkit list`."""

import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from enhkit.errors import ConfigError
from enhkit.registry.catalog import get_registry, hint
from enhkit.registry.hooks import KINDS

#: The table's width in a pipe or a file, where no terminal sets one.
PIPED_WIDTH = 160


def list_parts(
    kind: Annotated[str | None, typer.Argument(help=f"Show only this kind: {', '.join(KINDS)}.")] = None,
) -> None:
    """Show the installed models, parts and commands, and any plugin that failed to load."""
    if kind is not None and kind not in KINDS:
        raise ConfigError(f"there is no kind {kind!r}. {hint(kind, KINDS)}")
    registry = get_registry()
    table = Table("kind", "name", "plugin", "summary", box=None)
    for column in table.columns[:3]:
        column.no_wrap = True
    for shown in [kind] if kind else KINDS:
        for entry in registry.entries(shown):
            table.add_row(shown, entry.record.name, entry.plugin, entry.record.summary)
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH).print(table)
    for plugin, cause in registry.failures.items():
        print(f"warning: the plugin {plugin} failed to load: {cause}", file=sys.stderr)
    for claimed in registry.claims:
        try:
            registry.find(*claimed)
        except ConfigError as error:
            print(f"warning: {error}", file=sys.stderr)
