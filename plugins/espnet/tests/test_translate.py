"""`import-espnet` without weights. Only the separators that enhkit lacks need ESPnet here."""

import numpy as np
import pytest
import torch
import yaml

from enhkit import build_model
from enhkit.audio import read_audio, write_audio
from enhkit.config import read_config
from enhkit_espnet.criteria import MultiResolutionL1

RECIPE = """
optim: adam
optim_conf:
    lr: 2.0e-03
    weight_decay: 1.0e-7
    amsgrad: true
init: xavier_uniform
max_epoch: 100
batch_type: folded
batch_size: 4
accum_grad: 2
iterator_type: chunk
chunk_length: 4000
patience: 4
best_model_criterion:
-   - valid
    - si_snr
    - max
scheduler: reducelronplateau
scheduler_conf: {mode: min, factor: 0.7, patience: 1}
encoder: stft
encoder_conf: {n_fft: 64, hop_length: 32}
decoder: stft
decoder_conf: {n_fft: 64, hop_length: 32}
separator: rnn
separator_conf:
    nonlinear: sigmoid
    num_spk: 2
    layer: 1
    unit: 8
    nonlinear: relu  # ESPnet's own recipes repeat keys.
"""
CRITERIONS = """
criterions:
  - {name: mse, conf: {compute_on_mask: true, mask_type: PSM}, wrapper: pit, wrapper_conf: {weight: 1.0}}
  - {name: l1, conf: {compute_on_mask: false}, wrapper: pit, wrapper_conf: {independent_perm: false}}
  - {name: ci_sdr, conf: {filter_length: 512}, wrapper: pit, wrapper_conf: {weight: 5.0}}
  - {name: coh, conf: {}, wrapper: pit, wrapper_conf: {}}
  - {name: snr, conf: {only_for_test: true}, wrapper: pit, wrapper_conf: {}}
"""


@pytest.fixture
def translate(cli, tmp_path):
    def run(config, *options, status=0):
        (tmp_path / "espnet.yaml").write_text(config if isinstance(config, str) else yaml.safe_dump(config))
        result = cli("import-espnet", tmp_path / "espnet.yaml", "-o", tmp_path / "out", "--force", *options)
        assert result[0] == status, result
        return read_config(tmp_path / "out/config.yaml") if status == 0 else None, result[1] + result[2]

    return run


@pytest.fixture
def data(tmp_path, speech):
    """A Kaldi directory at 11025 Hz."""
    for name, signal in {"wav": speech.sum(0), "spk1": speech[0], "spk2": speech[1]}.items():
        write_audio(tmp_path / f"{name}.wav", signal.numpy()[:, None], 11025)
        (tmp_path / f"{name}.scp").write_text(f"a {tmp_path / name}.wav\n")
    entries = [[str(tmp_path / "wav.scp"), "speech_mix", "sound"], [str(tmp_path / "spk1.scp"), "speech_ref1", "sound"]]
    return yaml.safe_dump({f"{split}_data_path_and_name_and_type": entries for split in ("train", "valid")})


