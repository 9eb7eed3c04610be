"""Models that the real Asteroid saves, against Asteroid itself."""

import warnings

import numpy as np
import pytest
import torch

import enhkit

with warnings.catch_warnings(action="ignore"):
    models = pytest.importorskip("asteroid.models")

TCN = {"n_blocks": 3, "n_repeats": 2, "bn_chan": 8, "hid_chan": 12, "n_filters": 16}
DPRNN = {
    "bn_chan": 8,
    "hid_size": 6,
    "chunk_size": 20,
    "n_repeats": 2,
    "n_filters": 12,
    "kernel_size": 32,
    "stride": 16,
}
DPTNET = {"ff_hid": 6, "chunk_size": 20, "n_repeats": 2, "kernel_size": 32, "stride": 16}
SUDO = {"bn_chan": 8, "num_blocks": 2, "n_filters": 16}
CASES = [
    ("ConvTasNet", TCN | {"n_src": 2, "skip_chan": 6, "mask_act": "relu", "kernel_size": 32, "stride": 16}),
    ("ConvTasNet", TCN | {"n_src": 1, "skip_chan": 0, "conv_kernel_size": 5, "encoder_activation": "relu"}),
    ("ConvTasNet", TCN | {"n_src": 3, "fb_name": "stft", "sample_rate": 16000.0}),
    ("DPRNNTasNet", DPRNN | {"n_src": 2}),
    ("DPRNNTasNet", DPRNN | {"n_src": 1, "kernel_size": 2, "stride": 1, "chunk_size": 250, "hop_size": 125}),
    ("DPRNNTasNet", DPRNN | {"n_src": 2, "use_mulcat": True, "rnn_type": "GRU", "num_layers": 2, "hop_size": 7}),
    ("DPRNNTasNet", DPRNN | {"n_src": 2, "bidirectional": False, "mask_act": "softmax", "chunk_size": 15}),
    ("DPTNet", DPTNET | {"n_src": 2, "n_filters": 16}),
    ("DPTNet", DPTNET | {"n_src": 1, "n_filters": 10, "hop_size": 5, "ff_activation": "gelu", "bidirectional": False}),
    ("DPTNet", DPTNET | {"n_src": 3, "n_filters": 8, "mask_act": "softmax", "encoder_activation": None}),
    ("DCCRNet", {"architecture": "DCCRN-CL"}),
    ("DCCRNet", {"architecture": "mini", "n_src": 2, "mask_bound": "sigmoid"}),
    ("DCCRNet", {"architecture": "mini", "mask_bound": None, "stft_kernel_size": 512, "stft_stride": None}),
    ("SuDORMRFNet", SUDO | {"n_src": 2}),
    ("SuDORMRFNet", SUDO | {"n_src": 2, "bn_chan": 16, "kernel_size": 16, "upsampling_depth": 1}),
    ("SuDORMRFImprovedNet", SUDO | {"n_src": 2}),
    ("SuDORMRFImprovedNet", SUDO | {"n_src": 1, "kernel_size": 41, "upsampling_depth": 5}),
]


@pytest.fixture(autouse=True)
def plain_sizes(monkeypatch):
    """Asteroid's DCCRN gives its LSTMs a size of NumPy's, which torch no longer takes."""
    build = torch.nn.LSTM.__init__
    monkeypatch.setattr(
        torch.nn.LSTM, "__init__", lambda self, size, *rest, **keys: build(self, int(size), *rest, **keys)
    )


def make(name, options):
    with warnings.catch_warnings(action="ignore"):
        return getattr(models, name)(**options)


def serialized(name="ConvTasNet", **options):
    return make(name, next(own for known, own in CASES if known == name) | options).serialize()


@pytest.fixture
def saved(tmp_path):
    def save(content, **options):
        torch.save(content, tmp_path / "pytorch_model.bin", **options)
        return tmp_path / "pytorch_model.bin"

    return save


@pytest.mark.parametrize(("name", "options"), CASES)
def test_it_equals_asteroid(imported, saved, noisy, snr, unsettle, name, options):
    theirs = unsettle(make(name, options))
    folder = imported("import-asteroid", saved(theirs.serialize()))
    ours = enhkit.load_model(folder)
    assert ours.rate == theirs.sample_rate
    for size in (1600, 2377):
        mixture = torch.from_numpy(noisy(ours.rate)[8000 : 8000 + size])
        with torch.no_grad():
            expected = ours.gain * theirs(mixture)
        estimates = enhkit.load(folder).separate(mixture.numpy(), ours.rate)
        assert min(map(snr, estimates, expected)) > 60


