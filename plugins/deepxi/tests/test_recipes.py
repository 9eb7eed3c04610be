import json
from pathlib import Path

import pytest
import torch

import enhkit

CONFIGS = Path(__file__).parents[3] / "egs/deepxi/conf"
SMALL = {
    "original": ["trainer.max_epochs=null"],
    "bundled": ["data.train.seconds=1", "data.valid.count=2"],
}


@pytest.mark.parametrize("name", SMALL)
def test_a_recipe_trains_resumes_with_its_statistics_and_validates(name, cli, sample, tmp_path, monkeypatch):
    monkeypatch.setattr("enhkit_deepxi.target.MappedSnr.MIXTURES", 4)
    settings = [CONFIGS / f"{name}.yaml", "model.separator.depth=1", "model.separator.width=8", *SMALL[name]]
    settings += [
        f"data.{part}.{kind}={sample / kind}/dev" for part in ("train", "valid") for kind in ("speech", "noise")
    ]
    settings += ["data.batch_size=2", "data.workers=0", "trainer.device=cpu", "trainer.precision=32"]
    targets = []
    for steps in (1, 2):
        assert cli("train", *settings, f"trainer.max_steps={steps}", "-o", tmp_path)[0] == 0
        targets.append(enhkit.load_model(tmp_path / "last").separator.target)
        monkeypatch.delattr("enhkit_deepxi.target.MappedSnr.MIXTURES", raising=False)  # Fitting again would now fail.
    assert targets[0].mean.std() > 0.1 and torch.equal(targets[0].mean, targets[1].mean)
    status, out, _ = cli("train", *settings, "--validate", tmp_path / "model")
    best = min(entry["loss"] for entry in json.loads((tmp_path / "history.json").read_text()))
    assert status == 0 and json.loads(out)["loss"] == pytest.approx(best, rel=1e-4)
