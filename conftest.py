"""Fixtures for the core's tests and the plugins'."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.pop("GITHUB_ACTIONS", None)  # Typer would put colour codes into the messages that tests read.

# Pipecat pins older versions of shared packages, so .ci/runtime tests it in an environment of its own.
collect_ignore = [] if find_spec("pipecat") else ["plugins/pipecat/enhkit_pipecat"]


@pytest.fixture(autouse=True)
def seeded():
    import torch

    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ENHKIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("ENHKIT_CORPUS"):
        pytest.skip("ENHKIT_CORPUS is not set")
    return Path(os.environ["ENHKIT_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def sample():
    """The project's own real audio: speech/{train,dev}/<speaker>/ and noise/{train,dev}/."""
    return Path(__file__).parent / "egs/quickstart/audio"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture
def cli(capsys):
    """Run `enhkit ARGUMENTS` in this process; gives the exit status, stdout and stderr."""
    from enhkit.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsys.readouterr()

    return run
