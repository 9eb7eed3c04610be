from itertools import repeat

import numpy as np
import pytest
import torch
from scipy import stats

import enhkit
from enhkit import Batch, ConfigError, Scene
from enhkit.audio import write_audio
from enhkit_deepxi.target import MappedSnr
from enhkit_deepxi.utterances import Utterances


def spectra(*shape):
    return torch.randn(*shape, dtype=torch.complex64)


def scene(speech, noise, lengths=None):
    return Scene(speech, noise, speech + noise, lengths)


def test_labels_are_the_normal_cdf_of_xi_and_map_back():
    speech, noise, target = spectra(2, 1, 9, 3), spectra(2, 1, 9, 3), MappedSnr(3)
    target.mean.copy_(torch.tensor([-9, 0, 4]))
    target.deviation.copy_(torch.tensor([30, 20, 10]))
    xi_db = 20 * (speech / noise).abs().log10()
    labels = target(scene(speech, noise))
    np.testing.assert_allclose(labels, stats.norm.cdf(xi_db, [-9, 0, 4], [30, 20, 10]), atol=1e-5)
    np.testing.assert_allclose(target.to_db(labels.logit()), xi_db, atol=1e-3)


def test_silence_has_labels():
    sound, silence, target = spectra(1, 1, 4, 3), torch.zeros(1, 1, 4, 3, dtype=torch.complex64), MappedSnr(3)
    assert target(scene(sound, silence)).min() > 0.999
    assert not target(scene(silence, sound)).any()
    assert not target(scene(silence, silence)).any()


def test_fit_ignores_padding_and_silence_and_ends(device):
    speech, noise = spectra(100, 1, 30, 2) * torch.tensor([10, 0.1]), spectra(100, 1, 30, 2)
    xi_db = 20 * (speech / noise)[:, :, :10].abs().log10().flatten(0, 2)
    speech[:, :, 10:15], noise[:, :, 15:20], speech[:, :, 20:] = 0, 0, 1e3
    target = MappedSnr(2).to(device)
    target.fit(repeat(scene(speech.to(device), noise.to(device), torch.full((100,), 20))))
    np.testing.assert_allclose(target.mean.cpu(), xi_db.mean(0), atol=1e-3)
    np.testing.assert_allclose(target.deviation.cpu(), xi_db.std(0, correction=0), atol=1e-3)


def test_data_without_noise_is_refused():
    with pytest.raises(ConfigError, match="both speech and noise"):
        MappedSnr(2).fit([scene(spectra(1, 1, 4, 2), 0 * spectra(1, 1, 4, 2))])


def test_statistics_are_stored_with_the_model(tmp_path):
    model = enhkit.build_model({"separator": {"name": "deepxi", "depth": 1}})
    speech = torch.randn(20, 1, 4000)
    model.prepare([Batch({"mixture": speech[:, 0] + 0.1 * torch.randn(20, 4000), "references": speech})])
    enhkit.save_model(model, tmp_path, half=True)
    fitted, loaded = (m.separator.targets["mapped_snr"] for m in (model, enhkit.load_model(tmp_path)))
    assert fitted.mean.mean() == pytest.approx(20, abs=0.3)
    assert torch.equal(loaded.mean, fitted.mean) and torch.equal(loaded.deviation, fitted.deviation)


def test_utterances_are_whole_and_at_whole_number_snrs(tmp_path):
    rng = np.random.default_rng(0)
    for name, size in {"speech/a": 900, "speech/b": 4000, "noise/n": 2000}.items():
        write_audio(tmp_path / f"{name}.wav", rng.uniform(-0.5, 0.5, size), 16000)
    data = Utterances(tmp_path / "speech", tmp_path / "noise", snr_db=(-2, 1))
    items = [data.item(index % 2, rng) for index in range(60)]
    assert [len(item["mixture"]) for item in items[:2]] == data.sizes == [900, 4000]
    snrs = [np.sum(i["references"] ** 2) / np.sum((i["mixture"] - i["references"]) ** 2) for i in items]
    assert set(np.round(10 * np.log10(snrs, dtype=float), 3)) == {-2, -1, 0, 1}
