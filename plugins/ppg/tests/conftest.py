import numpy as np
import pytest
import soundfile

import enhkit


@pytest.fixture
def tiny():
    """The config of a small model with the bundled one's stages, for the classes SIL, AA and IY."""
    return {
        "name": "ppg",
        "classes": ["SIL", "AA", "IY"],
        "encoder": {"name": "mfcc", "hop": 160, "bands": 16, "coefficients": None, "deltas": 1, "level_frames": 10},
        "network": {"planes": [2], "convs": 1, "channels": 16, "blocks": 2, "lstms": 0},
    }


@pytest.fixture
def model(tiny):
    return enhkit.build_model(tiny).eval()


@pytest.fixture
def tones(tmp_path):
    """Eight recordings in a speaker/chapter tree, where AA is 500 Hz and IY 2,500 Hz, and their classes every 10 ms."""
    rng, classes = np.random.default_rng(0), {}
    for index in range(8):
        name = f"{index % 2}-7-{index:04}"
        classes[name] = np.repeat([0, *rng.permutation([1, 2, 1, 2, 0]), 0], rng.integers(12, 24, 7))
        hz = np.array([0, 500, 2500])[classes[name].repeat(160)[80:]]
        samples = 0.3 * np.sin(2 * np.pi * hz * np.arange(len(hz)) / 16000) + 1e-3 * rng.standard_normal(len(hz))
        (folder := tmp_path / f"audio/{index % 2}/7").mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{name}.flac", samples, 16000)
    (tmp_path / "ali.1.txt").write_text("".join(f"{k} {' '.join(map(str, v + 1))}\n" for k, v in classes.items()))
    return classes
