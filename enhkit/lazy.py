"""Package-level names that are imported on first use, so that light commands never load torch."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from enhkit.installation import saying_what_to_install


def lazy_names(package: str, modules: Mapping[str, str]) -> tuple[Callable[[str], Any], list[str]]:
    """Return a package's `__getattr__` and `__all__`, given `{".module": "Name other_name"}`."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def lookup(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with saying_what_to_install():
            return getattr(import_module(homes[name], package), name)

    return lookup, sorted(homes)
