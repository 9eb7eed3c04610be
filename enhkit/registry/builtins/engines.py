"""What runs a model."""

PARTS: dict[str, list[tuple[str, str, str]]] = {}
