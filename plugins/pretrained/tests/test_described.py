"""Small graphs of each kind, against torch's STFT or against the input itself."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import enhkit
from enhkit.audio import read_audio, write_audio
from enhkit.config import write_config

RATE = 16000
FRAME = "float[1,257,1,2]"
HALF = np.float32(0.5) * np.ones(1, np.float32)
TILT = np.linspace(1, 0.2, 257, dtype=np.float32)
STFT = {"rate": RATE, "hop": 256, "window": 512, "window_shape": "hann"}


@pytest.fixture
def smoother(graph):
    """Gives a graph that tilts a spectrum by a gain that its state raises from frame to frame: 1/2, 3/4, 7/8..."""

    def write(signal, result, *states):
        inputs = "".join(f", float[1,{size}] {before}" for before, _, size in states)
        outputs = "".join(f", float[1,{size}] {after}" for _, after, size in states)
        steps = "".join(
            f"half_{after} = Mul({before}, half)\n{after} = Add(half_{after}, half)\n" for before, after, _ in states
        )
        text = f"""({FRAME} {signal}{inputs}) => ({FRAME} {result}{outputs}) {{
            {steps}
            gain = ReduceMean({states[-1][1]})
            gains = Mul(gain, tilt)
            {result} = Mul({signal}, gains)
        }}"""
        return graph("smoother.onnx", text, half=HALF, tilt=TILT[:, None, None])

    return write


def smoothed(audio, window):
    frames = torch.stft(torch.from_numpy(audio), 512, 256, window=window, return_complex=True)
    gains = torch.from_numpy(TILT)[:, None] * (1 - 0.5 ** torch.arange(1, frames.shape[1] + 1))
    return torch.istft(frames * gains, 512, 256, window=window, length=len(audio)).numpy()


def caches(*names):
    return [(f"{name}_cache", f"{name}_cache_out", 4) for name in names]


@pytest.fixture
def gtcrn(smoother):
    return smoother("mix", "enh", *caches("conv", "tra", "inter"))


@pytest.fixture
def described(tmp_path):
    def write(*graphs, **keys):
        write_config(STFT | keys | {"graphs": list(graphs)}, tmp_path / "mine.yaml")
        return tmp_path / "mine.yaml"

    return write


@pytest.mark.parametrize(
    ("kind", "tensors", "power"),
    [
        ("gtcrn", ["mix", "enh", *caches("conv", "tra", "inter")], 0.5),
        ("UL-UNAS", ["mix", "enh", *caches("conv", "tfa", "inter")], 1),
        ("fastenhancer", ["spec_in", "spec_out", *((f"cache_in_{n}", f"cache_out_{n}", 36) for n in range(3))], 1),
    ],
)
def test_spectrum_graphs_equal_torchs_stft(smoother, imported, noisy, snr, kind, tensors, power):
    audio = noisy(RATE)[8000:16000]
    model = enhkit.load(imported("import-onnx", smoother(*tensors), "--as", kind))
    assert snr(model.enhance(audio, RATE)[:-512], smoothed(audio, torch.hann_window(512) ** power)[:-512]) > 100


def test_fastenhancers_hop_follows_its_size(smoother, imported, refusal):
    def sized(width):
        return smoother("spec_in", "spec_out", ("cache_in_0", "cache_out_0", width)), "--as", "fastenhancer"

    assert enhkit.load(imported("import-onnx", *sized(96))).traits.hop == 100
    assert "--set hop=" in refusal("import-onnx", *sized(7))
    assert enhkit.load(imported("import-onnx", *sized(7), "--set", "hop=128")).traits.hop == 128


@pytest.mark.parametrize(("rate", "size", "hop"), [(16000, 512, 160), (48000, 1024, 512)])
def test_fastenhancers_waveform_graphs_are_aligned(graph, imported, noisy, rate, size, hop):
    """Each gives the oldest hop of its frame."""
    cache = f"float[1,{size - hop}]"
    places = {"oldest": np.arange(hop), "rest": np.arange(hop, size)}
    body = "wav_out = Gather<axis=1>(frame, oldest)\ncache_out_0 = Gather<axis=1>(frame, rest)"
    early = f"""(float[1,{size}] wav_in, {cache} cache_in_0) => (float[1,{hop}] wav_out, {cache} cache_out_0) {{
        frame = Identity(wav_in)
        {body}
    }}"""
    late = f"""(float[1,{hop}] wav_in, {cache} cache_in_0, {cache} cache_in_1)
        => (float[1,{hop}] wav_out, {cache} cache_out_0, {cache} cache_out_1) {{
        frame = Concat<axis=1>(cache_in_0, wav_in)
        cache_out_1 = Identity(cache_in_1)
        {body}
    }}"""
    audio = noisy(rate, 0.5)
    for text in (early, late):
        model = enhkit.load(imported("import-onnx", graph("wav.onnx", text, **places), "--as", "fastenhancer"))
        assert (model.rate, model.traits.hop, model.traits.latency) == (rate, hop, size)
        np.testing.assert_array_equal(model.enhance(audio, rate), audio)


def test_dtlns_two_graphs_in_any_order(graph, imported, noisy):
    state = "float[1,2,8,2]"
    masker = f"""(float[1,1,257] input_2, {state} input_3)
        => (float[1,1,257] activation_2, {state} tf_op_layer_stack_2) {{
        none = Sub(input_2, input_2)
        activation_2 = Add(none, half)
        tf_op_layer_stack_2 = Identity(input_3)
    }}"""
    refiner = f"""(float[1,1,512] input_4, {state} input_5) => (float[N,1,512] conv1d_3, {state} tf_op_layer_stack_5) {{
        conv1d_3 = Mul(input_4, half)
        tf_op_layer_stack_5 = Identity(input_5)
    }}"""
    graphs = graph("2.onnx", refiner, half=HALF), graph("1.onnx", masker, half=HALF)
    audio = noisy(RATE, 0.5)
    model = enhkit.load(imported("import-onnx", *graphs, "--as", "dtln"))
    np.testing.assert_allclose(model.enhance(audio, RATE), audio, atol=1e-6)  # Two halves, and four frames overlap.


@pytest.mark.parametrize(("shape", "hop"), [("hann", 100), ("hamming", 384), ("vorbis", 256), ("rectangular", 512)])
def test_every_window_inverts(graph, described, imported, noisy, shape, hop):
    path = graph("same.onnx", f"({FRAME} x) => ({FRAME} y) {{ y = Identity(x) }}")
    description = described({"input": "x", "output": "y"}, window_shape=shape, hop=hop, compression=0.3, scale=32768)
    model = enhkit.load(imported("import-onnx", path, "--as", description))
    for size in (1, hop, 3001):
        audio = noisy(RATE)[8000 : 8000 + size]
        np.testing.assert_allclose(model.enhance(audio, RATE), audio, atol=1e-5)


@pytest.mark.parametrize("gives", ["spectrum", "complex_mask"])
def test_compression_scale_and_planes(graph, described, imported, noisy, snr, gives):
    """The graph takes real parts and then imaginary ones, and its result depends on their level."""
    text = """(float[B,2,T,257] x) => (float[B,257,T,2] y) {
        bent = Tanh(x)
        y = Transpose<perm=[0,3,2,1]>(bent)
    }"""
    description = described(
        {"input": "x", "output": "y", "gives": gives}, compression=0.5, scale=0.1, padding="reflect"
    )
    model = enhkit.load(imported("import-onnx", graph("bend.onnx", text), "--as", description))
    audio = noisy(RATE)[8000:16000]
    window = torch.hann_window(512)
    frames = torch.stft(0.1 * torch.from_numpy(audio), 512, 256, window=window, return_complex=True)
    frames = torch.polar(frames.abs().sqrt(), frames.angle())
    bent = torch.complex(frames.real.tanh(), frames.imag.tanh()) * (frames if gives == "complex_mask" else 1)
    expected = 10 * torch.istft(bent * bent.abs(), 512, 256, window=window, length=len(audio))
    assert snr(model.enhance(audio, RATE)[:-512], expected[:-512]) > 80


@pytest.fixture
def late(graph):
    text = f"({FRAME} x, {FRAME} past) => ({FRAME} y, {FRAME} next) {{ y = Identity(past)\n next = Identity(x) }}"
    return graph("late.onnx", text), {"input": "x", "output": "y", "states": {"past": "next"}}


def test_a_delay_is_removed_and_a_wrong_one_is_found(late, described, imported, refusal, noisy):
    path, role = late
    audio = noisy(RATE, 0.5)
    model = enhkit.load(imported("import-onnx", path, "--as", described(role, delay=256)))
    np.testing.assert_allclose(model.enhance(audio, RATE), audio, atol=1e-6)
    assert "256 samples late: add 256 to `delay`" in refusal("import-onnx", path, "--as", described(role))
    assert "44 samples early" in refusal("import-onnx", path, "--as", described(role, delay=300))


def test_a_late_mask_multiplies_the_frame_that_it_is_about(graph, described, imported, noisy):
    signature = "(float[1,257] x, float[1,257] past) => (float[1,257] y, float[1,257] next)"
    role = {"input": "x", "output": "y", "takes": "magnitude", "gives": "mask", "states": {"past": "next"}}
    estimates = []
    for source, delay in (("x", 0), ("past", 256)):
        path = graph("mask.onnx", f"{signature} {{ y = Tanh({source})\n next = Identity(x) }}")
        model = enhkit.load(imported("import-onnx", path, "--as", described(role, delay=delay)))
        estimates.append(model.enhance(noisy(RATE, 1), RATE))
    np.testing.assert_allclose(*estimates, atol=1e-6)


@pytest.mark.parametrize(
    ("role", "keys", "message"),
    [
        ({"input": "mix"}, {}, "no input named mix; its inputs are x, past"),
        ({"output": "enh"}, {}, "no output named enh"),
        ({"states": {}}, {}, "nothing feeds the input past"),
        ({"states": {"past": "later"}}, {}, "no output named later"),
        ({"states": {"past": "next", "h": "g"}}, {}, "no state input named h"),
        ({}, {"window": 1024}, "x is float32 [1, 257, 1, 2], but as the spectrum for a window of 1024"),
        ({"gives": "mask"}, {}, "y is float32 [1, 257, 1, 2], but as the mask"),
        ({}, {"hop": 512}, "leave gaps"),
        ({}, {"hop": 0}, "1 <= hop <= window"),
        ({}, {"hop": 128, "padding": "reflect"}, "two hops"),
        ({}, {"windw": 512}, "windw: unknown key"),
        ({"takes": "power"}, {}, "graphs.0.takes"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused(late, described, refusal, role, keys, message):
    assert message in refusal("import-onnx", late[0], "--as", described(late[1] | role, **keys))


def test_a_state_of_another_shape_and_output_that_is_not_finite(graph, described, refusal):
    signature = f"({FRAME} x, float[1,4] past) => ({FRAME} y, float[A,B] next)"
    description = described({"input": "x", "output": "y", "states": {"past": "next"}})
    grows = graph("a.onnx", f"{signature} {{ y = Identity(x)\n next = Concat<axis=1>(past, past) }}")
    assert "next, float32 [1, 8], cannot feed the state past" in refusal("import-onnx", grows, "--as", description)
    fails = graph("b.onnx", f"{signature} {{ y = Log(x)\n next = Identity(past) }}")
    assert "a trial run failed" in refusal("import-onnx", fails, "--as", description)


def test_wrong_files_and_kinds(gtcrn, refusal, tmp_path):
    assert "one of deepfilternet, dtln, fastenhancer, gtcrn, ul-unas" in refusal("import-onnx", gtcrn, "--as", "gtrcn")
    assert "describes 2 graph(s)" in refusal("import-onnx", gtcrn, "--as", "dtln")
    assert "tfa_cache" in refusal("import-onnx", gtcrn, "--as", "ul-unas")
    assert "spec_in" in refusal("import-onnx", gtcrn, "--as", "fastenhancer")
    assert "is a folder" in refusal("import-onnx", tmp_path, "--as", "gtcrn")
    for content, message in ((b"", "not an ONNX"), (b"<html>", "not an ONNX"), (b"version https://git-lfs", "LFS")):
        gtcrn.write_bytes(content)
        assert message in refusal("import-onnx", gtcrn, "--as", "gtcrn")


def test_nothing_is_overwritten(gtcrn, cli, tmp_path):
    def run(graph, folder, *flags):
        status, _, errors = cli("import-onnx", graph, "--as", "gtcrn", "-o", tmp_path / folder, *flags)
        return errors if status else "done"

    assert run(gtcrn, "model") == "done"
    assert "--force" in run(gtcrn, "model")
    assert "would replace the input" in run(tmp_path / "model/graph1.onnx", "model", "--force")
    enhkit.save_model(enhkit.build_model({"separator": {"name": "rnn", "hidden": 2}}), tmp_path / "trained")
    assert "holds a torch model" in run(gtcrn, "trained", "--force")


def test_weights_beside_the_graph_are_taken_in(gtcrn, imported, noisy, tmp_path):
    expected = enhkit.load(imported("import-onnx", gtcrn, "--as", "gtcrn")).enhance(noisy(RATE, 0.2), RATE)
    onnx.save(onnx.load(gtcrn), gtcrn, save_as_external_data=True, location="weights.data", size_threshold=100)
    folder = imported("import-onnx", gtcrn, "--as", "gtcrn")
    (tmp_path / "weights.data").unlink()
    np.testing.assert_array_equal(enhkit.load(folder).enhance(noisy(RATE, 0.2), RATE), expected)


def test_a_graph_from_the_hub(gtcrn, imported, refusal, monkeypatch, tmp_path):
    from huggingface_hub.utils import filter_repo_objects

    def download(repository, revision, allow_patterns):
        assert (repository, revision) == ("owner/repo", "v1")
        for name in filter_repo_objects(["onnx/a.onnx", "onnx/b.onnx"], allow_patterns=allow_patterns):
            (tmp_path / "hub/onnx").mkdir(parents=True, exist_ok=True)
            shutil.copy(gtcrn, tmp_path / "hub" / name)
        return tmp_path / "hub"

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert enhkit.load(imported("import-onnx", "hf://owner/repo@v1/onnx/a.onnx", "--as", "gtcrn")).rate == RATE
    assert not (tmp_path / "hub/onnx/b.onnx").exists()
    assert "does not exist" in refusal("import-onnx", "hf://owner/repo@v1/c.onnx", "--as", "gtcrn")
    assert "not of the form" in refusal("import-onnx", "hf://owner", "--as", "gtcrn")


@pytest.mark.parametrize("rate", [16000, 44100])
def test_streams_equal_files(gtcrn, imported, noisy, rate):
    model = pickle.loads(pickle.dumps(enhkit.load(imported("import-onnx", gtcrn, "--as", "gtcrn"))))
    audio = noisy(rate, 1)
    stream = model.stream(rate, max_attenuation=6)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(audio), 40))
    live = np.concatenate([*map(stream.push, np.split(audio, cuts)), stream.flush()])
    np.testing.assert_allclose(live, model.enhance(audio, rate, max_attenuation=6), atol=1e-5)


def test_the_commands_take_it_without_torch(gtcrn, noisy, tmp_path):
    write_audio(tmp_path / "in.flac", np.stack([noisy(48000, 0.5)] * 2, 1), 48000)
    script = """if True:
        import sys
        from enhkit.cli.main import main
        for command in sys.argv[1:]:
            try:
                main(command.split())
            except SystemExit as stop:
                assert not stop.code
        assert "torch" not in sys.modules
    """
    commands = [f"import-onnx {gtcrn.name} --as gtcrn -o m", "enhance in.flac -o out.flac -m m", "info m --json"]
    done = subprocess.run([sys.executable, "-c", script, *commands], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert read_audio(tmp_path / "out.flac")[0].shape == (24000, 2)
    assert json.loads(done.stdout[done.stdout.index("{") :])["latency_ms"] == 32


def test_it_can_teach(gtcrn, imported, cli, sample, tmp_path):
    mixing = {"name": "mixing", "speech": str(sample / "speech/train"), "seconds": 0.5}
    mixing["noise"] = str(sample / "noise/train")
    config = {
        "model": {"rate": 8000, "separator": {"name": "rnn", "hidden": 4, "layers": 1}},
        "task": {"name": "distil", "teacher": str(imported("import-onnx", gtcrn, "--as", "gtcrn"))},
        "data": {"train": mixing, "valid": mixing | {"count": 2}, "batch_size": 2, "workers": 0},
        "trainer": {"max_steps": 2},
    }
    write_config(config, tmp_path / "distil.yaml")
    status, _, errors = cli("train", tmp_path / "distil.yaml", "-o", tmp_path / "exp")
    assert status == 0, errors
    assert enhkit.load_model(tmp_path / "exp").rate == 8000


def test_the_description_in_the_docs(graph, imported, tmp_path):
    page = (Path(__file__).parents[3] / "docs/pretrained.md").read_text(encoding="utf-8")
    (text,) = [block for block in re.findall(r"```yaml\n(.*?)```", page, re.S) if "graphs:" in block]
    (tmp_path / "mine.yaml").write_text(text)
    text = """(float[1,161] magnitude, float[2,8] h_in) => (float[1,161] gains, float[2,8] h_out) {
        gains = Sigmoid(magnitude)
        h_out = Identity(h_in)
    }"""
    assert (
        enhkit.load(imported("import-onnx", graph("mine.onnx", text), "--as", tmp_path / "mine.yaml")).traits.hop == 160
    )
