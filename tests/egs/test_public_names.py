import ast
from importlib import import_module
from pathlib import Path

import pytest

EGS = Path(__file__).parents[2] / "egs"


@pytest.mark.parametrize("recipe", ["array", "dns", "echo", "flow", "ppg", "separators", "tts", "voicebank_demand"])
def test_recipes_import_public_names_only(recipe):
    nodes = [node for path in (EGS / recipe).rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("enhkit")]
    assert imports
    for node in imports:
        assert node.module.count(".") <= 1
        assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)
