import numpy as np
import pytest
import torch

import enhkit
from enhkit import Batch, State
from enhkit.losses import si_snr

RNN = {"name": "rnn", "hidden": 8, "layers": 1}
STFT = {"name": "stft", "window": 64, "hop": 32}
CONV = {"name": "conv", "size": 16, "window": 16, "hop": 8}
BCE = {"output": "mask", "criterion": "bce", "target": "irm"}
LOSS_TYPES = ["mask_mse", "magnitude", "spectrum", "spectrum_log", "si_snr"]


def build(**config):
    return enhkit.build_model({"separator": RNN, "encoder": STFT, "num_sources": 2} | config)


def make_batch(sources=2, channels=(), size=640, lengths=None):
    references, noises = torch.randn(2, sources, *channels, size), torch.randn(2, 2, *channels, size) / 2
    fields = {"references": references, "noises": noises, "dereverberated": references * 0.8}
    return Batch({"mixture": references.sum(1) + noises.sum(1)} | fields, {"mixture": lengths})


def only(batch, *names, **replaced):
    return Batch({name: batch[name] for name in names or batch} | replaced, {"mixture": batch.lengths("mixture")})


def numpy_stft(x):
    padded = np.pad(x.detach().numpy(), [(0, 0)] * (x.ndim - 1) + [(32, 32)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 64, -1)[..., ::32, :]
    return np.fft.rfft(windows * np.sin(np.pi * np.arange(64) / 64))


@pytest.mark.parametrize("loss_type", LOSS_TYPES)
def test_each_loss_type_against_numpy(loss_type):
    model, batch = build(loss_type=loss_type), only(make_batch(), "mixture", "references")
    masks = model.analyse(batch["mixture"]).extras["mask"].detach().numpy()
    x, s = numpy_stft(batch["mixture"])[:, None], numpy_stft(batch["references"])
    irm = abs(s) / (abs(s).sum(1, keepdims=True) + abs(x - s.sum(1, keepdims=True)))
    waves = model.separate(batch["mixture"]).detach().numpy()

    def loss(order):
        if loss_type == "si_snr":
            pairs = zip(waves[:, order].reshape(4, -1), batch["references"].reshape(4, -1), strict=True)
            correlation = np.array([np.corrcoef(pair)[0, 1] for pair in pairs]).reshape(2, 2)
            return (10 * np.log10(1 / correlation**2 - 1)).mean(1)
        m = masks[:, order]
        error = {"mask_mse": m - irm, "magnitude": m * abs(x) - abs(s)}.get(loss_type, m * x - s)
        mse = (abs(error) ** 2).mean((2, 3))
        return (10 * np.log10(mse) if loss_type == "spectrum_log" else mse).mean(1)

    both = np.stack([loss([0, 1]), loss([1, 0])])
    assert model(batch).loss.item() == pytest.approx(both.min(0).mean(), rel=1e-4)
    assert model.losses(batch).permutation[:, 0].tolist() == both.argmin(0).tolist()
    given = model(batch, torch.tensor([[1, 0], [1, 0]])).loss
    assert given.item() == pytest.approx(both[1].mean(), rel=1e-4) and given.requires_grad
    model.objective.assignment = "fixed"
    assert model(batch).loss.item() == pytest.approx(both[0].mean(), rel=1e-4)


def test_stft_consistency_scores_the_decoded_estimate():
    model, batch = build(num_sources=1, loss_type="spectrum", stft_consistency=True), make_batch(1)
    error = numpy_stft(model.separate(batch["mixture"])) - numpy_stft(batch["references"])
    assert model(batch).loss.item() == pytest.approx((abs(error) ** 2).mean(), rel=1e-4)


@pytest.mark.parametrize("num_dereverb", [1, 2])
def test_noise_and_dereverberation_masks_against_numpy(num_dereverb):
    model = build(separator=RNN | {"num_noises": 2, "num_dereverb": num_dereverb}, mask_type="IRM")
    batch = make_batch()
    batch = only(batch, dereverberated=batch["dereverberated"][:, :num_dereverb])
    extras = {name: mask.detach().numpy() for name, mask in model.analyse(batch["mixture"]).extras.items()}
    x, n, s, d = (numpy_stft(batch[name]) for name in ("mixture", "noises", "references", "dereverberated"))
    everything = abs(s).sum(1, keepdims=True) + abs(n).sum(1, keepdims=True)

    def mse(name, label, order):
        return ((extras[name][:, order] - label) ** 2).mean((1, 2, 3))

    losses = model.losses(batch, torch.tensor([[1, 0], [1, 0]]))
    expected = {
        "mask_mse": mse("mask", abs(s) / everything, [1, 0]),
        "noise_mask_mse": np.minimum(*(mse("noise_mask", abs(n) / everything, order) for order in ([0, 1], [1, 0]))),
        "dereverb_mask_mse": mse("dereverb_mask", abs(d) / (abs(d) + abs(x[:, None] - d)), [1, 0][-num_dereverb:]),
    }
    for name, value in expected.items():
        assert losses.terms[name].tolist() == pytest.approx(value, rel=1e-4)
    assert losses.total.tolist() == pytest.approx(sum(expected.values()), rel=1e-4)
    with pytest.raises(enhkit.ConfigError, match="noise1.scp"):
        model(only(batch, "mixture", "references", "dereverberated"))


def test_terms_share_one_weighted_assignment():
    terms = [{"weight": 0.01}, {"output": "mask", "target": "iam", "criterion": "l1", "weight": 5}]
    model, batch = build(loss=terms), make_batch()
    fixed = [model.losses(batch, torch.tensor([order] * 2)) for order in ([0, 1], [1, 0])]
    torch.testing.assert_close(model.losses(batch).total, torch.minimum(fixed[0].total, fixed[1].total))
    torch.testing.assert_close(fixed[0].total, 0.01 * fixed[0].terms["waveform_si_snr"] + 5 * fixed[0].terms["mask_l1"])


def test_cross_entropy_of_a_sigmoid_mask():
    model, batch = build(num_sources=1, loss=[BCE]), only(make_batch(1), "mixture", "references")
    mask = model.analyse(batch["mixture"]).extras["mask"].detach().numpy()
    x, s = numpy_stft(batch["mixture"])[:, None], numpy_stft(batch["references"])
    irm = abs(s) / (abs(s) + abs(x - s))
    assert model(batch).loss.item() == pytest.approx(
        -(irm * np.log(mask) + (1 - irm) * np.log(1 - mask)).mean(), rel=1e-4
    )


def test_a_head_hears_the_estimate_at_its_level_whatever_gain_si_snr_leaves():
    head = {"model": {"name": "enhancement", "separator": RNN, "encoder": STFT}}
    model = build(num_sources=1, separator=RNN | {"activation": "linear"}, heads={"second": head})
    batch = make_batch(1)
    before = model(batch).stats["second_loss"]
    for parameter in model.separator.heads.parameters():
        parameter.data *= -10
    torch.testing.assert_close(model(batch).stats["second_loss"], before)


def test_the_sign_is_restored_when_only_magnitudes_fix_the_level():
    terms = [{"criterion": "si_snr"}, {"criterion": "multi_resolution_stft"}]
    model = build(num_sources=1, separator=RNN | {"activation": "linear"}, loss=terms)
    model.separator.heads["mask"].linear.bias.data.fill_(-3)
    model.calibrate([make_batch(1)])
    assert model.gain.item() == -1


@pytest.mark.parametrize("align", ["center", "start"])
def test_no_click_where_one_window_covers_the_edge(align):
    model = build(encoder={"name": "stft", "shape": "hann", "align": align})
    mixture = torch.randn(1, 10495)
    assert model.separate(mixture).abs().max() < mixture.abs().max()


def test_the_reference_channel():
    model, batch = build(ref_channel=1, loss_type="mask_mse"), make_batch(channels=(3,))
    torch.testing.assert_close(model(batch).loss, model(Batch({name: batch[name][..., 1, :] for name in batch})).loss)
    with pytest.raises(enhkit.ConfigError, match="ref_channel is 5"):
        build(ref_channel=5)(batch)


CONFIGS = [{"loss_type": name} for name in LOSS_TYPES] + [
    {"encoder": CONV, "mixture_consistency": True},
    {"encoder": STFT | {"align": "reflect", "hop": 24}, "loss_type": "magnitude", "stft_consistency": True},
    {"separator": RNN | {"causal": False, "activation": "complex"}, "mask_type": "cirm"},
    {"num_sources": 3, "assignment": "mixit", "loss": [{"criterion": "thresholded_snr"}]},
]


@pytest.mark.parametrize("config", CONFIGS, ids=str)
def test_padding_changes_nothing(config, device):
    model, batch = build(**config).to(device).eval(), make_batch(lengths=torch.tensor([333, 640])).to(device)
    alone = Batch({name: batch[name][:1, ..., :333].clone() for name in batch})
    for name in batch:
        batch[name][0, ..., 333:] = torch.nan
    tolerance = {"atol": 2e-3 if device == "cuda" else 1e-5, "rtol": 1e-3}
    torch.testing.assert_close(model.losses(batch).total[:1], model.losses(alone).total, **tolerance)
    torch.testing.assert_close(
        model.predict(batch)["estimates"][:1, :, :333], model.separate(alone["mixture"]), **tolerance
    )
    step = model(batch)
    step.loss.backward()
    assert step.stats["si_snr"].isfinite() and all(p.grad.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize("config", CONFIGS, ids=str)
def test_silence_and_mixed_precision_stay_finite(config, device):
    model, batch = build(**config).to(device), make_batch().to(device)
    for name in batch:
        batch[name][0] = 0
    with torch.autocast(device, torch.bfloat16):
        loss = model(batch).loss
    loss.backward()
    assert loss.dtype == torch.float32 and all(p.grad.isfinite().all() for p in model.parameters())


def test_the_logged_si_snr_is_the_trained_one():
    model, batch = build(), make_batch()
    step = model(batch)
    assert step.stats["si_snr"] == -step.loss and step.weight == 2


@pytest.mark.parametrize("encoder", [STFT, CONV])
def test_mixture_consistency_holds_whole_and_streamed(encoder):
    model, mixture = build(encoder=encoder, mixture_consistency=True), torch.randn(1, 640)
    whole = model.separate(mixture)
    torch.testing.assert_close(whole.sum(1), mixture)
    state, blocks = State(), []
    for block in mixture.split([32, 320, 288], -1):
        blocks.append(model.separate(block, None, state))
        state = state.next()
    lead = model.space.framing.lead
    torch.testing.assert_close(torch.cat(blocks, -1)[..., lead:], whole[..., :-lead])


def test_the_defaults_learn_and_the_level_is_restored():
    model = enhkit.build_model({"separator": RNN | {"activation": "linear"}})
    tone = torch.sin(torch.arange(4096) * 0.2).expand(4, 1, -1)
    batch = Batch({"mixture": tone[:, 0] + 0.7 * torch.randn(4, 4096), "references": tone})
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimiser.zero_grad()
        model(batch).loss.backward()
        optimiser.step()
    for parameter in model.separator.heads.parameters():
        parameter.data *= -7
    model.calibrate([batch])
    estimate = model.separate(batch["mixture"])
    assert si_snr(estimate, tone).min() > 12
    assert ((estimate * tone).sum() / tone.square().sum()).item() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"mask_type": "PSM"}, "runs from -1 to 1"),
        ({"mask_type": "cirm"}, "is complex"),
        ({"loss_type": "mask_mse", "stft_consistency": True}, "stft_consistency applies to"),
        ({"loss_type": "si_snr", "stft_consistency": True}, "stft_consistency applies to"),
        ({"encoder": CONV, "loss_type": "spectrum"}, "encoder is learned"),
        ({"encoder": CONV, "loss_type": "mask_mse"}, "encoder is learned"),
        ({"encoder": CONV, "decoder": "stft"}, "needs complex spectra"),
        ({"decoder": "conv"}, "needs real frames"),
        ({"encoder": STFT | {"hop": 64}}, "leaves gaps"),
        ({"loss": [{"output": "masks", "target": "irm"}]}, "Did you mean 'mask'"),
        ({"loss": [{"output": "mask", "criterion": "mse"}]}, "needs a target"),
        ({"separator": RNN | {"activation": "linear"}, "loss": [BCE]}, "takes logits"),
        ({"loss": [{"weight": -1}]}, "0 or more"),
        ({"rate": 16}, "rate is in Hz"),
        ({"loss": [{"output": "spectrum"}]}, "takes waveform"),
        ({"loss": [{}], "loss_type": "si_snr"}, "either"),
        ({"assignment": "mixit", "loss_type": "spectrum"}, "MixIT"),
    ],
)
def test_parts_that_do_not_fit_are_refused_when_built(config, message):
    with pytest.raises(enhkit.ConfigError, match=message):
        build(**config)


def test_the_wrong_number_of_references_names_the_key():
    with pytest.raises(enhkit.ConfigError, match="model.num_sources"):
        build()(make_batch(1))
