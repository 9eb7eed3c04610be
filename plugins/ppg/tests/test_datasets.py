from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import enhkit
from enhkit import Batch, ConfigError, Part
from enhkit.audio import resample
from enhkit.training import train
from enhkit_ppg import Extractor

REFERENCE = Path(__file__).parents[3] / "egs/ppg/conf/reference.yaml"


@pytest.fixture
def data(tones, tmp_path, monkeypatch):
    monkeypatch.setenv("ENHKIT_CACHE", str(tmp_path / "cache"))
    return {"name": "phones", "audio": str(tmp_path / "audio"), "labels": {"path": str(tmp_path), "hop_ms": 10}}


def heard(waveform):
    """The class of the tone in each frame."""
    spectra = torch.stft(torch.as_tensor(waveform), 160, 160, window=torch.hann_window(160), return_complex=True).abs()
    return torch.where(spectra.amax(0) < 0.3 * spectra.max(), 0, 1 + (spectra.argmax(0) > 15).long()).numpy()


@pytest.mark.parametrize("rate", [16000, 44100])
def test_crops_keep_audio_and_labels_together(data, model, tmp_path, rate):
    for path in (tmp_path / "audio").rglob("*.flac"):
        soundfile.write(path, resample(soundfile.read(path)[0], 16000, rate), rate)
    dataset = Part(data | {"seconds": 0.6}).build("dataset", model=model, training=True)
    for index in range(len(dataset)):
        item = dataset.item(index, np.random.default_rng(index))
        assert len(item["phones"]) == 60 and heard(item["mixture"]).tolist() == item["phones"].tolist()


@pytest.mark.parametrize("seconds", [0.8, 2])
def test_labels_follow_speed_and_pauses(data, model, seconds):
    mixing = {"seconds": seconds, "snr_db": [40, 40], "augment": {"speed": [0.7, 1.4], "pauses": 0.5, "hiss": 1}}
    dataset = Part(data | {"name": "phones-mixing", "mixing": mixing}).build("dataset", model=model)
    batch = dataset.finish(Batch.collate([dataset.item(0, np.random.default_rng(seed)) for seed in range(40)]))
    pairs = [(heard(x), y.numpy()) for x, y in zip(batch["mixture"], batch["phones"], strict=True) if y.any()]
    errors = [np.mean([np.roll(ours, shift) != theirs for ours, theirs in pairs]) for shift in (-1, 0, 1)]
    assert len(pairs) > 30 and errors[1] < 0.02 and 2 * errors[1] < min(errors[0], errors[2])


def test_offenders_stop_training_before_it_starts(data, model, tmp_path):
    (tmp_path / "ali.2.txt").write_text("first 1\nsecond 1\n")
    with pytest.raises(ConfigError, match=r"(?s)2 fault.*first: it has no audio.*second"):
        Part(data).build("dataset", model=model)


def test_a_model_learns_the_tones(data, tiny, tones, tmp_path):
    trainer = {"max_steps": 40, "monitor": "accuracy", "average": 0, "device": "cpu"}
    sections = {"train": data | {"seconds": 0.5}, "batch_size": 4, "workers": 0}
    train({"model": tiny, "data": sections, "optimizer": {"lr": 0.02}, "trainer": trainer}, tmp_path / "exp")
    ppg = Extractor(tmp_path / "exp").posteriors(*soundfile.read(tmp_path / "audio/0/7/0-7-0000.flac"))
    assert np.mean(ppg.argmax(1) == tones["0-7-0000"]) > 0.9


def test_the_reference_config_trains_from_kaldi_files(cli, tones, tmp_path):
    lines = [f"{name} {' '.join(map(str, 1 + 172 * classes.repeat(2)[:-5]))}\n" for name, classes in tones.items()]
    (tmp_path / "ali.1.txt").write_text("".join(lines[:4]))
    (tmp_path / "ali.2.txt").write_text("".join(lines[4:]))
    paths = [f"data.train.audio={tmp_path / 'audio'}", f"data.train.labels.path={tmp_path}"]
    small = ["data.batch_size=2", "data.workers=0", "trainer.max_steps=2"]
    status, _, errors = cli("train", REFERENCE, "-o", tmp_path / "exp", *paths, *small)
    assert status == 0, errors
    assert enhkit.load_model(tmp_path / "exp").mean[0] < -100


def test_an_enhancer_and_its_head_train_together(data, tiny, tmp_path):
    head = {"model": tiny, "frozen": False, "loss": "own"}
    model = {"separator": {"name": "rnn", "hidden": 8}, "heads": {"phonetic": head}}
    mixed = data | {"name": "phones-mixing", "mixing": {"seconds": 0.5, "count": 2, "augment": {"hiss": 1}}}
    sections = {"train": mixed, "batch_size": 2, "workers": 0}
    train({"model": model, "data": sections, "trainer": {"max_steps": 2}}, tmp_path / "exp")
    joint, waveform = enhkit.load_model(tmp_path / "exp"), torch.randn(1, 8000)
    with torch.no_grad():
        result = joint.predict(Batch({"mixture": waveform}))
    assert result["enhanced"].shape == (1, 8000) and joint.heads.phonetic.model.mean.any()
    np.testing.assert_allclose(Extractor(joint).posteriors(waveform[0], 16000), result["phonetic"][0, 0], atol=1e-6)
