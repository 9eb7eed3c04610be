"""The separators in docs/inputs.md, as they are printed."""

import re
from pathlib import Path

import pytest

from enhkit.testing import check_separator

PAGE = Path(__file__).parents[2] / "docs/inputs.md"
CODE = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S))


@pytest.mark.parametrize("name", re.findall(r"^class (\w+)", CODE, re.M))
def test_it_passes_the_checks(name):
    names = {"__name__": "example"}
    exec(compile(CODE, PAGE.name, "exec"), names)
    small = {"rate": 4000, "encoder": {"name": "stft", "window": 64, "hop": 32}}
    check_separator(names[name], skip=["onnx"], **small)  # tests/models/test_exported.py exports each kind.
