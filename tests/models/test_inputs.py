import pytest
import torch
from torch import nn

import enhkit
from enhkit import Batch, ConfigError, Input, InputError
from enhkit.dsp import magnitude

LENGTHS, SAMPLE_LENGTHS = [300, 171], [95, 240]


def padded_batch():
    """Its padding is not silent, and the two kinds of length disagree on which item is longer."""
    fields = {name: torch.randn(2, 300) for name in ("mixture", "far_end")}
    fields |= {"references": torch.randn(2, 1, 300), "enrolment": torch.randn(2, 240)}
    return Batch(fields, {"mixture": torch.tensor(LENGTHS), "enrolment": torch.tensor(SAMPLE_LENGTHS)})


def item(batch, index):
    sizes = {name: (SAMPLE_LENGTHS if name == "enrolment" else LENGTHS)[index] for name in batch}
    return Batch({name: batch[name][index : index + 1, ..., :size] for name, size in sizes.items()})


class Plain(enhkit.MaskSeparator):
    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.head = self.mask_head(space.size)

    def masks(self, frames, lengths, state):
        return self.head(magnitude(frames))


@pytest.mark.parametrize("name", ["Informed", "Enrolled"])
def test_an_item_has_the_same_result_and_loss_alone_and_padded(make, name):
    model, batch = make(name), padded_batch()
    estimates, losses = model.predict(batch)["estimates"], model.losses(batch).total
    for index, size in enumerate(LENGTHS):
        alone = item(batch, index)
        torch.testing.assert_close(estimates[index, :, :size], model.predict(alone)["estimates"][0])
        torch.testing.assert_close(losses[index], model.losses(alone).total[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["far_end", "enrolment"])
def test_each_input_reaches_the_output(make, name):
    model, batch = make("Informed"), padded_batch()
    changed = batch.with_field(name, batch[name].cumsum(-1), batch.lengths(name))
    assert (model.predict(changed)["estimates"] - model.predict(batch)["estimates"]).abs().max() > 1e-2


def test_a_stream_equals_the_whole(make, streamed):
    model, mixture, far_end, sample = make("Informed"), torch.randn(2, 333), torch.randn(2, 333), torch.randn(1, 500)
    whole = model.separate(mixture, far_end=far_end, enrolment=sample)
    live = streamed(model, mixture, far_end=far_end, enrolment=model.embed("enrolment", sample))
    torch.testing.assert_close(live, whole)


def test_the_default_embedding_ignores_level_and_pauses(make):
    model, sample = make("Informed"), torch.randn(1, 2000).cumsum(-1) / 100
    embedding = model.embed("enrolment", sample)
    assert embedding.shape == (1, model.space.size) and embedding.std() > 0.5
    for same in (sample / 1000, nn.functional.pad(sample, (500, 3000))):
        torch.testing.assert_close(model.embed("enrolment", same), embedding, atol=1e-3, rtol=0)
    assert model.embed("enrolment", 0 * sample).abs().max() < 1e-5


def test_an_embedding_of_its_own_is_trained_and_building_leaves_it_alone(make):
    model = make("Enrolled")
    assert model.separator.norm.num_batches_tracked == 0
    assert enhkit.build_model({"separator": "subject"}).separator.norm.training
    model.train()(padded_batch()).loss.backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in model.separator.listener.parameters())


def test_fields_traits_calibration_and_preview(make):
    model, batch = make("Informed"), padded_batch()
    assert list(model.traits.inputs.items()) == [("far_end", "aligned"), ("enrolment", "once")]
    assert "far_end.scp" in model.fields["far_end"] and "enrolment/" in model.fields["enrolment"]
    model.calibrate([batch])
    assert 1 < model.gain < 4  # The untrained masks are near one half.
    second = Batch({name: batch[name].flip(0) for name in batch}, {name: torch.tensor([171, 240]) for name in batch})
    sizes = {name: len(audio.samples) for name, audio in model.preview(second).items()}
    assert sizes == dict.fromkeys(["mixture", "far_end", "enrolment", "reference_1", "estimate_1"], 171)
    assert len(model.preview(batch)["enrolment"].samples) == 95


