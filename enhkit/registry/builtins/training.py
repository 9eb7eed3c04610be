"""Tasks, optimisers, schedules and callbacks."""

PARTS: dict[str, list[tuple[str, str, str]]] = {}
