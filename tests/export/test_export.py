import logging
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import soundfile
import torch
from torch import nn

import enhkit
from enhkit.dsp import magnitude
from enhkit.export import ExportError, export_onnx
from enhkit.export.fourier import irfft, rfft
from enhkit.export.tidy import tidy
from enhkit.export.verify import agreement_snr
from enhkit.inference import OnnxSession
from enhkit.layers import RNN, RunningNorm, SelfAttention, TimeConv
from enhkit.testing import build_subject

ROOT = Path(__file__).parents[2]
SMALL = {"encoder": {"name": "stft", "window": 50, "hop": 20}, "rate": 4000}


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


class EveryLayer(enhkit.MaskSeparator):
    causal = True

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.layers = nn.ModuleList(
            [TimeConv(space.size, 8, 3, 2), RunningNorm(8), SelfAttention(8, 2, 5), RNN(8, 8, 2), RNN(8, 8, 1, "gru")]
        )
        self.head = self.mask_head(8, "complex")
        with warnings.catch_warnings(action="ignore"):  # The old form, which research code still uses.
            nn.utils.weight_norm(self.head.linear)

    def masks(self, frames, lengths, state):
        x = (frames.abs() + 1e-9).log()  # Without this tiny term, silence gives NaN.
        for layer in self.layers:
            x = layer(x, lengths, state)
        lower = nn.functional.pad(frames, (1, 0))[..., :-1]
        return self.head(x) + (lower.unsqueeze(1) * frames.conj()[:, None] * x[:, None, :, :1]).flip(-1) / 100


class Plain(enhkit.MaskSeparator):
    causal = True

    def __init__(self, space, num_sources):
        super().__init__(space, num_sources)
        self.head = self.mask_head(space.size)

    def masks(self, frames, lengths, state):
        return self.head(magnitude(frames))


class Shut(Plain):
    """Takes about 100 dB off everything, as a good denoiser does to pure noise."""

    causal = False

    def masks(self, frames, lengths, state):
        return torch.sigmoid(super().masks(frames, lengths, state) - 12)


def test_a_mask_that_is_nearly_shut_exports_exactly(tmp_path):
    model = build_subject(Shut, num_sources=1, **SMALL).eval()
    assert export_onnx(model, tmp_path / "shut.onnx").snr > 90


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model = build_subject(EveryLayer, num_sources=1, encoder={"name": "stft", "window": 400, "hop": 160}).eval()
    path = tmp_path_factory.mktemp("export") / "denoise.onnx"
    return model, path, export_onnx(model, path)


def test_a_causal_graph_keeps_its_contract(exported):
    _, path, agreement = exported
    proto = onnx.load(path)
    onnx.checker.check_model(proto, full_check=True)
    assert agreement.snr > 90 and agreement.calls > 50
    stated = {"rate": "16000", "hop": "160", "delay": "240", "latency": "400", "causal": "1", "max_hops": "256"}
    assert stated.items() <= metadata(path).items()
    audio, *state = proto.graph.input
    assert audio.name == "audio" and audio.type.tensor_type.shape.dim[-1].dim_param == "samples"
    assert [value.name for value in state] == [f"state_{index}" for index in range(len(state))]
    assert [value.name for value in proto.graph.output] == ["estimates", *(f"next_{value.name}" for value in state)]
    operators = [node.op_type for node in proto.graph.node]
    assert [operators.count(name) for name in ("LSTM", "GRU", "DFT", "Loop")] == [2, 1, 0, 0]


def test_the_file_holds_nothing_of_this_machine(exported):
    data = exported[1].read_bytes()
    assert not any(text.encode() in data for text in (f"{ROOT}/", "site-packages", ".py", "pkg.torch"))


def test_the_documented_loop_equals_torch_on_real_speech(exported, sample, monkeypatch):
    model, path, _ = exported
    monkeypatch.chdir(path.parent)
    audio, rate = soundfile.read(sample / "speech/dev/librivox/austen-0880.flac", dtype="float32")
    soundfile.write("noisy.wav", audio, rate)
    code, _ = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(encoding="utf-8"), re.S)
    exec(code, {})
    expected = model.separate(torch.from_numpy(audio)[None])[0, 0].detach().numpy()
    np.testing.assert_allclose(soundfile.read("clean.wav")[0], expected, atol=1e-4)


