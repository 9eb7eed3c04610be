"""Separating two people who talk at once: the `two-talker` model, its network and its loss."""
