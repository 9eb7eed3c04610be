"""Early estimates, several channels, samplers, and what a separator may get wrong."""

import pytest
import torch

import enhkit
from enhkit import Batch, ConfigError, InputError
from enhkit.dsp import apply_masks, magnitude
from enhkit.export import export_onnx
from enhkit.layers import MaskHead, TimeConv
from enhkit.losses import SiSnr, mixit_loss, permute, si_snr


class Stages(enhkit.Separator):
    look_ahead = 1

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.first = MaskHead(space.size, space.size, num_sources)
        self.second = MaskHead(space.size, space.size, num_sources)
        self.outputs["coarse"] = enhkit.Output(estimate=True)

    def forward(self, frames, lengths=None, state=None):
        late = self.delayed(frames, state)
        coarse, fine = (apply_masks(late, head(magnitude(frames))) for head in (self.first, self.second))
        return enhkit.Separation(fine, {"coarse": coarse})


def make_batch(*axes, lengths=(257, 103)):
    references = torch.randn(len(lengths), *axes, 257)
    return Batch({"mixture": references.sum(1), "references": references}, {"mixture": torch.tensor(lengths)})


@pytest.mark.parametrize(("form", "criterion"), [("waveform", "snr"), ("spectrum", "mse"), ("magnitude", "l1")])
def test_an_early_estimate_is_judged_as_a_final_one_under_the_same_permutation(make, form, criterion):
    term = {"output": form, "criterion": criterion}
    model = make(Stages, num_sources=3, loss=[term, term | {"output": f"coarse.{form}", "weight": 0.01}])
    batch = make_batch(3, lengths=(257, 103, 200, 150))
    losses = model.losses(batch)
    assert not torch.equal(losses.permutation, torch.arange(3).expand(4, 3))
    early_alone = make(Stages, num_sources=3, loss=[term])
    early_alone.separator.second = model.separator.first
    expected = early_alone.losses(batch, losses.permutation).total
    torch.testing.assert_close(losses.terms[f"coarse.{form}_{criterion}"], expected)


def test_an_early_estimate_does_not_fix_the_final_level(make):
    assert make(Stages, loss=[{"output": "waveform"}, {"output": "coarse.waveform", "criterion": "snr"}]).level_is_free
    with pytest.raises(ConfigError, match="name coarse.waveform"):
        make(Stages, loss=[{"output": "coarse"}])


def test_mixit_groups_as_the_plain_function_does(make):
    model, batch = make(Stages, num_sources=3, assignment="mixit"), make_batch(2)
    estimates = model.predict(batch)["estimates"]
    expected, grouping = mixit_loss(SiSnr(), estimates, batch["references"], batch.lengths("mixture"))
    losses = model.losses(batch)
    torch.testing.assert_close((losses.total, losses.waveforms), (expected, grouping @ estimates))


STEREO_LOSS = [
    {"output": "waveform"},
    {"output": "waveform", "criterion": {"name": "multi_resolution_stft", "windows": [32]}},
    {"output": "spectrum", "criterion": "compressed", "stft_consistency": True},
    {"output": "mask", "criterion": "mse", "target": "irm"},
]


def test_stereo_has_the_same_loss_alone_and_padded(make):
    model, batch = make("Stereo", num_sources=2, loss=STEREO_LOSS), make_batch(2, 2)
    assert (model.traits.channels, model.traits.out_channels) == (2, 2)
    assert model.predict(batch)["estimates"].shape == (2, 2, 2, 257)
    alone = Batch({name: batch[name][1:, ..., :103] for name in batch})
    padded = {name: value[1:] for name, value in model.losses(batch).terms.items()}
    torch.testing.assert_close(padded, model.losses(alone).terms, atol=1e-4, rtol=1e-4)
    assert len(model.preview(batch)) == 1 + 2 * 2 * 2


