import re
from pathlib import Path

import pytest


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Run the one Python block of a page of the docs that holds `words`, and give its variables."""
    monkeypatch.chdir(tmp_path)

    def run(page, words, **variables):
        text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
        (code,) = [block for block in re.findall(r"```python\n(.*?)```", text, re.S) if words in block]
        variables["__name__"] = "example"
        exec(compile(code, page, "exec"), variables)
        return variables

    return run
