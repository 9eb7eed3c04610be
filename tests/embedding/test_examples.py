"""The examples in docs/embedding.md and docs/espnet.md, as they are printed."""

import json

import pytest
import torch

import enhkit
from enhkit.audio import read_audio
from enhkit.losses import si_snr
from enhkit.testing import check_separator


def test_a_front_end_learns_from_a_recogniser(example, sample, tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    letters = ["<pad>", "<s>", "</s>", "<unk>", "|", "A", "B"]
    (tmp_path / "vocab.json").write_text(json.dumps({letter: index for index, letter in enumerate(letters)}))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    tiny = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=7, conv_dim=[8] * 7, **sizes)).eval()
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"))
    monkeypatch.setattr(transformers.AutoModelForCTC, "from_pretrained", lambda name: tiny)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lambda name: tokenizer)
    speech = read_audio(sample / "speech/dev/june/vm-review.flac", start=8000, stop=24000)[0]
    noisy = torch.from_numpy(speech).reshape(2, 8000) + 0.01 * torch.randn(2, 8000)
    batch = {"noisy": noisy, "lengths": torch.tensor([8000, 6000]), "texts": ["AB BA", "B"]}

    names = example("embedding.md", "AutoModelForCTC", **batch)

    tuned = names["recognition_loss"](**batch)
    assert enhkit.load("tuned").enhance(noisy[0], 16000).isfinite().all()
    names["front_end"] = enhkit.load("denoise").module
    assert tuned < names["recognition_loss"](**batch)


def test_pit_trains_a_plain_network_on_shuffled_references(example):
    low, high = (torch.sin(step * torch.arange(800.0) + 6 * torch.rand(4, 1)) for step in (0.2, 2.0))
    references = torch.stack([low, high], 1)
    references[::2] = references[::2].flip(1)
    names = example("embedding.md", "pit_loss", references=references, lengths=torch.tensor([800, 700, 800, 500]))
    assert names["losses"].max() < -10
    assert names["permutation"][0].tolist() == names["permutation"][1].flip(0).tolist()
    torch.testing.assert_close(names["each_source"].mean(1), names["losses"])


def test_an_espnet_style_separator_of_ones_own(example):
    names = example("espnet.md", "class MyMasks")
    check_separator(names["Mine"])


def test_the_model_in_espnets_form(example):
    first, second = torch.randn(2, 3, 2000)
    names = example("espnet.md", "ModelForEspnet", first=first, second=second, lengths=torch.tensor([2000, 1500, 900]))
    assert names["loss"].requires_grad and names["weight"].item() == 3 and "si_snr" in names["stats"]


def test_an_asteroid_model_keeps_its_output(example):
    models = pytest.importorskip("asteroid.models")
    theirs = models.ConvTasNet(n_src=2, n_blocks=2, n_repeats=1, sample_rate=8000).eval()
    torch.save(theirs.state_dict(), "asteroid.pth")
    mixtures = torch.randn(2, 4000)
    example("espnet.md", "ConvTasNet", mixtures=mixtures)
    ours = enhkit.load("from_asteroid").separate(mixtures[0], 8000)
    assert si_snr(ours, theirs(mixtures[0])).min() > 60
