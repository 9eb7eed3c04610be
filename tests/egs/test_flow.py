"""The flow-matching example, found through its entry point as if pip had installed it."""

from pathlib import Path

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import read_audio

PLUGIN = Path(__file__).parents[2] / "egs/flow"


def test_it_passes_every_check(installed, cli):
    pytest.importorskip("onnxscript")
    small = ["separator.hidden=8", "separator.steps=2", "rate=4000", "encoder.window=64", "encoder.hop=32"]
    status, out, error = cli("check", PLUGIN / "conf/flow.yaml", *small)
    assert status == 0 and "seed" in out and "skipped" not in out, out + error


def test_it_trains_by_its_own_loss_and_the_seed_picks_the_sample(installed, cli, sample, tmp_path):
    folders = {"train": "train", "valid": "dev"}
    data = [
        f"data.{split}.{kind}={sample / kind / folders[split]}" for split in folders for kind in ("speech", "noise")
    ]
    brief = ["trainer.max_steps=2", "data.batch_size=2", "data.workers=0", "data.valid.count=2"]
    brief += ["data.train.seconds=1", "data.valid.seconds=1", "model.separator.hidden=8"]
    status, _, error = cli("train", PLUGIN / "conf/flow.yaml", "-o", tmp_path / "exp", *data, *brief)
    assert status == 0, error
    audio = read_audio(sample / "speech/dev/june/vm-review.flac")[0][:16000, 0]
    clean = torch.from_numpy(audio)[None]
    batch = enhkit.Batch({"mixture": clean + 0.01 * torch.randn_like(clean), "references": clean[:, None]})
    assert enhkit.load_model(tmp_path / "exp/model").train()(batch).stats["flow"] > 0
    first, again, other = (
        enhkit.load(tmp_path / "exp/model", [f"separator.seed={seed}"]).enhance(audio, 16000) for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.allclose(first, other, atol=1e-4)