def test_the_command_exports_a_non_causal_model_with_a_free_length_and_prints_one_line(cli, tmp_path):
    config = {"name": "rnn", "hidden": 4, "causal": False}
    model = build_subject(config, rate=4000, encoder={"name": "stft", "window": 64, "hop": 16, "align": "reflect"})
    enhkit.save_model(model, tmp_path / "model")
    status, out, error = cli("export", tmp_path / "model", tmp_path / "new/model.onnx")
    assert (status, error, out.count("\n")) == (0, "", 1) and "any length" in out
    assert logging.root.manager.disable == logging.NOTSET
    graph = enhkit.load(tmp_path / "new/model.onnx")
    for size in (1, 777):
        audio = torch.randn(size)
        assert agreement_snr(graph.separate(audio, 4000), enhkit.load(model.eval()).separate(audio, 4000)) > 80


def test_code_that_needs_a_fixed_length_exports_one_hop(tmp_path):
    class Looped(Plain):
        multichannel = True

        def forward(self, frames, lengths=None, state=None):
            gains = torch.tensor([[2.0] for _ in range(frames.shape[2])])
            return super().forward(frames.mean(1) * gains, lengths, state)

    path = tmp_path / "model.onnx"
    assert export_onnx(build_subject(Looped, **SMALL), path, channels=3).max_hops == 1
    assert {"max_hops": "1", "multichannel": "1", "num_sources": "2"}.items() <= metadata(path).items()
    assert [dim.dim_value for dim in onnx.load(path).graph.input[0].type.tensor_type.shape.dim] == [1, 3, 20]


def test_a_graph_that_disagrees_is_never_written(tmp_path, capfd):
    class Differs(Plain):
        causal = False

        def masks(self, frames, lengths, state):
            return super().masks(frames, lengths, state) * (1.01 if torch.compiler.is_exporting() else 1)

    path = tmp_path / "model.onnx"
    path.write_text("an earlier export")
    with pytest.raises(ExportError, match="agrees with torch to only 40 dB"):
        export_onnx(build_subject(Differs, **SMALL), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "an earlier export"
    assert capfd.readouterr() == ("", "")


def test_a_model_that_cannot_be_traced_says_why_in_one_line(tmp_path, capfd):
    class Branches(Plain):
        causal = False

        def masks(self, frames, lengths, state):
            return self.head(magnitude(frames) if magnitude(frames).max() > 1 else frames.real)

    with pytest.raises(ExportError, match=r"^[^\n]*free length[^\n]*data-dependent[^\n]*at test_export.py:\d+\)$"):
        export_onnx(build_subject(Branches, **SMALL), tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


def test_a_branch_that_only_long_recordings_take_is_refused(tmp_path):
    class Long(Plain):
        causal = False

        def masks(self, frames, lengths, state):
            return super().masks(frames, lengths, state) / (2 if frames.shape[1] > 5000 else 1)

    with pytest.raises(ExportError, match="another path"):
        export_onnx(build_subject(Long, **SMALL), tmp_path / "model.onnx")


def test_the_command_refuses_a_wrong_output(cli, tmp_path):
    enhkit.save_model(build_subject(Plain), tmp_path)
    status, _, error = cli("export", tmp_path, tmp_path / "model.safetensors")
    assert status == 2 and ".onnx" in error
    for model, more in (("denoise", []), (tmp_path, ["--set", "ref_channel=1"])):
        status, _, error = cli("export", model, tmp_path / "model.onnx", *more)
        assert status == 2 and "in place of" in error


@pytest.mark.parametrize("size", [2, 7, 64, 255, 257, 320, 400, 512, 2048])
def test_matrix_transforms_equal_the_fft(size):
    x, spectra = torch.randn(2, 3, size), torch.randn(2, 3, size // 2 + 1, dtype=torch.complex64)
    assert agreement_snr(torch.view_as_real(rfft(x)), torch.view_as_real(torch.fft.rfft(x))) > 120
    assert agreement_snr(irfft(spectra, size), torch.fft.irfft(spectra, size)) > 120


def test_weights_are_stored_in_16_bits_only_where_that_is_exact():
    exact = np.random.default_rng(0).standard_normal(300).astype(np.float16).astype(np.float32)
    weights = {"exact": exact, "inexact": exact + np.float32(1e-6), "huge": exact * 2**20}
    nodes = [onnx.helper.make_node("Mul", ["x", name], [f"times_{name}"]) for name in weights]

    def vector(name):
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [300])

    initializers = [onnx.numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = onnx.helper.make_graph(nodes, "g", [vector("x")], [vector(node.output[0]) for node in nodes], initializers)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)], ir_version=10)
    tidied = tidy(ir.from_proto(model))
    assert [weight.data_type for weight in tidied.graph.initializer].count(onnx.TensorProto.FLOAT16) == 1
    results = OnnxSession(tidied.SerializeToString()).run(None, {"x": np.ones(300, np.float32)})
    np.testing.assert_array_equal(results, list(weights.values()), strict=True)
