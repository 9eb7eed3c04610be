import numpy as np
import pytest
import soundfile
import torch

import enhkit
from enhkit import Batch, Part


@pytest.fixture
def write():
    def write(path, samples, rate=16000):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, rate, "FLOAT" if path.suffix == ".wav" else None)
        return path

    return write


@pytest.fixture
def mixed(sample):
    """A finished batch of the sample speech with hiss, one item for each seed."""

    def mixed(seeds=range(8), model=None, device="cpu", augment=None, **options):
        options = {"speech": sample / "speech/train", "seconds": 1, "augment": {"hiss": 1} | (augment or {})} | options
        dataset = Part({"name": "mixing"} | options, "data.train").build("dataset", rate=16000, model=model)
        batch = dataset.finish(
            Batch.collate([dataset.item(0, np.random.default_rng(seed)) for seed in seeds]).to(device)
        )
        assert set(batch) == dataset.fields
        return batch

    return mixed


@pytest.fixture
def model_with():
    """A model whose separator declares the given inputs, as `name=kind`."""

    def model_with(**kinds):
        class Listener(enhkit.MaskSeparator):
            inputs = {name: enhkit.Input(kind) for name, kind in kinds.items()}

            def __init__(self, space: enhkit.FeatureSpace, num_sources: int = 1) -> None:
                super().__init__(space, num_sources)
                self.gain = torch.nn.Parameter(torch.ones(()))

            def embed(self, name, frames, lengths):
                return frames.abs().mean(1)

            def masks(self, frames, lengths, state, **inputs):
                return self.gain.expand(frames.shape)[:, None]

        enhkit.register("separator", "listener", Listener)
        return enhkit.build_model({"separator": "listener", "rate": 16000})

    yield model_with
    enhkit.registry.get_registry().claims.pop(("separator", "listener"), None)
