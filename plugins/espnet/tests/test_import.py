"""`import-espnet` with weights, against ESPnet's own inference."""

import datetime

import numpy as np
import pytest
import torch
import yaml

import enhkit
from enhkit.audio import write_audio
from enhkit.losses import si_snr


def agreement(cli, paths, speech, channels=1, size=5001, rate=16000):
    """The lowest SI-SNR of the imported model's sources against those of `SeparateSpeech`."""
    from espnet2.bin.enh_inference import SeparateSpeech

    folder = paths[0].parent / "imported"
    status, _, errors = cli("import-espnet", *paths, "-o", folder, "--rate", rate)
    assert status == 0, errors
    mixture = torch.stack([(speech[0].roll(c) + speech[1].roll(-3 * c))[:size] for c in range(channels)], 1).squeeze(1)
    theirs = np.concatenate(SeparateSpeech(*paths)(mixture[None], fs=rate))
    theirs = theirs[..., 1] if theirs.ndim == 3 else theirs  # dc_crn masks every channel; 1 is the reference.
    ours = enhkit.load(folder).separate(mixture, rate)
    assert ours.shape == theirs.shape
    return si_snr(ours.double(), torch.from_numpy(theirs).double()).min()


def test_every_separator_equals_espnets(any_separator, tiny, experiment, cli, speech, monkeypatch):
    monkeypatch.setattr("enhkit.models.calibration.SECONDS", 1)
    config, channels = tiny(any_separator)
    assert agreement(cli, experiment(config), speech, channels) >= 60


def test_the_catalog_has_all_of_espnets_separators(espnet):
    from espnet2.tasks.enh import separator_choices

    from enhkit_espnet.catalog import KINDS, load_class

    theirs = {name: kind for name, kind in separator_choices.classes.items() if name != "enhkit"}
    assert {name: load_class(kind.target) for name, kind in KINDS.items()} == theirs


@pytest.mark.parametrize(
    ("stft", "inside"),
    [
        ({"n_fft": 64, "win_length": 40, "hop_length": 10, "window": "hamming"}, False),
        ({"n_fft": 64, "hop_length": 24, "spec_factor": 0.15}, False),
        ({"n_fft": 64, "win_length": 41, "hop_length": 16}, True),
        ({"n_fft": 64, "hop_length": 16, "window": None}, True),
        ({"n_fft": 64, "hop_length": 16, "window": "blackman"}, True),
        ({"n_fft": 64, "hop_length": 16, "normalized": True}, True),
        ({"n_fft": 64, "hop_length": 16, "spec_transform_type": "exponent"}, True),
    ],
)
def test_stft_settings(stft, inside, tiny, experiment, cli, speech, tmp_path):
    config, _ = tiny("rnn", encoder_conf=stft, decoder_conf=stft)
    assert agreement(cli, experiment(config), speech) >= 60
    stored = yaml.safe_load((tmp_path / "imported/config.yaml").read_text())["model"]
    assert (stored["separator"]["front_end"] is not None) == inside


@pytest.mark.parametrize(
    ("name", "key"),
    [("tcn", "normalize_variance"), ("uses", "normalize_variance"), ("uses", "normalize_variance_per_ch")],
)
def test_variance_normalisation(name, key, tiny, experiment, cli, speech, monkeypatch):
    monkeypatch.setattr("enhkit.models.calibration.SECONDS", 1)
    config, channels = tiny(name, model_conf={key: True})
    assert agreement(cli, experiment(config), speech, channels) >= 60


@pytest.mark.parametrize("rate", [16000, 48000])
def test_a_model_for_any_rate_at_the_length_with_the_least_overlap(rate, tiny, experiment, cli, speech):
    stft = {"n_fft": 960, "hop_length": 480, "default_fs": 48000}
    config, _ = tiny("bsrnn", encoder_conf=stft, decoder_conf=stft)
    assert agreement(cli, experiment(config), speech, size=480 * 12 - 1, rate=rate) >= 60


def test_the_mask_module_of_tcn_nomask(tiny, experiment, cli, speech, tmp_path):
    from espnet2.tasks.enh import EnhancementTask

    paths = experiment(tiny("tcn", separator="tcn_nomask", mask_module_conf={"bottleneck_dim": 4})[0])
    assert cli("import-espnet", *paths, "-o", tmp_path / "out")[0] == 0
    mixture = speech.sum(0, keepdim=True)
    theirs = EnhancementTask.build_model_from_file(*paths)[0].forward_enhance(
        mixture, torch.tensor([32000]), {"num_spk": 2}
    )
    assert si_snr(enhkit.load_model(tmp_path / "out").separate(mixture), torch.stack(theirs[0], 1)).min() >= 60


