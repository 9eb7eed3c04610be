"""Graphs for other rates than the model's. Tracing is slow, so most tests begin with the bundled graphs."""

import json
from functools import cache

import numpy as np
import onnx
import pytest
import soundfile
import torch

import enhkit
from enhkit.audio import read_audio
from enhkit.export.graph import graph_at_rate
from enhkit.export.verify import agreement_snr
from enhkit.inference import OnnxSession
from enhkit.models.locate import locate_model


@cache
def bundled_at(name, rate):
    graph, agreement = graph_at_rate(onnx.load(locate_model(name) / "model.onnx"), rate)
    assert agreement.snr > 80  # Well clear of what an export requires.
    return graph.SerializeToString()


def snr(actual, expected):
    return agreement_snr(torch.from_numpy(actual), torch.from_numpy(expected))


@pytest.fixture
def noisy(sample):
    def make(rate, seconds):
        """Speech in hiss and a whine near the top of the band, with half a second of digital silence."""
        size = round(seconds * rate) + 17
        audio = np.resize(read_audio(sample / "speech/dev/june/vm-review.flac", rate)[0][:, 0], size)
        audio += 0.01 * np.random.default_rng(0).standard_normal(size) + 0.01 * np.sin(2.5 * np.arange(size))
        audio[rate : rate * 3 // 2] = 0
        return audio

    return make


def run_alone(graph, audio, hops):
    """As the manual does it, with so many `hops` in each call."""
    session = OnnxSession(graph)
    meta = session.get_modelmeta().custom_metadata_map
    size, delay = hops * int(meta["hop"]), int(meta["delay"])
    state = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()[1:]}
    blocks = []
    for block in np.pad(audio, (0, delay + -(len(audio) + delay) % size)).reshape(-1, 1, size):
        estimates, *values = session.run(None, {"audio": block, **state})
        state = dict(zip(state, values, strict=False))
        blocks.append(estimates[0, 0])
    return np.concatenate(blocks)[delay : delay + len(audio)]


@pytest.mark.parametrize("rate, hops, seconds", [(48000, 1, 2), (48000, 7, 7), (8000, 1, 2), (44100, 1, 2)])
def test_a_causal_graph_equals_enhance(noisy, rate, hops, seconds):
    audio = noisy(rate, seconds)  # In 7 s the position steps back twice.
    actual = run_alone(bundled_at("denoise", rate), audio, hops)
    assert snr(actual, enhkit.load("denoise").enhance(audio, rate)) > 90
    assert not actual[rate * 5 // 4 : rate * 7 // 5].any()


@pytest.mark.parametrize("size", [1, 700, 96017])
def test_a_non_causal_graph_equals_enhance(noisy, size):
    audio = noisy(48000, 2)[:size]
    (estimates,) = OnnxSession(bundled_at("studio", 48000)).run(None, {"audio": audio[None]})
    assert snr(estimates[0, 0], enhkit.load("studio").enhance(audio, 48000)) > 80


@pytest.mark.parametrize("name", ["denoise", "studio"])
def test_enhkit_runs_it(noisy, tmp_path, cli, name):
    (tmp_path / "graph.onnx").write_bytes(bundled_at(name, 48000))
    audio = noisy(48000, 0.9)
    soundfile.write(tmp_path / "in.wav", audio, 48000, "FLOAT")
    assert cli("enhance", tmp_path / "in.wav", "-o", tmp_path / "out.wav", "-m", tmp_path / "graph.onnx")[0] == 0
    assert snr(read_audio(tmp_path / "out.wav")[0][:, 0], enhkit.load(name).enhance(audio, 48000)) > 80


class Detecting(enhkit.MaskSeparator):
    causal = True

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.outputs["speech_probability"] = enhkit.Output(bounds=(0, 1))

    def masks(self, frames, lengths, state):
        return torch.sigmoid(frames.abs() - 0.3)[:, None]

    def forward(self, frames, lengths=None, state=None):
        separation = super().forward(frames, lengths, state)
        separation.extras["speech_probability"] = separation.extras["mask"].mean(-1, keepdim=True)
        return separation


@pytest.fixture
def folder(tmp_path):
    """Its hop is shorter than the resampler looks ahead."""
    enhkit.register("separator", "detecting", Detecting)
    config = {"encoder": {"name": "stft", "window": 32, "hop": 16}, "rate": 4000, "separator": "detecting"}
    enhkit.save_model(enhkit.build_model(config), tmp_path / "model")
    return tmp_path / "model"


def test_the_command_writes_a_graph_and_its_description(cli, folder, tmp_path, noisy):
    status, out, _ = cli("export", folder, tmp_path / "out.onnx", "--rate", 12000)
    assert status == 0 and "out.json" in out
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    session = OnnxSession(tmp_path / "out.onnx")
    facts = json.loads((tmp_path / "out.json").read_text())
    assert list(facts.pop("input_shapes").items()) == [(value.name, value.shape) for value in session.get_inputs()]
    assert list(facts.pop("output_shapes")) == [value.name for value in session.get_outputs()]
    assert {key: str(value) for key, value in facts.items()} == session.get_modelmeta().custom_metadata_map
    assert facts["rate"] == 12000

    audio = noisy(12000, 0.5)[: 40 * facts["hop"]]
    streams = [enhkit.load(model).stream(12000) for model in (tmp_path / "out.onnx", folder)]
    results = [stream.push(audio) for stream in streams]
    assert snr(results[0], results[1][: len(results[0])]) > 80
    assert 0 < streams[0].speech_probability < 1

    assert cli("export", folder, tmp_path / "out.onnx")[0] == 0
    assert json.loads((tmp_path / "out.json").read_text())["rate"] == enhkit.load(folder).rate != 12000


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("model out.onnx --rate 44101", "rates that work include 4000, 8000"),
        ("model out.onnx --rate 4001", "rates that work"),
        ("model out.onnx --rate 0", "a rate is from"),
        ("model out.onnx --rate 8000 --streams", "the model's own rate"),
        ("two-talker out.onnx --rate 48000", "one source"),
        ("model model/model.onnx --rate 8000", "another rate"),
        ("model notes.onnx --rate 8000", "would replace notes.json"),
    ],
)
def test_refusals_write_nothing(cli, folder, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.json").write_text("{}")
    status, _, err = cli("export", *arguments.split())
    assert status == 2 and message in err
    assert not list(tmp_path.rglob("*.onnx")) and (tmp_path / "notes.json").read_text() == "{}"
