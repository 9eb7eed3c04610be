import numpy as np
import pytest
import torch

import enhkit
from enhkit import Batch, ConfigError, InputError
from enhkit_ppg import Extractor, MfccEncoder, chunked


@pytest.mark.parametrize("size", [1, 159, 160, 8000, 8000 + 35 * 160, 8001 + 35 * 160, 16000, 40321])
@pytest.mark.parametrize(("align", "stride"), [("center", 1), ("start", 1), ("center", 2), ("center", 3)])
def test_chunks_equal_the_whole(tiny, monkeypatch, size, align, stride):
    monkeypatch.setattr(chunked, "CHUNK_SECONDS", 0.5)
    tiny["encoder"]["align"] = align
    tiny["network"]["stride"] = stride
    model, rng = enhkit.build_model(tiny).eval(), np.random.default_rng(size)
    waveform = torch.randn(1, size) * torch.rand(1, size).cumsum(1).mul(1e-3).sin()
    blocks = np.split(waveform.T.numpy(), np.sort(rng.integers(size, size=5)))
    ppg, mfcc = map(np.concatenate, zip(*Extractor(model).run(blocks, mfcc=True), strict=True))
    np.testing.assert_allclose(ppg, model.predict(Batch({"mixture": waveform}))["ppg"][0].detach(), atol=1e-5)
    np.testing.assert_allclose(mfcc, MfccEncoder(16000, hop=160, align=align)(waveform)[0], atol=1e-3)


def test_any_rate_type_and_channels(model, device):
    posteriors = Extractor(model, device).posteriors
    samples = np.random.default_rng(0).integers(-9000, 9000, 22050, np.int16)
    expected = posteriors(samples / 32768, 22050)
    assert expected.shape == (101, 3) and posteriors(samples[:0], 22050).shape == (0, 3)
    np.testing.assert_allclose(posteriors(torch.from_numpy(np.c_[samples, samples]), 22050), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("audio", "cause"), [(np.zeros((2, 900)), "swapped"), (np.full(900, np.nan), "NaN"), (np.full(900, 1e30), "scale")]
)
def test_bad_audio(model, audio, cause):
    with pytest.raises(InputError, match=cause):
        Extractor(model).posteriors(audio, 16000)


def test_other_models_are_refused():
    with pytest.raises(ConfigError, match="needs a ppg model"):
        Extractor(enhkit.build_model({"separator": {"name": "rnn", "hidden": 4}}))
