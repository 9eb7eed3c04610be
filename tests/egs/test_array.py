import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from enhkit.audio import read_audio
from enhkit.losses import si_snr

RECIPE = Path(__file__).parents[2] / "egs/array"


def test_simulate_beamform_with_ideal_masks_and_train(cli, sample, tmp_path, monkeypatch):
    pytest.importorskip("pyroomacoustics")
    data = tmp_path / "data"

    def script(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(RECIPE / name), run_name="__main__")

    def read(folder):
        return torch.tensor(read_audio(folder / "00000.wav")[0][:, 0])

    sources = "--speech", sample / "speech/dev", "--noise", sample / "noise/dev"
    script("simulate.py", *sources, "-o", data, "--count", 1, "--rooms", 1, "--seconds", 3, "--snr-db", 0, 0)
    mixture, speech, early = read(data / "mix"), read(data / "s1"), read(data / "dereverb1")
    np.testing.assert_allclose(mixture, speech + read(data / "noise1"), atol=1e-4)
    assert abs(si_snr(mixture, speech)) < 0.5

    script("oracle.py", RECIPE / "conf/masks.yaml", data, "-o", tmp_path / "oracle")
    assert si_snr(read(tmp_path / "oracle"), early) > si_snr(mixture, early) + 5

    for name in ("masks", "signal"):
        settings = f"data.train.path={data}", f"data.valid.path={data}", "data.batch_size=1", "trainer.max_steps=1"
        assert cli("train", RECIPE / f"conf/{name}.yaml", "-o", tmp_path / name, *settings)[0] == 0
        assert cli("enhance", data / "mix/00000.wav", "-o", tmp_path / "y.wav", "--model", tmp_path / name)[0] == 0
        assert read_audio(tmp_path / "y.wav")[0].shape == (48000, 1)
