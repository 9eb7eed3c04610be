import numpy as np
import pytest
import soundfile
import torch
from pystoi import stoi
from scipy.signal import fftconvolve

import enhkit
from enhkit import ConfigError, spatial
from enhkit.audio import find_audio, read_audio
from enhkit.inference import beamform_blocks, beamforming
from enhkit.losses import si_snr


@pytest.fixture(scope="module")
def model():
    return enhkit.load("denoise")


@pytest.fixture(scope="module")
def scene(sample):
    """Four microphones that hear a talker and two noises at 0 dB, and the talker at the first."""
    rng = np.random.default_rng(0)

    def heard(path):
        responses = 0.05 * rng.normal(size=(3200, 4)) * np.logspace(0, -3, 3200)[:, None]
        responses[rng.integers(8, size=4), range(4)] = 1
        image = fftconvolve(np.resize(read_audio(path, 16000)[0], (64000, 1)), responses)[:64000]
        return np.float32(0.03 * image / image[:, 0].std())

    speech = heard(find_audio(sample / "speech/dev")[0])
    return speech + sum(map(heard, find_audio(sample / "noise/dev")[:2])) / 2**0.5, speech[:, 0]


def beamform(samples, model, rate=16000, **options):
    return np.concatenate(list(beamform_blocks(np.array_split(samples, 7), rate, model, **options)))


def test_the_command_beats_one_microphone(cli, model, scene, tmp_path):
    mixture, speech = scene
    soundfile.write(tmp_path / "array.wav", mixture, 16000, "FLOAT")
    assert cli("enhance", tmp_path / "array.wav", "-o", tmp_path / "y.wav", "--beamform")[0] == 0
    steered, alone = soundfile.read(tmp_path / "y.wav", dtype="float32")[0], model.enhance(mixture[:, 0], 16000)
    assert steered.shape == speech.shape
    assert stoi(speech, steered, 16000) > stoi(speech, alone, 16000)
    assert si_snr(torch.tensor(steered), torch.tensor(speech)) > si_snr(torch.tensor(alone), torch.tensor(speech))


def test_order_gains_and_dead_microphones_change_nothing(model, scene):
    mixture = scene[0][:24000]
    changed = np.pad(mixture[:, [0, 3, 1, 2]] * np.float32([1, 1e4, 1, 0.3]), [(0, 0), (1, 0)])
    np.testing.assert_allclose(beamform(changed, model), beamform(mixture, model), atol=1e-3)
    np.testing.assert_array_equal(beamform(changed, model, with_reference=True)[:, 1], mixture[:, 0])


def test_identical_channels_are_one_microphone(model, scene):
    one = scene[0][:24000, :1]
    np.testing.assert_allclose(beamform(one.repeat(3, 1), model), beamform(one, model), atol=1e-4)


@pytest.mark.parametrize(("size", "rate"), [(1, 16000), (300, 8000), (50000, 44100)])
def test_any_length_and_rate_across_chunks(model, scene, monkeypatch, size, rate):
    monkeypatch.setattr(beamforming, "CHUNK_SECONDS", 0.4)
    monkeypatch.setattr(beamforming, "CONTEXT_SECONDS", 0.1)
    mixture = scene[0][:size]
    result = beamform(mixture, model, rate)
    assert result.shape == (size, 1) and np.abs(result).max() < 1
    np.testing.assert_array_equal(beamform(mixture, model, rate, max_attenuation=0), mixture[:, :1])
    assert not beamform(0 * mixture, model, rate).any()


def test_its_mvdr_is_the_torch_function():
    frames = torch.randn(2, 4, 30, 9, dtype=torch.complex128)
    speech, noise = spatial.covariance(frames)
    expected = spatial.mvdr_souden(speech, noise)
    np.testing.assert_allclose(beamforming._mvdr_souden(speech.numpy(), noise.numpy()), expected, rtol=1e-9)


def test_a_multichannel_model_is_refused():
    module = enhkit.build_model({"separator": {"name": "beamformer", "hidden": 2}})
    with pytest.raises(ConfigError, match="without --beamform"):
        beamform_blocks([], 16000, enhkit.load(module))
