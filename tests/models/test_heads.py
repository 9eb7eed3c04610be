from copy import deepcopy

import pytest
import torch
from torch import nn

import enhkit
from enhkit import Batch, ConfigError, Signal, Step
from enhkit.layers import masked_mean, zero_padding

BASE = {"encoder": {"name": "stft", "window": 32, "hop": 16}, "separator": {"name": "rnn", "hidden": 8}}


class Framer(enhkit.Model):
    """Four values for every `hop` samples, or with `from_hop`, for every frame of another `Framer`."""

    def __init__(self, rate: int = 16000, hop: int = 10, from_hop: int | None = None):
        super().__init__(rate)
        self.takes = Signal("in", rate) if from_hop is None else Signal("in", rate, from_hop, 4)
        self.gives = Signal("out", rate, from_hop or hop, 4)
        self.layers = nn.Sequential(nn.Dropout(0.5), nn.Linear(4 if from_hop else hop, 4))
        self.register_buffer("level", torch.zeros(()))

    @property
    def fields(self):
        return {"in": "give a signal", "labels": "give labels"}

    def prepare(self, batches):
        self.level.copy_(next(iter(batches))["in"].std())

    def predict(self, batch):
        x, lengths = batch["in"], batch.lengths("in")
        if x.ndim == 2:
            x, lengths = x.unflatten(1, (-1, self.gives.hop)), None if lengths is None else lengths // self.gives.hop
        return Batch({"out": zero_padding(self.layers(x), lengths)}, {"out": lengths})

    def forward(self, batch):
        result = self.predict(batch)
        loss = masked_mean((result["out"] - batch["labels"]).square(), result.lengths("out"), [1, 2]).mean()
        return Step(loss, len(batch), {"error": loss.detach()})


@pytest.fixture
def trained(tmp_path):
    enhkit.register("model", "framer", Framer)
    enhkit.save_model(enhkit.build_model({"name": "framer"}), tmp_path / "head")
    return str(tmp_path / "head")


def build(num_sources=1, loss_type="spectrum", **heads):
    return enhkit.build_model(BASE | {"num_sources": num_sources, "loss_type": loss_type, "heads": heads})


def make_batch(num_sources=1, lengths=None):
    references = torch.randn(2, num_sources, 200)
    mixture = references.sum(1) + torch.randn(2, 200)
    return Batch({"mixture": mixture, "references": references, "labels": torch.ones(2, 20, 4)}, {"mixture": lengths})


def test_a_frozen_head_adds_its_weighted_distance_and_trains_the_separator_alone(trained, device):
    model, batch = build(h={"init": trained, "weight": 3}).to(device).train(), make_batch().to(device)
    step, head = model(batch), enhkit.load_model(trained).to(device)
    ours, theirs = (
        head.predict(Batch({"in": x}))["out"]
        for x in (model.separate(batch["mixture"])[:, 0], batch["references"][:, 0])
    )
    distance, plain = (ours - theirs).square().mean(), model.losses(batch).total.mean()
    torch.testing.assert_close(step.stats["h_loss"], distance)
    torch.testing.assert_close(step.loss, plain + 3 * distance)
    weights = list(model.separator.parameters())
    for found, wanted in zip(
        *(torch.autograd.grad(x, weights) for x in (step.loss, plain + 3 * distance)), strict=True
    ):
        torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-3)
    assert not any(weight.requires_grad for weight in model.heads.parameters()) and "labels" not in model.fields


def test_a_joint_head_is_prepared_and_trained_on_its_own_fields(trained):
    model, batch = build(h={"model": "framer", "frozen": False, "loss": "own"}), make_batch()
    model.prepare(iter([batch]))
    torch.testing.assert_close(model.heads.h.model.level, batch["references"].std())
    step = model(batch)
    step.loss.backward()
    assert all(weight.grad.any() for weight in model.heads.parameters())
    assert "h_error" in step.stats and "labels" in model.fields and "in" not in model.fields


def test_the_order_of_references_does_not_matter(trained):
    model, batch = build(2, h={"init": trained}), make_batch(2)
    swapped = batch.with_field("references", batch["references"].flip(1))
    torch.testing.assert_close(model(batch).stats["h_loss"], model(swapped).stats["h_loss"])


