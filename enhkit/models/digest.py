"""Which config and weights an exported graph belongs to. No torch here."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from enhkit.config import read_config
from enhkit.models.locate import CONFIG, WEIGHTS


def model_digest(config: Mapping[str, Any], weights: bytes) -> str:
    """SHA-256 of a model folder's weights and of its config's `model` section, whatever its layout and comments."""
    section = json.dumps(config.get("model"), sort_keys=True, default=str)
    digest = hashlib.sha256(section.encode())
    digest.update(weights)
    return digest.hexdigest()


def folder_digest(folder: Path) -> str:
    """The `digest` in the metadata of a graph that belongs to this model folder."""
    return model_digest(read_config(folder / CONFIG), (folder / WEIGHTS).read_bytes())
