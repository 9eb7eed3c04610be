import pytest
import torch

from enhkit import Part, Scene, build_model
from enhkit.testing import check_model

RATE = 16000


def signal(*stretches):
    """Noise in stretches of (seconds, dB)."""
    return torch.cat([torch.randn(round(seconds * RATE)) * 10 ** (db / 20) for seconds, db in stretches])


def labels_at(times, speech, mixture=None):
    encoder = Part({"name": "stft", "window": 512, "hop": 256}).build("encoder", rate=RATE)
    frames, mixed = (encoder(x[None, None]) for x in (speech, speech if mixture is None else mixture))
    labels = Part("activity").build("target", space=encoder.space)(Scene(frames, mixed - frames, mixed))
    assert labels.shape == (1, 1, frames.shape[2], 1)
    return [int(labels[0, 0, round(time * encoder.space.frame_rate), 0]) for time in times]


def test_a_short_gap_is_speech_and_a_pause_is_not():
    speech = signal((1, 0), (0.1, -50), (0.9, 0), (1, -50), (1, 0))
    assert labels_at([0.5, 1.05, 1.95, 2.06, 2.5, 2.95, 3.05], speech) == [1, 1, 1, 0, 0, 0, 1]


def test_a_much_softer_talker_speaks_too():
    assert labels_at([0.5, 1.5, 2.5], signal((1, 0), (1, -60), (1, -33))) == [1, 0, 1]


@pytest.mark.parametrize("residual", [0, 10 ** (-38 / 20)])
def test_silence_and_a_trace_of_the_noise_are_no_speech(residual):
    noise = signal((2, 0))
    assert labels_at([0.1, 1, 1.9], residual * noise, noise) == [0, 0, 0]


def test_band_gru_with_a_speech_probability_trains_and_streams():
    model = build_model(
        {
            "encoder": {"name": "stft", "window": 512, "hop": 256},
            "separator": {"name": "band-gru", "size": 8, "inner": 8, "speech_probability": True},
            "loss": [
                {"output": "waveform"},
                {"output": "speech_probability", "target": "activity", "criterion": "bce"},
            ],
        }
    )
    check_model(model, skip=["onnx"])