def test_a_file_as_the_first_releases_published_it(imported, saved, noisy, snr):
    """Torch's old format, NumPy 1's scalars among the scores, and no rate, activation or `causal` in the arguments."""
    theirs = make(*CASES[0]).eval()
    content = theirs.serialize()
    for key in ("sample_rate", "encoder_activation", "causal"):
        del content["model_args"][key]
    content["infos"] |= {
        "final_metrics": {"si_sdr": np.float64(16.2), "stoi": np.float32(0.9)},
        "training_config": {"data": {"sample_rate": 16000}},
    }
    content["model_args"]["n_src"] = np.int64(2)
    path = saved(content, _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    ours = enhkit.load_model(imported("import-asteroid", path.parent))
    mixture = torch.from_numpy(noisy(16000)[None, 8000:12000])
    with torch.no_grad():
        assert snr(ours.separate(mixture), ours.gain * theirs(mixture)) > 60
    assert ours.rate == 16000


def test_the_level_is_that_of_the_mixture(imported, saved, noisy):
    content = serialized()
    quiet = enhkit.load(imported("import-asteroid", saved(content))).separate(noisy(8000, 1), 8000)
    content["state_dict"]["decoder.filterbank._filters"] *= -1000
    loud = enhkit.load(imported("import-asteroid", saved(content))).separate(noisy(8000, 1), 8000)
    np.testing.assert_allclose(loud, quiet, atol=1e-3 * np.abs(quiet).max())


def test_the_rate(cli, saved, refusal, tmp_path):
    content = serialized()
    content["infos"]["training_config"] = {"data": {"sample_rate": 16000}}
    _, output, errors = cli("import-asteroid", saved(content), "-o", tmp_path / "a")
    assert "16000 Hz" in output and "the model states 8000 Hz" in errors
    del content["infos"], content["model_args"]["sample_rate"]
    assert "--rate" in refusal("import-asteroid", saved(content))
    assert "44100 Hz" in cli("import-asteroid", saved(content), "-o", tmp_path / "b", "--rate", 44100)[1]


@pytest.mark.parametrize(
    ("name", "options", "named"),
    [
        ("ConvTasNet", {"norm_type": "cLN"}, "norm_type"),
        ("ConvTasNet", {"mask_act": "softmax"}, "mask_act"),
        ("ConvTasNet", {"fb_name": "analytic_free"}, "AnalyticFreeFB"),
        ("ConvTasNet", {"out_chan": 5}, "out_chan"),
        ("DPRNNTasNet", {"rnn_type": "RNN"}, "rnn_type"),
        ("DPTNet", {"ff_activation": "prelu"}, "ff_activation"),
    ],
)
def test_options_that_are_not_reproduced_are_named(refusal, saved, name, options, named):
    assert named in refusal("import-asteroid", saved(serialized(name, **options)))


def test_other_files_are_refused(refusal, saved):
    assert "LSTMTasNet" in refusal(
        "import-asteroid", saved(make("LSTMTasNet", {"n_src": 2, "hid_size": 4}).serialize())
    )
    assert "best_model.pth" in refusal("import-asteroid", saved({"epoch": 3, "state_dict": {}}))
    content = serialized()
    content["model_args"]["novelty"] = 1
    assert "novelty" in refusal("import-asteroid", saved(content))
    content = serialized("DPTNet")
    content["infos"]["software_versions"]["asteroid_version"] = "0.3.3"
    assert "across the batch" in refusal("import-asteroid", saved(content))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("masker.mask_net.1.bias"), "nothing fills separator.head.linear.bias"),
        (lambda weights: weights.update({"masker.extra": torch.ones(1)}), "masker.extra has no place"),
        (lambda weights: weights.update({"masker.mask_net.1.bias": torch.ones(3)}), "masker.mask_net.1.bias is [3]"),
        (lambda weights: weights["masker.mask_net.1.bias"].fill_(torch.nan), "masker.mask_net.1.bias holds NaN"),
    ],
)
def test_every_tensor_must_fit(refusal, saved, change, message):
    content = serialized()
    change(content["state_dict"])
    assert message in refusal("import-asteroid", saved(content))