def test_tcn_weights_from_before_its_last_activation(tiny, experiment, cli, speech, tmp_path):
    config, _ = tiny("tcn")
    config["separator_conf"]["pre_mask_nonlinear"] = "linear"
    paths = experiment(config)
    assert cli("import-espnet", *paths, "-o", tmp_path / "new")[0] == 0
    paths[0].write_text(yaml.safe_dump(tiny("tcn", sample_rate=8000)[0]))
    assert cli("import-espnet", *paths, "-o", tmp_path / "old")[0] == 0
    old, new = (enhkit.load(tmp_path / name).separate(speech[0], 8000) for name in ("old", "new"))
    assert torch.equal(old, new)


def pass_through_inverted_and_loud(model):
    network = model.separator.tcn.network
    network[3].weight.fill_(0)
    network[4].weight.fill_(0)
    model.encoder.conv1d.weight.copy_(torch.cat([torch.eye(4), -torch.eye(4)])[:, None])
    model.decoder.convtrans1d.weight.copy_(-600 * model.encoder.conv1d.weight)


@pytest.mark.parametrize("measured_on", ["built-in speech", "wav.scp", "mine.wav"])
def test_a_free_level_is_restored(measured_on, tiny, experiment, cli, speech, tmp_path):
    conv = {"channel": 8, "kernel_size": 4, "stride": 4}
    config, _ = tiny("tcn", encoder_conf=conv, decoder_conf=conv)
    config["separator_conf"] |= {"num_spk": 1, "nonlinear": "sigmoid"}
    config["valid_data_path_and_name_and_type"] = [[str(tmp_path / "wav.scp"), "speech_mix", "sound"]]
    write_audio(tmp_path / "mine.wav", speech[1, :, None].numpy(), 16000)
    if measured_on == "wav.scp":
        (tmp_path / "wav.scp").write_text(f"a {tmp_path / 'mine.wav'}\n")
    options = ["--calibrate", tmp_path / "mine.wav"] if measured_on == "mine.wav" else []
    _, out, _ = cli(
        "import-espnet", *experiment(config, pass_through_inverted_and_loud), "-o", tmp_path / "m", *options
    )
    assert measured_on in out
    torch.testing.assert_close(enhkit.load(tmp_path / "m").enhance(speech[0], 8000), speech[0], atol=1e-4, rtol=0)


def test_a_level_that_the_loss_fixed_is_kept(tiny, experiment, cli, tmp_path):
    config, _ = tiny("rnn", criterions=[{"name": "snr", "conf": {}, "wrapper": "pit", "wrapper_conf": {}}])
    assert cli("import-espnet", *experiment(config), "-o", tmp_path / "m")[0] == 0
    assert enhkit.load_model(tmp_path / "m").gain.eq(1).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, weights: path.write_bytes(path.read_bytes()[:900]), "damaged"),
        (lambda path, weights: path.unlink(), "No such file"),
        (lambda path, weights: torch.save({"model": weights, "time": datetime.date.today()}, path), "tensors alone"),
        (lambda path, weights: torch.save([1], path), "weights by name"),
        (lambda path, weights: torch.save(dict(list(weights.items())[1:]), path), "is missing"),
        (lambda path, weights: torch.save(weights | {"extra": torch.ones(1)}, path), "'extra' has no place"),
        (lambda path, weights: torch.save({k: v[:1] for k, v in weights.items()}, path), "the config makes it"),
        (lambda path, weights: torch.save({k: v / 0 for k, v in weights.items()}, path), "NaN or infinite"),
    ],
)
def test_bad_weights_are_refused(spoil, message, tiny, experiment, cli, tmp_path):
    config, weights = experiment(tiny("rnn")[0])
    spoil(weights, torch.load(weights))
    status, _, errors = cli("import-espnet", config, weights, "-o", tmp_path / "m")
    assert (status, message in errors, (tmp_path / "m").exists()) == (1, True, False), errors


def test_nothing_is_replaced_unasked(tiny, experiment, cli, tmp_path):
    paths = experiment(tiny("rnn")[0])
    before = paths[0].read_bytes()
    assert cli("import-espnet", *paths, "-o", tmp_path, "--force")[0] == 2
    assert paths[0].read_bytes() == before
    statuses = [cli("import-espnet", *paths, "-o", tmp_path / "m", *more)[0] for more in ([], [], ["--force"])]
    assert statuses == [0, 2, 0]
