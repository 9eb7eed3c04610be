import json

import pytest
import torch
from torch import nn

from enhkit.layers import SelfAttention, TimeConv
from enhkit.metrics.size import count_multiply_adds


@pytest.mark.parametrize(
    "make, each_frame",
    [
        (lambda: nn.Linear(8, 5), 8 * 5),
        (lambda: TimeConv(8, 6, 3, groups=2), 3 * 4 * 6),
        (lambda: nn.GRU(8, 5, batch_first=True), 3 * 5 * (8 + 5)),
        (lambda: nn.LSTM(8, 5, 2, batch_first=True, bidirectional=True), 2 * 4 * 5 * (8 + 5 + 10 + 5)),
        (lambda: SelfAttention(8, 2), 4 * 8 * 8 + 2 * 10 * 8),
        (lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 4 * 8 * 8 + 2 * 10 * 8 + 2 * 8 * 16),
    ],
)
def test_multiply_adds_equal_a_count_by_hand(make, each_frame):
    layer = make().eval()
    assert count_multiply_adds(lambda: layer(torch.randn(1, 10, 8))) == 10 * each_frame
    assert torch.backends.mkldnn.enabled and torch.backends.mha.get_fastpath_enabled()


def test_info_sizes_a_config(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("enhkit.metrics.speed._BUDGET_SECONDS", 1e-6)
    config = tmp_path / "train.yaml"
    config.write_text("model: {separator: {name: rnn, hidden: 10, layers: 1}}")
    facts = json.loads(cli("info", config, "--json")[1])
    weights = 4 * 10 * (257 + 10) + 10 * 257
    assert facts["parameters"] == weights + 8 * 10 + 3 * 257
    assert facts["multiply_adds_per_second"] == pytest.approx(62.5 * weights, rel=0.01)
    assert facts["latency_ms"] == 32 and facts["real_time_factor"] > 0 and facts["stream_real_time_factor"] > 0
    status, out, _ = cli("info", config, "--set", "separator.causal=false")
    assert status == 0 and "cannot stream" in out and "live" not in out
