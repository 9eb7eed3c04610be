import tomllib
from importlib.metadata import entry_points

import pytest

from enhkit.registry import Registry, get_registry


@pytest.fixture
def installed(request, tmp_path, monkeypatch):
    """The plugin in the test module's folder `PLUGIN`, found through its entry point as if pip had installed it."""
    folder = request.module.PLUGIN
    registry = get_registry()
    project = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ((name, module),) = project["entry-points"]["enhkit"].items()
    record = tmp_path / f"site/{module}-0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 0\n")
    (record / "entry_points.txt").write_text(f"[enhkit]\n{name} = {module}\n")
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.syspath_prepend(folder)
    for key, value in vars(Registry(entry_points(group="enhkit"))).items():
        monkeypatch.setattr(registry, key, value)
