from pathlib import Path

import numpy as np
import pytest
import torch

import enhkit
from enhkit import Batch, ConfigError
from enhkit.config import read_config
from enhkit_ppg.masking import Masking

CONFIGS = Path(__file__).parents[3] / "egs/ppg/conf"


def test_the_reference_setting():
    model = enhkit.build_model(read_config(CONFIGS / "reference.yaml")["model"])
    assert round(sum(weights.numel() for weights in model.parameters()), -4) == 1_300_000
    ppg = model.predict(Batch({"mixture": torch.randn(1, 16000)}))["ppg"]
    assert ppg.shape == (1, 201, 345) and model.space.size == 39
    torch.testing.assert_close(ppg.sum(-1), torch.ones(1, 201))


@pytest.mark.parametrize(("lstms", "stride"), [(0, 1), (1, 1), (0, 2), (1, 3)])
def test_a_batch_equals_its_items(tiny, lstms, stride, device):
    tiny["network"] |= {"lstms": lstms, "hidden": 8, "stride": stride}
    model, rng = enhkit.build_model(tiny).eval().to(device), np.random.default_rng(0)
    items = [
        {"mixture": rng.standard_normal(size, np.float32), "phones": rng.integers(-1, 3, 1 + size // 160)}
        for size in (5000, 170, 2400)
    ]
    batch, singles = Batch.collate(items).to(device), [Batch.collate([item]).to(device) for item in items]
    together = model.predict(batch)
    for single, ppg, length in zip(singles, together["ppg"], together.lengths("ppg"), strict=True):
        torch.testing.assert_close(ppg[:length], model.predict(single)["ppg"][0], atol=1e-3, rtol=0)
    step, steps = model(batch), [model(single) for single in singles]
    assert step.weight == sum((item["phones"] >= 0).sum() for item in items)
    torch.testing.assert_close(step.loss * step.weight, sum(s.loss * s.weight for s in steps), atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize(("stride", "frame"), [(1, 100), (2, 100), (2, 101), (3, 101)])
def test_context_bounds_what_a_frame_hears(tiny, stride, frame):
    tiny["network"]["stride"] = stride
    model = enhkit.build_model(tiny).eval()
    waveform = torch.randn(1, 32000, requires_grad=True)
    model.predict(Batch({"mixture": waveform}))["ppg"][0, frame, 0].backward()
    reach = (waveform.grad[0].nonzero() / 160 - frame).abs().max()
    assert model.context - 8 < reach <= model.context


def test_compare_is_the_kl_divergence(model):
    ours, theirs = (model.predict(Batch({"mixture": torch.randn(2, 1600)})) for _ in range(2))
    expected = torch.distributions.kl_divergence(*(torch.distributions.Categorical(b["ppg"]) for b in (theirs, ours)))
    torch.testing.assert_close(model.compare(ours, theirs), expected.mean())


def test_labels_at_another_hop_are_refused(model):
    with pytest.raises(ConfigError, match="201 phone labels for 101 frames"):
        model(Batch({"mixture": torch.zeros(1, 16000), "phones": torch.zeros(1, 201)}))


def test_names_from_a_kaldi_table_are_stored_with_the_model(tiny, tmp_path):
    (table := tmp_path / "phones.txt").write_bytes(b"\xef\xbb\xbf<eps> 0\r\nSIL 1\r\nb 3\r\na 2\r\n#0 4\r\n")
    enhkit.save_model(enhkit.build_model(tiny | {"classes": {"file": str(table)}}), tmp_path / "model")
    table.unlink()
    assert enhkit.load_model(tmp_path / "model").phones == ["SIL", "a", "b"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"classes": 1}, "from 2"), ({"classes": ["a", "a"]}, "must differ"), ({"encoder": "stft"}, "complex")],
)
def test_wrong_configs(tiny, change, cause):
    with pytest.raises(ConfigError, match=cause):
        enhkit.build_model(tiny | change)


def test_masking_stays_within_its_limits(device):
    masked = Masking(2, frames=5).apply(torch.ones(64, 50, 8, device=device))
    assert 5 < (masked[..., 0] == 0).sum(1).max() <= 10
    ramp = torch.arange(32.0, device=device).expand(64, 3, 32)
    assert 1.5 < (Masking(warp=2).apply(ramp) - ramp).abs().max() < 2.05