def test_a_head_gets_the_inputs_of_its_model(make, tmp_path):
    head = make("Informed")
    enhkit.save_model(head, tmp_path)
    model, batch = make("Informed", heads={"again": {"init": str(tmp_path)}}), padded_batch()
    result = model.predict(batch)
    expected = head.predict(batch.with_field("mixture", result["enhanced"], batch.lengths("mixture")))
    torch.testing.assert_close(result["again"], expected["estimates"])
    assert model(batch).stats["again_loss"] > 0
    with pytest.raises(ConfigError, match="again takes the aligned input far_end"):
        enhkit.build_model({"rate": 4000, "separator": "rnn", "heads": {"again": {"init": str(tmp_path)}}})


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"far_end": None}, ConfigError, "needs the input far_end"),
        ({"near_end": torch.zeros(2, 100)}, ConfigError, "no input named near_end: its inputs are far_end, enrolment"),
        ({"far_end": torch.zeros(2, 99)}, InputError, "far_end must be one channel as long as the mixture"),
        ({"far_end": torch.zeros(2, 2, 100)}, InputError, "far_end must be one channel"),
        ({"far_end": [0.0] * 100}, InputError, "far_end must be a tensor"),
        ({"enrolment": torch.zeros(2, 0)}, InputError, "enrolment must be one channel of audio"),
        ({"enrolment": torch.zeros(3, 50)}, InputError, "enrolment has 3 items"),
    ],
)
def test_a_missing_or_ill_fitting_input_is_named(make, change, error, message):
    inputs = {"far_end": torch.zeros(2, 100), "enrolment": torch.zeros(2, 50)} | change
    with pytest.raises(error, match=message):
        make("Informed").separate(torch.zeros(2, 100), **{k: v for k, v in inputs.items() if v is not None})


def test_data_without_an_input_gets_advice(make):
    with pytest.raises(ConfigError, match="no enrolment.*enrolment.scp"):
        make("Enrolled")(Batch({"mixture": torch.zeros(1, 50), "references": torch.zeros(1, 1, 50)}))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        *(({name: Input("once")}, "reserved") for name in ("state", "mixture", "rate", "clean", "s2", "state_0", "in")),
        ({"Far End": Input("aligned")}, "small letters"),
        ({"far_end": "aligned"}, "must look like"),
        (["far_end"], "must look like"),
        ({"far_end": Input("aligned")}, "its masks must take that argument"),
    ],
)
def test_a_wrong_declaration_is_refused(make, inputs, message):
    with pytest.raises(ConfigError, match=message):
        make(type("Wrong", (Plain,), {"inputs": inputs}))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"masks": lambda self, frames, lengths, state, voice, far_end: 0}, "needs far_end, so declare it in inputs"),
        ({"masks": lambda self, frames, voice, lengths, state: 0}, "must take frames, lengths, state first"),
        ({"embed": lambda self, frames, lengths: 0}, r"embed must take \(self, name, frames, lengths\)"),
    ],
)
def test_a_wrong_signature_is_refused(make, members, message):
    right = {"inputs": {"voice": Input("once")}, "masks": lambda self, frames, lengths, state, voice, spare=None: 0}
    make(type("Right", (Plain,), right))
    with pytest.raises(ConfigError, match=message):
        make(type("Wrong", (Plain,), right | members))


def test_an_embedding_must_reduce_the_frames(make):
    class Unreduced(Plain):
        inputs = {"enrolment": Input("once")}

        def embed(self, name, frames, lengths):
            return magnitude(frames)

        def masks(self, frames, lengths, state, enrolment): ...

    with pytest.raises(ConfigError, match="enrolment a shape that depends on its length"):
        make(Unreduced)


def test_a_separator_may_use_these_words_for_its_own_layers_and_sizes(make):
    class Wordy(Plain):
        def __init__(self, space, num_sources):
            super().__init__(space, num_sources)
            self.channels = self.out_channels = 64
            self.embed = nn.Linear(space.size, space.size)
            self.inputs = nn.ModuleList([nn.Identity()])

        def masks(self, frames, lengths, state):
            return self.head(self.embed(self.inputs[0](magnitude(frames))))

    assert make(Wordy).separate(torch.randn(1, 100)).shape == (1, 1, 100)
