"""`enhkit info` asks a model only for its traits and its `separate`."""

import json

import pytest

import enhkit
from enhkit.layers import TimeConv


class Smoother(enhkit.Model):
    fields = {}
    traits = enhkit.Traits(8000, hop=16, delay=0, max_hops=64, causal=True, num_sources=1, multichannel=False)

    def __init__(self):
        super().__init__(8000)
        self.conv = TimeConv(1, 2, 5)

    def separate(self, mixture, lengths=None, state=None):
        return self.conv(mixture[..., None], lengths, state).sum(-1)[:, None]

    def predict(self, batch):
        return enhkit.Batch({"estimates": self.separate(batch["mixture"])})

    def forward(self, batch):
        return enhkit.Step(self.separate(batch["mixture"]).square().mean(), len(batch))


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("enhkit.metrics.speed._BUDGET_SECONDS", 1e-6)


def test_a_model_of_its_own(cli, tmp_path):
    enhkit.register("model", "smoother", Smoother)
    enhkit.save_model(enhkit.build_model("smoother"), tmp_path)
    facts = json.loads(cli("info", tmp_path, "--json")[1])
    assert facts["parts"] == "smoother" and facts["multiply_adds_per_second"] == 8000 * 10
    assert facts["latency_ms"] == 2 and facts["stream_real_time_factor"] > 0


@pytest.mark.parametrize(
    ("name", "label", "value"),
    [("Informed", "inputs", "far_end (aligned), enrolment (once)"), ("Stereo", "channels of a source", "2")],
)
def test_declarations_are_listed_and_look_ahead_counts_as_latency(make, cli, tmp_path, name, label, value):
    model = make(name)
    enhkit.save_model(model, tmp_path)
    status, out, error = cli("info", tmp_path)
    assert status == 0, error
    rows = {line[:25].strip(): line[25:] for line in out.splitlines()}
    samples = model.space.window + model.separator.look_ahead * model.space.hop
    assert rows[label] == value and rows["latency"] == f"{1000 * samples / model.rate:g} ms"