def test_padding_stays_out_of_the_loss(trained):
    model, batch = build(h={"init": trained}), make_batch(lengths=torch.tensor([200, 120]))
    items = [Batch({name: batch[name][i : i + 1, ..., :n] for name in batch}) for i, n in enumerate([200, 120])]
    torch.testing.assert_close(model(batch).stats["h_loss"], sum(model(item).stats["h_loss"] for item in items) / 2)


def test_under_a_scale_invariant_loss_a_head_hears_the_references_level(trained):
    model, batch = build(loss_type="si_snr", h={"init": trained}), make_batch()
    before = model(batch).stats["h_loss"]
    model.decoder.synthesis *= -5
    assert model.level_is_free and before > 0
    torch.testing.assert_close(model(batch).stats["h_loss"], before)


def test_a_chain_is_stored_whole_and_returns_every_result(trained, tmp_path):
    second = {"model": {"name": "framer", "from_hop": 10}, "input": "first", "frozen": False, "loss": "none"}
    model = build(2, first={"init": trained, "loss": "none"}, second=second).eval()
    enhkit.save_model(deepcopy(model), tmp_path / "chain")
    (tmp_path / "head/model.safetensors").unlink()
    batch = make_batch(2, torch.tensor([200, 120]))
    result, expected = enhkit.load_model(tmp_path / "chain").predict(batch), model.predict(batch)
    assert list(result) == ["estimates", "first", "second"] and result.lengths("second").tolist() == [20, 12]
    torch.testing.assert_close(result["second"], expected["second"])
    torch.testing.assert_close(result["second"][0], model.heads.second.model.layers(result["first"][0]))


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        (
            {"model": {"name": "framer", "rate": 8000}},
            "takes a waveform at 8000 Hz, and its input is a waveform at 16000",
        ),
        ({"model": {"name": "framer", "from_hop": 5}, "input": "first"}, "hop of 5 .* hop of 10"),
        ({"model": "framer", "input": "frist"}, "first"),
        ({"model": "framer", "frozen": False}, "learns to ignore its input"),
        ({"model": {"name": "enhancement", "num_sources": 2, **BASE}}, "states no `takes`"),
        ({"init": "nowhere"}, "heads.h.init: nowhere"),
        ({}, "needs either"),
    ],
)
def test_wrong_heads_are_refused_when_the_model_is_built(trained, head, cause):
    with pytest.raises(ConfigError, match=cause):
        build(first={"init": trained}, h=head)


@pytest.mark.parametrize("name", ["estimates", "enhanced", "trained", "a.b"])
def test_reserved_names(trained, name):
    with pytest.raises(ConfigError, match="cannot be named"):
        build(**{name: {"init": trained}})


def test_an_untrained_head_cannot_be_frozen(trained):
    with pytest.raises(ConfigError, match="frozen and untrained"):
        build(h={"model": "framer"}).prepare(iter([make_batch()]))


def test_a_trained_head_is_added_while_loading(trained, tmp_path):
    enhkit.save_model(build(), tmp_path / "plain")
    model = enhkit.load_model(tmp_path / "plain", [f"heads.h.init={trained}"])
    torch.testing.assert_close(deepcopy(model).heads.h.model.state_dict(), enhkit.load_model(trained).state_dict())
    with pytest.raises(ConfigError, match="does not fit"):
        enhkit.load_model(tmp_path / "plain", ["heads.h.model=framer"])


def test_a_frozen_head_with_a_plain_lstm_passes_gradients_without_dropout(tmp_path, device):
    class Recurrent(enhkit.MaskSeparator):
        def __init__(self, space, num_sources):
            super().__init__(space, num_sources)
            self.lstm = nn.LSTM(space.size, 4, 2, batch_first=True, dropout=0.5)
            self.head = self.mask_head(4)

        def masks(self, frames, lengths, state):
            return self.head(self.lstm(frames.abs())[0])

    enhkit.register("separator", "recurrent", Recurrent)
    enhkit.save_model(enhkit.build_model(BASE | {"separator": "recurrent"}), tmp_path)
    model, batch = build(h={"init": str(tmp_path)}).to(device).train(), make_batch().to(device)
    assert model.heads.h.model.separator.lstm.training  # cuDNN's condition for a backward pass.
    step = model(batch)
    step.loss.backward()
    assert step.stats["h_loss"] == model(batch).stats["h_loss"]