def test_a_recipe_with_criterions(translate):
    config, report = translate(RECIPE + CRITERIONS, "--rate", 8000)
    assert config["model"]["loss"] == [
        {"output": "mask", "criterion": "mse", "target": "npsm", "weight": 1},
        {"output": "spectrum", "criterion": "l1", "stft_consistency": True, "weight": 1},
        {"output": "waveform", "criterion": "si_snr", "weight": 5},
    ]
    assert config["model"]["separator"]["activation"] == "relu" and not config["model"]["separator"]["causal"]
    assert (config["data"]["train"]["seconds"], config["data"]["batch_size"]) == (0.5, 8)
    assert (config["optimizer"]["lr"], config["optimizer"]["weight_decay"]) == (2e-3, 1e-7)
    assert config["schedule"] == {"name": "plateau", "warmup_steps": 0, "factor": 0.7, "patience": 4}
    assert (config["trainer"]["monitor"], config["trainer"]["patience"]) == ("si_snr", 10)
    assert config["trainer"]["max_epochs"] == 200 and "chunks overlap" in report
    changed, dropped = report.split("Dropped:\n")
    assert all(words in changed for words in ("npsm", "for ci_sdr", "like 'coh'", "criterions.4 is left out"))
    assert {line.split(":")[0].strip() for line in dropped.splitlines()} == {
        "optim_conf.amsgrad",
        "init",
        "batch_type",
        "criterions.2.conf.filter_length",
    }


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"loss_type": "mask_mse", "mask_type": "IAM"}, {"loss_type": "mask_mse", "mask_type": "iam"}),
        ({"mask_type": "PSM^2"}, {"loss_type": "mask_mse", "mask_type": "psm^2"}),
        ({"mask_type": "CIRM"}, {"loss_type": "mask_mse", "mask_type": "cirm"}),
        (
            {"loss_type": "spectrum_log", "stft_consistency": True},
            {"loss_type": "spectrum_log", "stft_consistency": True},
        ),
        ({"loss_type": "magnitude", "mask_type": "IRM"}, {"loss_type": "magnitude"}),
        ({"loss_type": "snr"}, {"loss": [{"output": "waveform", "criterion": "snr"}]}),
        ({"loss_type": "unheard_of"}, {"loss": [{"output": "waveform", "criterion": "si_snr"}]}),
    ],
)
def test_the_old_form(old, new, translate):
    model = translate(RECIPE + yaml.safe_dump({"model_conf": old}))[0]["model"]
    assert {key: model[key] for key in model if key.startswith(("loss", "mask", "stft"))} == new


@pytest.mark.parametrize("options", [[], ["--keep-separator"]])
def test_the_translation_trains(options, translate, data, cli, tmp_path):
    if options:
        pytest.importorskip("espnet2")
    config, _ = translate(RECIPE + CRITERIONS + data, *options)
    assert (config["model"]["rate"], config["model"]["separator"]["name"]) == (11025, "espnet" if options else "rnn")
    status, _, errors = cli(
        "train", tmp_path / "out/config.yaml", "-o", tmp_path / "exp", "trainer.max_steps=2", "data.workers=0"
    )
    assert status == 0 and (tmp_path / "exp/model/model.safetensors").exists(), errors


@pytest.mark.parametrize(
    "name",
    ["rnn", "tcn", "dprnn", "dccrn", "bsrnn", "tfgridnet", "tfgridnetv3", "transformer", "conformer", "wpe_beamformer"],
)
def test_counterparts_need_no_espnet(name, translate, tiny, monkeypatch):
    monkeypatch.setattr("enhkit_espnet.catalog.find_spec", lambda name: None)
    assert translate(tiny(name)[0])[0]["model"]["separator"]["name"] in name


def test_urgents_bsrnn_has_the_size_of_espnets(espnet, translate, tiny):
    from espnet2.enh.separator.bsrnn_separator import BSRNNSeparator

    conf = {"num_channels": 196, "num_layers": 6}
    config, _ = translate(tiny("bsrnn", separator_conf=conf)[0], "--rate", 48000)
    ours, theirs = build_model(config["model"]).separator, BSRNNSeparator(481, **conf)
    sizes = [sum(parameter.numel() for parameter in network.parameters()) for network in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.002)


@pytest.mark.parametrize(
    "conf",
    [
        {},
        {"window_sz": [256, 768], "hop_sz": None, "normalize_variance": True},
        {"window_sz": [64, 128], "hop_sz": [16, 100], "reduction": "mean", "time_domain_weight": 0.2},
        {"window_sz": []},
    ],
)
def test_mr_l1_tfd_is_espnets_loss(conf, espnet, translate, tiny, speech):
    from espnet2.enh.loss.criterions.time_domain import MultiResL1SpecLoss

    config, report = translate(tiny("rnn", criterions=[{"name": "mr_l1_tfd", "conf": conf, "wrapper": "pit"}])[0])
    options = config["model"]["loss"][0]["criterion"]
    assert options.pop("name") == "mr_l1_tfd" and "criterions" not in report
    references = torch.stack([speech, speech.flip(0)])
    estimates = -3 * references + 0.1 * torch.randn_like(references)
    lengths = [32000, 9000]
    ours = MultiResolutionL1(**options)(estimates, references, torch.tensor(lengths))
    for item, length in enumerate(lengths):
        theirs = MultiResL1SpecLoss(**conf)(references[item, :, :length], estimates[item, :, :length])
        torch.testing.assert_close(ours[item], theirs, rtol=1e-4, atol=0)