def test_the_channels_of_a_source_share_one_gain_and_one_place(make):
    model, mixture = make("Stereo", num_sources=2), torch.randn(1, 2, 300)
    estimates = model.separate(mixture).detach()
    exact = model.losses(Batch({"mixture": mixture, "references": 3 * estimates.flip(1)}))
    assert exact.total < -70 and exact.permutation.tolist() == [[1, 0]]
    lopsided = estimates * torch.tensor([[1.0], [3.0]])
    assert model.losses(Batch({"mixture": mixture, "references": lopsided})).total > -10


def test_stereo_streams_adds_up_and_is_calibrated(make, streamed):
    model, mixture = make("Stereo", num_sources=2, mixture_consistency=True), torch.randn(3, 2, 205)
    torch.testing.assert_close(model.separate(mixture).sum(1), mixture)
    torch.testing.assert_close(streamed(model, mixture), model.separate(mixture))
    model = make("Stereo")
    torch.nn.init.zeros_(model.separator.linear.weight)
    torch.nn.init.zeros_(model.separator.linear.bias)
    model.calibrate([Batch({"mixture": mixture})])
    torch.testing.assert_close(model.separate(mixture)[:, 0], mixture)


def test_a_head_hears_each_channel(make, tmp_path):
    head = enhkit.build_model({"rate": 4000, "separator": {"name": "rnn", "hidden": 4}}).eval()
    enhkit.save_model(head, tmp_path)
    model, batch = make("Stereo", num_sources=2, heads={"again": {"init": str(tmp_path)}}), make_batch(2, 2)
    result = model.predict(batch)
    expected = head.separate(result["estimates"][:, 1, 0], batch.lengths("mixture"))
    torch.testing.assert_close(result["again"][:, 1, 0], expected[:, 0])
    assert model(batch).stats["again_loss"] > 0


def test_stereo_names_data_with_other_channels(make):
    model, batch = make("Stereo"), make_batch(1, 2)
    with pytest.raises(ConfigError, match="gives 2 channels, and the data's references have 1"):
        model(batch.with_field("references", batch["references"][:, :, 0]))
    with pytest.raises(InputError, match="takes 2 channels, and the mixture has 3"):
        model.separate(torch.zeros(1, 3, 100))


@pytest.mark.parametrize("size", [1, 3])  # With as many items as channels, wrong masks would still broadcast.
def test_the_masks_of_a_multichannel_separator_apply_to_the_reference_channel(make, size):
    class Halves(enhkit.MaskSeparator):
        multichannel = True

        def masks(self, frames, lengths, state):
            return torch.full_like(magnitude(frames[:, :1]), 0.5)

    mixture = torch.randn(size, 3, 100)
    torch.testing.assert_close(make(Halves, ref_channel=2).separate(mixture)[:, 0], mixture[:, 2] / 2)


def test_a_sampler_repeats_itself_alone_padded_and_streamed_until_its_seed_changes(make, streamed):
    model, mixture = make("Drawing", {"look_ahead": 1}), torch.randn(2, 300)
    generator = torch.get_rng_state()
    whole = model.separate(mixture)
    assert model.traits.stochastic and torch.equal(torch.get_rng_state(), generator)
    torch.testing.assert_close(streamed(model, mixture), whole)
    padded = model.separate(mixture, torch.tensor([300, 120]))
    torch.testing.assert_close(padded[1:, :, :120], model.separate(mixture[1:, :120]))
    model.separator.seed = 1
    assert si_snr(model.separate(mixture), whole).max() < 15


@pytest.mark.parametrize("look_ahead", [0, 2])
def test_training_may_see_the_references_and_add_a_loss_and_validation_may_not(make, look_ahead):
    model, batch = make("Drawing", {"look_ahead": look_ahead}, loss_type="spectrum"), make_batch(1)
    assert model(batch).stats["spectrum_mse"] > 0.5
    step = model.train()(batch)
    assert step.stats["spectrum_mse"] == 0 and step.loss == step.stats["own"] > 0


