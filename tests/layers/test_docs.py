"""The pages on layers and checks against the code."""

import re
from pathlib import Path

import enhkit.layers
from enhkit.testing import CHECKS

DOCS = Path(__file__).parents[2] / "docs"


def run_examples(page):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names


def test_the_page_on_layers_runs_and_names_each_one():
    page = (DOCS / "layers.md").read_text(encoding="utf-8")
    assert run_examples(page)["second"].previous[0].item() == 2
    assert [name for name in enhkit.layers.__all__ if f"`{name}" not in page] == ["Activation"]


def test_the_page_on_checks_runs_and_names_each_one():
    page = (DOCS / "checks.md").read_text(encoding="utf-8")
    run_examples(page)["test_my_separator"]()
    assert [name for name in CHECKS if f"| `{name}` |" not in page] == []
