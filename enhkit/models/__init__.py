"""The generic enhancement model, its heads, and model folders."""
