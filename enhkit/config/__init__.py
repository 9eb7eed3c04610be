"""YAML configs. A constructor's signature is the schema of its section."""

from enhkit.config.reading import apply_overrides, read_config, write_config
from enhkit.config.schema import Part, convert, to_plain

__all__ = ["Part", "apply_overrides", "convert", "read_config", "to_plain", "write_config"]
