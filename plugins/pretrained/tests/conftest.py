import os
from pathlib import Path

import numpy as np
import pytest

from enhkit.audio import find_audio, read_audio


@pytest.fixture(scope="session")
def peer():
    """Gives a path inside `ENHKIT_PEERS`, the folder of the makers' repositories, or skips the test."""

    def find(name):
        if not os.environ.get("ENHKIT_PEERS"):
            pytest.skip("ENHKIT_PEERS is not set")
        path = Path(os.environ["ENHKIT_PEERS"], name).resolve()
        if not path.exists():
            pytest.skip(f"{path} does not exist")
        return path

    return find


@pytest.fixture(scope="session")
def noisy(sample):
    """Gives real speech in real noise, at any rate."""

    def mix(rate, seconds=3.0):
        size = round(rate * seconds)
        speech, noise = (
            np.resize(read_audio(find_audio(sample / kind)[0], rate)[0][:, 0], size)
            for kind in ("speech/dev", "noise/dev")
        )
        mixture = speech / speech.std() + 0.3 * noise / noise.std()
        return (0.5 * mixture / np.abs(mixture).max()).astype(np.float32)

    return mix


@pytest.fixture(scope="session")
def snr():
    """Gives how far, in dB, the difference between two signals lies below the second."""

    def measure(estimate, reference):
        estimate, reference = np.asarray(estimate, np.float64), np.asarray(reference, np.float64)
        assert estimate.shape == reference.shape and reference.any()
        return 10 * np.log10(np.sum(reference**2) / max(np.sum((estimate - reference) ** 2), 1e-300))

    return measure


@pytest.fixture
def imported(cli, tmp_path):
    """Runs an import that must succeed, and gives its folder."""

    def run(command, *arguments):
        folder = tmp_path / "imported"
        status, _, errors = cli(command, *arguments, "-o", folder, "--force")
        assert status == 0, errors
        return folder

    return run


@pytest.fixture
def refusal(cli, tmp_path):
    """Runs an import that must fail and write nothing, and gives its message."""

    def run(command, *arguments):
        folder = tmp_path / "refused"
        status, _, errors = cli(command, *arguments, "-o", folder)
        assert status == 2 and not folder.exists(), errors
        return " ".join(errors.split())

    return run
