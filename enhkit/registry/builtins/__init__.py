"""The core's own parts, registered through the same hook as a plugin's.

Each module lists `(name, target, summary)` by kind, with targets relative to `enhkit`.
"""

from enhkit.registry.builtins import bundled, commands, data, engines, metrics, models, separators, training
from enhkit.registry.hooks import Record, hookimpl


@hookimpl
def enhkit_records() -> list[Record]:
    return [
        Record(kind, name, f"enhkit{target}", summary)
        for table in (bundled, models, separators, data, training, engines, metrics, commands)
        for kind, parts in table.PARTS.items()
        for name, target, summary in parts
    ]
