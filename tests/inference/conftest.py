import numpy as np
import pytest

import enhkit
from enhkit.audio import find_audio, read_audio


class FunctionEngine(enhkit.Engine):
    def __init__(self, function, traits):
        self.function, self.traits = function, traits

    def start(self):
        return lambda mixture: np.asarray(self.function(mixture), np.float32).reshape(-1, 1, mixture.shape[1])


@pytest.fixture
def model_of():
    """A 16 kHz model whose network is a function of `(channels, samples)`, so that the right result is known."""

    def make(function, causal=True, num_sources=1, multichannel=False, chunk_seconds=10, **traits):
        traits = enhkit.Traits(16000, 160, 0, 50, causal, num_sources, multichannel, **traits)
        return enhkit.load(FunctionEngine(function, traits), chunk_seconds=chunk_seconds)

    return make


@pytest.fixture(scope="session")
def snr():
    def measure(estimate, reference):
        assert estimate.shape == reference.shape
        error = np.square(estimate - reference, dtype=np.float64).sum()
        return 10 * np.log10(np.square(reference, dtype=np.float64).sum() / (error + 1e-40))

    return measure


@pytest.fixture
def noise():
    generator = np.random.default_rng(0)
    return lambda *shape: 0.1 * generator.standard_normal(shape, np.float32)


@pytest.fixture(scope="session")
def voices(sample):
    """Two people's clean speech at 16 kHz."""
    return [
        np.concatenate([read_audio(path, 16000)[0][:, 0] for path in find_audio(sample / "speech/dev" / name)])
        for name in ("librivox", "june")
    ]
