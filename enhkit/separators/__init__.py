"""Built-in separators, one a file."""