def test_a_task_gets_the_estimates_of_the_same_pass_in_order_and_at_level(make):
    model, batch = make(Stages, num_sources=2).train(), make_batch(2)
    step, estimates, references = model.step_with_estimates(batch)
    assert step.loss == model(batch).loss and estimates.requires_grad and not references[1, :, 103:].any()
    torch.testing.assert_close(estimates.square().sum(-1), references.square().sum(-1))
    in_order = permute(model.predict(batch)["estimates"], model.losses(batch).permutation)
    assert si_snr(estimates, in_order).min() > 70


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda frames: frames[:, None], "must return an enhkit.Separation"),
        (lambda frames: enhkit.Separation(frames), r"shape \(1, 29, 21\), not \(batch, sources.*\(1, 1, 29, 21\)"),
        (lambda frames: enhkit.Separation(frames[:, None, 1:]), r"shape \(1, 1, 28, 21\)"),
        (lambda frames: enhkit.Separation(frames[:, None, :, :1]), r"shape \(1, 1, 29, 1\)"),
        (lambda frames: enhkit.Separation(frames[:, None], losses={"own": torch.zeros(())}), "the loss own"),
    ],
)
def test_a_wrong_shape_gets_one_message_at_the_first_step(make, wrong, message):
    class Wrong(enhkit.Separator):
        def forward(self, frames, lengths=None, state=None):
            return wrong(frames)

    with pytest.raises(ConfigError, match=message):
        make(Wrong, loss_type="spectrum").train()(make_batch(1, lengths=[257]))


def test_masks_without_an_axis_for_sources_are_refused(make):
    class Flat(enhkit.MaskSeparator):
        def masks(self, frames, lengths, state):
            return magnitude(frames)

    with pytest.raises(ConfigError, match=r"Flat.masks gave the shape \(2, 29, 21\)"):
        make(Flat, num_sources=2)(make_batch(2))


def test_a_list_of_terms_cannot_leave_a_noise_mask_untrained():
    config = {"separator": {"name": "rnn", "hidden": 4, "num_noises": 1}, "loss": [{"output": "waveform"}]}
    model, batch = enhkit.build_model(config), make_batch(1)
    assert "noises" in model.fields
    model(batch.with_field("noises", torch.randn(2, 1, 257))).loss.backward()
    assert all(parameter.grad.count_nonzero() == parameter.numel() for parameter in model.parameters())
    unwanted = {"output": "noise_mask", "target": "irm", "criterion": "mse", "weight": 0}
    assert len(enhkit.build_model(config | {"loss": [{}, unwanted]}).objective.terms) == 2
    with pytest.raises(ConfigError, match="noise_mask untrained"):
        enhkit.build_model(config | {"encoder": "conv"}).prepare([batch])
    # A beamformer's noise mask is trained through its estimates, and needs no recordings of the noise.
    assert "noises" not in enhkit.build_model(config | {"separator": {"name": "beamformer", "num_noises": 1}}).fields


def test_a_model_of_its_own_runs_exports_and_gives_a_task_its_waveforms(tmp_path):
    class Filter(enhkit.Model):
        fields = {}
        gives = enhkit.Signal("filtered", 8000)
        traits = enhkit.Traits(8000, hop=16, delay=0, max_hops=64, causal=True, num_sources=1, multichannel=False)

        def __init__(self):
            super().__init__(8000)
            self.conv = TimeConv(1, 1, 5)

        def separate(self, mixture, lengths=None, state=None):
            return self.conv(mixture[..., None], lengths, state).mT

        def predict(self, batch):
            return Batch({"filtered": self.separate(batch["mixture"])[:, 0]})

        def forward(self, batch):
            return enhkit.Step(self.predict(batch)["filtered"].square().mean(), len(batch))

    model, batch = Filter().eval(), make_batch(1)
    _, estimates, references = model.step_with_estimates(batch)
    assert estimates.shape == references.shape and estimates[1, 0, :103].all() and not estimates[1, 0, 103:].any()
    export_onnx(model, tmp_path / "filter.onnx")
    for runs in (model, tmp_path / "filter.onnx"):
        torch.testing.assert_close(enhkit.load(runs).enhance(batch["mixture"][0], 8000), estimates[0, 0].detach())
