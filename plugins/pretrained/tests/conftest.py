import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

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


@pytest.fixture(scope="session")
def unsettle():
    """Moves a module's norms, slopes and statistics off their first values, which would hide a mix-up among them."""

    def change(module):
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point() and tensor.squeeze().ndim <= 1:
                tensor.mul_(0.7 + 0.6 * torch.rand_like(tensor))
                tensor.add_(0 if name.endswith("running_var") else 0.05 * torch.randn_like(tensor))
        return module.eval()

    return change


@pytest.fixture
def graph(tmp_path):
    """Writes an ONNX file from a graph in ONNX's text syntax, with arrays as its weights."""

    def write(name, text, **weights):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> network {text}')
        model.graph.initializer.extend(onnx.numpy_helper.from_array(value, key) for key, value in weights.items())
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        onnx.save(model, path)
        return path

    return write
