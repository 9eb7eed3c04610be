"""What is installed: light records of every part, gathered from the `enhkit` entry points."""

from enhkit.registry.catalog import Registry, get_registry, hint, register
from enhkit.registry.hooks import KINDS, Record, hookimpl

__all__ = ["KINDS", "Record", "Registry", "get_registry", "hint", "hookimpl", "register"]
