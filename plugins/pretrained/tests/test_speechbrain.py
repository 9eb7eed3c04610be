"""SepFormers that the real SpeechBrain builds and saves, against SpeechBrain itself; and its YAML, without it."""

import warnings

import pytest
import torch

import enhkit

#: Laid out as the published models' files are.
PUBLISHED = """\
sample_rate: 8000
num_spks: 2

Encoder: !new:speechbrain.lobes.models.dual_path.Encoder
  kernel_size: 16
  out_channels: 12

SBtfintra: !new:speechbrain.lobes.models.dual_path.SBTransformerBlock
  num_layers: 2
  d_model: 8
  nhead: 2
  d_ffn: 16
  dropout: 0
  use_positional_encoding: true
  norm_before: true

SBtfinter: !new:speechbrain.lobes.models.dual_path.SBTransformerBlock
  num_layers: 1
  d_model: 8
  nhead: 4
  d_ffn: 12
  dropout: 0
  use_positional_encoding: true
  norm_before: true

MaskNet: !new:speechbrain.lobes.models.dual_path.Dual_Path_Model
  num_spks: !ref <num_spks>
  in_channels: 12
  out_channels: 8
  num_layers: 2
  K: 50
  intra_model: !ref <SBtfintra>
  inter_model: !ref <SBtfinter>
  norm: ln
  linear_layer_after_inter_intra: false
  skip_around_intra: true

Decoder: !new:speechbrain.lobes.models.dual_path.Decoder
  in_channels: 12
  out_channels: 1
  kernel_size: 16
  stride: 8
  bias: false

modules:
  encoder: !ref <Encoder>
  decoder: !ref <Decoder>
  masknet: !ref <MaskNet>

pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    masknet: !ref <MaskNet>
    encoder: !ref <Encoder>
    decoder: !ref <Decoder>
"""
CHANGES = {
    "published": {},
    "enhancement": {"num_spks: 2": "num_spks: 1", "8000": "16000"},
    "defaults": {
        "  dropout: 0\n  use_positional_encoding: true\n  norm_before: true\n": "",
        "  norm: ln\n  linear_layer_after_inter_intra: false\n  skip_around_intra: true\n": "",
    },
    "unusual": {
        "num_spks: 2": "num_spks: 3\nsizes: {window: 16}",
        "stride: 8": "stride: !ref <sizes[window]> // 2",
        "norm: ln": "norm: gln",
        "skip_around_intra: true": "skip_around_intra: False",
        "d_ffn: 12\n  dropout: 0": "d_ffn: 12\n  dropout: 1e-1\n  activation: gelu",
        "!ref <SBtfinter>": "!copy <SBtfinter>",
    },
    "anchors of an experiment": {"Encoder: !new": "Encoder: &id001 !new", "!ref <Encoder>": "*id001"},
}


def changed(changes):
    text = PUBLISHED
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def saved(tmp_path, unsettle):
    """Writes a folder as SpeechBrain does, and gives it with SpeechBrain's separator."""
    with warnings.catch_warnings(action="ignore"):
        separation = pytest.importorskip("speechbrain.inference.separation")
    from hyperpyyaml import load_hyperpyyaml
    from speechbrain.utils.checkpoints import Checkpointer

    def save(text):
        hparams = load_hyperpyyaml(text)
        unsettle(hparams["MaskNet"])
        folder = Checkpointer(tmp_path / "experiment/save", hparams["modules"]).save_checkpoint().path
        (tmp_path / "experiment/hyperparams.yaml").write_text(text)
        return folder, separation.SepformerSeparation(hparams["modules"], hparams, {"device": "cpu"})

    return save


@pytest.mark.parametrize("case", CHANGES)
def test_it_equals_speechbrain(saved, imported, noisy, snr, case):
    checkpoint, theirs = saved(changed(CHANGES[case]))
    folder = imported("import-speechbrain", checkpoint)
    ours = enhkit.load_model(folder)
    assert ours.rate == theirs.hparams.sample_rate
    for size in (608, 808, 3001):  # The first fills its chunks exactly.
        mixture = noisy(ours.rate)[8000 : 8000 + size]
        expected = ours.gain * theirs.separate_batch(torch.from_numpy(mixture)[None])[0].T
        assert min(map(snr, enhkit.load(folder).separate(mixture, ours.rate), expected)) > 60


def test_nothing_that_the_file_names_is_run(saved, imported, tmp_path):
    checkpoint, _ = saved(PUBLISHED)
    marker = tmp_path / "made"
    recipe = f"__set_seed: !apply:os.mkdir [{marker}]\ndata_folder: !PLACEHOLDER\nloss: !name:absent.loss\n"
    (checkpoint / "hyperparams.yaml").write_text(recipe + PUBLISHED.replace("8000", "11025"))
    assert enhkit.load(imported("import-speechbrain", checkpoint)).rate == 11025
    assert not marker.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dual_path.Dual_Path_Model": "resepformer.ResourceEfficientSeparator"}, "ResourceEfficientSeparator"),
        ({"SBTransformerBlock": "SBRNNBlock"}, "the intra_model is speechbrain.lobes.models.dual_path.SBRNNBlock"),
        ({"nhead: 4": "nhead: 4\n  attention_type: RelPosMHAXL"}, "attention_type"),
        ({"norm: ln": "norm: cln"}, "cln"),
        ({"K: 50": "K: 50\n  use_global_pos_enc: true"}, "use_global_pos_enc"),
        ({"bias: false": "bias: true"}, "bias"),
        ({"stride: 8": "stride: 4"}, "stride is 4"),
        ({"K: 50": "K: !apply:os.getpid []"}, "line 31: the model cannot be read from !apply:os.getpid"),
        ({"K: 50": "K: !ref <absent>"}, "no key absent"),
        ({"K: 50": "K: !ref <MaskNet>"}, "refers to itself"),
        ({"K: 50": "K: 50\n  K: 60"}, "K is set twice"),
        ({"sample_rate: 8000": ""}, "--rate"),
        ({"K: 50": "K: [50"}, "not valid YAML"),
    ],
)
def test_what_is_not_reproduced_is_named(refusal, tmp_path, changes, message):
    (tmp_path / "hyperparams.yaml").write_text(changed(changes))
    for name in ("encoder", "masknet", "decoder"):
        (tmp_path / f"{name}.ckpt").touch()
    assert message in refusal("import-speechbrain", tmp_path)


def test_missing_files_are_named(refusal, tmp_path):
    assert "no hyperparams.yaml" in refusal("import-speechbrain", tmp_path)
    (tmp_path / "hyperparams.yaml").write_text(PUBLISHED)
    (tmp_path / "encoder.ckpt").touch()
    assert "lacks masknet.ckpt, decoder.ckpt" in refusal("import-speechbrain", tmp_path)
