import sys
from importlib import invalidate_caches
from importlib.metadata import entry_points

import pytest

from enhkit.registry import Registry, get_registry


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on `sys.path` to install into. It is also on the path of subprocesses."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    monkeypatch.chdir(tmp_path)
    yield folder
    forget(folder)


def forget(folder):
    for name, module in list(sys.modules.items()):
        if name.startswith("enhkit_") and str(folder) in (module.__file__ or ""):
            del sys.modules[name]


@pytest.fixture
def restart(site, monkeypatch):
    """Find and import the plugins in `site` afresh, as a new process would."""
    registry = get_registry()  # Built before anything is installed, so that this is what comes back afterwards.

    def restart():
        forget(site)
        invalidate_caches()
        for name, value in vars(Registry(entry_points(group="enhkit"))).items():
            monkeypatch.setattr(registry, name, value)

    return restart


@pytest.fixture
def install(site, restart):
    """Lay out the distribution `enhkit-NAME` as pip does, from the texts of its modules."""

    def install(name, hook, **modules):
        package, record = site / f"enhkit_{name}", site / f"enhkit_{name}-1.2.dist-info"
        for folder in (package, record):
            folder.mkdir()
        for module, text in {"__init__": hook, **modules}.items():
            (package / f"{module}.py").write_text(text, encoding="utf-8")
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: enhkit-{name}\nVersion: 1.2\n")
        (record / "entry_points.txt").write_text(f"[enhkit]\n{name} = enhkit_{name}\n")
        restart()

    return install
