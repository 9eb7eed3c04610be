"""A DC offset costs the bundled denoiser nothing, and audio without one is left as it is."""

import numpy as np
import pytest
import torch

import enhkit
from enhkit.audio import read_audio, resample
from enhkit.encoders import StftEncoder
from enhkit.testing import check_separator


def snr(estimate, reference):
    return 10 * np.log10(np.square(reference).sum() / (np.square(estimate - reference).sum() + 1e-30))


@pytest.fixture(scope="module")
def model():
    return enhkit.load("denoise")


@pytest.fixture
def speech(sample):
    return read_audio(sample / "speech/dev/june/vm-review.flac", 16000)[0][:60001, 0]


@pytest.fixture
def noisy(speech, sample):
    noise = read_audio(sample / "noise/dev/loop_3d_printer.opus", 16000)[0][: len(speech), 0]
    return speech + 0.3 * noise * speech.std() / noise.std()


@pytest.mark.parametrize("offset", [0.1, -0.1, 0.5])
@pytest.mark.parametrize("gain", [1, 0.01])
def test_an_offset_costs_nothing(model, speech, noisy, offset, gain):
    estimate = model.enhance(gain * (noisy + offset), 16000) / gain
    assert snr(estimate, speech) > snr(model.enhance(noisy, 16000), speech) - 0.2


@pytest.mark.parametrize("rate", [8000, 48000])
def test_at_other_rates_too(model, speech, noisy, rate):
    speech, noisy = resample(speech, 16000, rate), resample(noisy, 16000, rate)
    assert snr(model.enhance(noisy + 0.1, rate), speech) > snr(model.enhance(noisy, rate), speech) - 0.2


def test_streams_and_torch_agree_with_the_graph(model, noisy):
    audio = noisy + 0.1
    whole = model.enhance(audio, 16000)
    stream = model.stream(16000)
    streamed = np.concatenate([*map(stream.push, np.array_split(audio, 300)), stream.flush()])
    on_torch = enhkit.load_model("denoise").separate(torch.from_numpy(audio)[None])[0, 0].detach().numpy()
    assert snr(streamed, whole) > 70 and snr(on_torch, whole) > 70


def test_frames_without_an_offset_are_unchanged(speech, noisy):
    audio = torch.from_numpy(np.stack([speech, noisy]))
    assert torch.equal(StftEncoder(16000, remove_offset=True)(audio), StftEncoder(16000)(audio))


def test_it_is_gone_from_the_first_sample_to_the_last_and_silence_stays():
    sound = 0.01 * torch.randn(1, 5000, generator=torch.Generator().manual_seed(0))
    sound[:, 1234] = -0.1  # With the offset, this sample passes through zero.
    silence = torch.zeros(1, 3001)
    frames = StftEncoder(16000, remove_offset=True)(torch.cat([sound + 0.1, silence, sound + 0.1], 1))
    expected = StftEncoder(16000)(torch.cat([sound, silence, sound], 1))
    difference = torch.fft.irfft(frames - expected)
    assert difference.abs().max() < 0.002
    assert not frames[0, 22:30].any()


def test_a_lone_sample_is_no_offset():
    click = torch.tensor([[0.1]])
    assert torch.equal(StftEncoder(16000, remove_offset=True)(click), StftEncoder(16000)(click))


def test_the_encoder_passes_the_checks():
    encoder = {"name": "stft", "window": 64, "hop": 32, "remove_offset": True}
    check_separator({"name": "rnn", "hidden": 8, "causal": True}, encoder=encoder, rate=4000, skip=["onnx"])