@pytest.mark.parametrize("length", [1, 300, 4000])
def test_mr_l1_tfd_is_finite_on_silence(length):
    estimates = torch.zeros(1, 2, length, requires_grad=True)
    references = torch.randn(1, 2, length) * torch.tensor([[0], [1]])
    MultiResolutionL1(normalize_variance=True)(estimates, references).sum().backward()
    assert estimates.grad.isfinite().all()


@pytest.mark.parametrize("shift", [0.25, 0.5, 1.0])
def test_a_run_has_as_many_chunks_as_espnets(shift, espnet, translate, data):
    from espnet2.iterators.chunk_iter_factory import ChunkIterFactory

    config, _ = translate(RECIPE + data + f"chunk_shift_ratio: {shift}")
    recording = read_audio(config["data"]["train"]["path"] + "/wav.wav")[0][:, 0]

    def collate(items):
        return ["a"], {"speech": torch.from_numpy(recording)[None], "speech_lengths": torch.tensor([len(recording)])}

    factory = ChunkIterFactory({"a": None}, 1, [["a"]], 4000, shift, collate_fn=collate)
    theirs = 100 * len(list(factory.build_iter(1)))
    assert config["trainer"]["max_epochs"] * (len(recording) // 4000) == pytest.approx(theirs, rel=0.01)


def test_a_separator_without_a_counterpart_stays_espnets(espnet, translate, tiny):
    config, report = translate(tiny("skim")[0])
    assert config["model"]["separator"]["type"] == "skim" and "needs ESPnet installed" in report


@pytest.mark.parametrize("name", ["noamlr", "warmuplr"])
@pytest.mark.filterwarnings("ignore")
def test_warm_up_schedules_give_espnets_rates(name, espnet, translate, tiny):
    from espnet2.tasks.abs_task import scheduler_classes

    from enhkit.config import Part
    from enhkit.training import Moment

    settings = {"optim": "adam", "optim_conf": {"lr": 2.0}, "scheduler": name, "scheduler_conf": {"warmup_steps": 5}}
    config, _ = translate(tiny("rnn", **settings)[0])
    scheduler = scheduler_classes[name](torch.optim.Adam([torch.zeros(1)], 2.0), warmup_steps=5)
    for step in range(1, 12):
        ours = config["optimizer"]["lr"] * Part(config["schedule"]).build("schedule")(Moment(step))
        np.testing.assert_allclose(ours, scheduler.get_last_lr()[0])
        scheduler.step()


@pytest.mark.parametrize(
    ("clue", "rate", "guessed"),
    [
        ({"train_shape_file": ["exp/enh_stats_16k/train/speech_mix_shape"], "sample_rate": 8000}, 16000, False),
        ({"train_shape_file": ["exp/enh_stats_44100/train/speech_mix_shape"]}, 44100, False),
        ({"sample_rate": 24000}, 24000, False),
        ({"sample_rate": 24000, "model_conf": {"always_forward_in_48k": True}}, 48000, False),
        ({"sample_rate": 8000}, 8000, True),
        ({}, 16000, True),
    ],
)
def test_the_rate_is_found_or_the_guess_is_flagged(clue, rate, guessed, translate, tiny):
    config, report = translate(tiny("rnn", **clue)[0])
    assert (config["model"]["rate"], "warning" in report) == (rate, guessed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("encoder: conformer\ndecoder: transformer", "no key separator"),
        ("separator: tcnn", "Did you mean 'tcn'"),
        ("separator: dpcl", "cannot be trained in enhkit: it needs the deep clustering loss"),
        ("separator: dan", "cannot be trained in enhkit"),
        ("separator: rnn\ndiffusion_model: sgmse", "diffusion"),
        ("separator: rnn\nseparator_conf: [1]", "separator_conf: expected a section"),
        ("separator: rnn\nseparator_conf: {unit: many}", "separator_conf.unit: expected a whole number"),
        ("separator: rnn\nmax_epoch: -1", "max_epochs"),
        ("separator: tcn\nencoder: conv", "encoder_conf.channel"),
        ("separator: tcn\nencoder: wavlm", "encoder"),
        ("separator: !!python/name:os.getcwd ''", "not valid YAML"),
    ],
)
def test_bad_configs_get_one_message(text, message, translate, tmp_path):
    assert message in translate(text, status=2)[1]
    assert not (tmp_path / "out").exists()
