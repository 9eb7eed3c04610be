import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import enhkit
from enhkit import ConfigError, InputError
from enhkit.audio import AudioWarning


def tiny(causal=True, encoder="stft", **config):
    separator = {"name": "rnn", "hidden": 8, "layers": 1, "causal": causal}
    return enhkit.build_model({"encoder": encoder, "separator": separator, **config}).eval()


@pytest.fixture(scope="module")
def denoiser():
    return enhkit.load("denoise")


@pytest.fixture(params=["onnxruntime", "torch"])
def model(request, denoiser):
    loaded = denoiser if request.param == "onnxruntime" else enhkit.load(tiny())
    assert loaded.backend == request.param
    return loaded


@pytest.mark.parametrize("size", [1, 255, 256, 257, 64 * 256 + 1, (1 << 17) + 256])
def test_enhance_equals_the_module(model, noise, snr, size):
    x = noise(size)
    assert snr(model.enhance(x, 16000), model.module.separate(torch.from_numpy(x)[None])[0, 0].detach().numpy()) > 70


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
def test_joined_blocks_equal_enhance_and_keep_to_the_latency(model, noise, snr, rate):
    x, stream = noise(rate // 2, 2), model.stream(rate, max_attenuation=20)
    sizes = np.r_[np.ones(3 * stream.latency // 2, int), np.random.default_rng(rate).integers(0, rate // 20, 15)]
    blocks, held = [], [0]
    for block in np.split(x, np.cumsum(sizes)):
        blocks.append(stream.push(block))
        held.append(held[-1] + len(block) - len(blocks[-1]))
    assert snr(np.concatenate([*blocks, stream.flush()]), model.enhance(x, rate, max_attenuation=20)) > 90
    assert stream.latency - 4 <= max(held) <= stream.latency <= 0.038 * rate


def test_streams_are_independent_and_can_be_used_again(model, noise, snr):
    signals = noise(4, 5120)

    def run(x):
        stream, buffer, results = model.stream(16000), np.empty(160, np.float32), []
        for _ in range(2):
            blocks = []
            for buffer[:] in x.reshape(-1, 160):  # As a sound card does, the caller reuses its buffer.
                blocks.append(stream.push(buffer))
            results.append(np.concatenate([*blocks, stream.flush()]))
        return results

    with ThreadPoolExecutor(4) as pool:
        for x, (first, second) in zip(signals, pool.map(run, signals), strict=True):
            np.testing.assert_array_equal(first, second)
            assert snr(first, model.enhance(x, 16000)) > 90


def test_a_refused_block_leaves_the_stream_as_it_was(denoiser, noise, snr):
    x, stream = noise(16000), denoiser.stream(16000)
    first = stream.push(x[:8000])
    with pytest.raises(InputError, match=r"at 0.500 s \(sample 8001\)"):
        stream.push(np.array([0, np.inf]))
    with pytest.raises(InputError, match="began with 1 channel"):
        stream.push(noise(10, 2))
    assert snr(np.concatenate([first, stream.push(x[8000:]), stream.flush()]), denoiser.enhance(x, 16000)) > 90


def test_a_non_causal_model_does_not_stream():
    with pytest.raises(ConfigError, match="not causal"):
        enhkit.load(tiny(causal=False)).stream(16000)


def test_a_separator_streams_with_its_sources_first(noise, snr):
    model, x = enhkit.load(tiny(encoder="conv", num_sources=2)), noise(3000)
    stream = model.stream(8000)
    joined = np.concatenate([stream.push(x[:7]), stream.push(x[7:]), stream.flush()], 1)
    assert joined.shape == (2, 3000) and snr(joined, model.separate(x, 8000)) > 90
    assert model.separate(noise(3000, 2), 8000).shape == (2, 3000, 2)
    with pytest.raises(ConfigError, match="mix the channels down"):
        stream.push(noise(10, 2))
    with pytest.raises(ConfigError, match="use separate"):
        model.enhance(x, 8000)


@pytest.mark.parametrize("shape", [(0,), (0, 2), (1, 2), (700, 1), (700, 6)])
@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("causal", [True, False])
def test_shapes_and_channels_are_kept(model_of, noise, shape, rate, causal):
    x = noise(*shape)
    np.testing.assert_allclose(model_of(lambda mixture: mixture, causal).enhance(x, rate), x, atol=1e-6, strict=True)


@pytest.mark.parametrize("dtype, full, zero", [("i2", 2**15, 0), (">i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 128, 128)])
def test_integers_come_back_as_they_came_and_never_wrap(model_of, dtype, full, zero):
    x = (np.array([0.25, -0.25, 0.75, -0.75, 0]) * full + zero).astype(dtype)
    with pytest.warns(AudioWarning, match="2 samples"):
        y = model_of(lambda mixture: 2 * mixture).enhance(x, 16000)
    assert y.dtype == x.dtype and [int(value) - zero for value in y] == [full // 2, -full // 2, full - 1, -full, 0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_tensors_come_back_as_tensors(device, noise, snr, tmp_path, dtype):
    enhkit.save_model(tiny(), tmp_path)
    x = torch.tensor(noise(2000), dtype=dtype, device=device, requires_grad=True)
    y = enhkit.load(tmp_path, device=device).enhance(x, 16000)
    assert (y.dtype, y.device) == (dtype, x.device)
    assert snr(y.float().cpu().numpy(), enhkit.load(tmp_path).enhance(x.detach().float().cpu().numpy(), 16000)) > 45


@pytest.mark.parametrize(
    "audio, rate, message",
    [
        (np.zeros((2, 48000)), 48000, "swapped"),
        (np.zeros((1, 1, 9)), 16000, r"\(samples, channels\)"),
        (np.zeros(9, np.int64), 16000, "not of int64"),
        ("noisy.wav", 16000, "read_audio"),
        (np.zeros(9), 16, "rate must be"),
        (np.zeros(9), 16000.5, "rate must be"),
        (np.r_[np.zeros(160_000), np.nan], 8000, "at 20.000 s"),
    ],
)
def test_unusable_audio_gets_a_message(model_of, audio, rate, message):
    with pytest.raises(InputError, match=message):
        model_of(lambda mixture: mixture).enhance(audio, rate)


def test_a_model_that_gives_nan_is_reported(model_of, noise):
    with pytest.raises(InputError, match="output is not finite"):
        model_of(lambda mixture: mixture * np.nan).enhance(noise(500), 16000)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_max_attenuation(model_of, noise, rate):
    model, x = model_of(lambda mixture: 0 * mixture), noise(5000, 2)
    np.testing.assert_allclose(model.enhance(x, rate, max_attenuation=20), x / 10, atol=1e-7)
    np.testing.assert_array_equal(model.enhance(x, rate, max_attenuation=0), x)
    with pytest.raises(ConfigError, match="0 or more"):
        model.enhance(x, rate, max_attenuation=-6)


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize("causal", [True, False])
def test_silence_stays_silent_even_if_the_model_hums(model_of, noise, rate, causal):
    model = model_of(lambda mixture: mixture + 0.01, causal)
    assert not model.enhance(np.zeros(rate), rate).any()
    x = np.r_[noise(rate), np.zeros(rate, np.float32), noise(rate)]
    y = model.enhance(x, rate)
    assert not y[round(1.1 * rate) : round(1.9 * rate)].any()
    np.testing.assert_allclose(y[2 * rate :], x[2 * rate :], atol=0.02)


@pytest.mark.parametrize("causal, sources", [(True, 1), (False, 1), (False, 2)])
def test_memory_does_not_grow_with_length(model_of, noise, causal, sources):
    model, block = model_of(lambda mixture: [mixture] * sources, causal, sources, chunk_seconds=4), noise(48000, 1)

    def peak(seconds):
        tracemalloc.start()
        assert sum(part.shape[1] for part in model.run_blocks([block] * seconds, 48000)) == 48000 * seconds
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(100) < 1.2 * peak(25)


def test_overrides_reach_the_config_and_need_torch(denoiser):
    changed = enhkit.load("denoise", ["rate=8000"])
    assert (changed.backend, changed.rate, denoiser.rate) == ("torch", 8000, 16000)
    with pytest.raises(ConfigError, match="the device cuda:99"):
        enhkit.load("denoise", device="cuda:99")


def test_a_lone_graph_runs_but_has_no_module(denoiser, noise, tmp_path):
    from enhkit.models.locate import locate_model

    model, x = enhkit.load(locate_model("denoise") / "model.onnx"), noise(1000)
    np.testing.assert_array_equal(model.enhance(x, 16000), denoiser.enhance(x, 16000))
    with pytest.raises(ConfigError, match="exported graph"):
        _ = model.module
    (tmp_path / "a.onnx").write_text("not a graph")
    with pytest.raises(ConfigError, match="cannot be loaded"):
        enhkit.load(tmp_path / "a.onnx")


def test_another_kind_of_model_gives_its_module_and_a_clear_error(noise):
    module = torch.nn.Linear(1, 1)
    model = enhkit.load(module)
    assert model.module is module
    with pytest.raises(ConfigError, match="neither enhances nor separates"):
        model.enhance(noise(9), 16000)


def test_the_denoiser_imports_no_torch_and_leaves_no_telemetry(tmp_path, sample):
    script = """
import atexit, os, sys
from enhkit.cli.main import main
atexit.register(lambda: print("torch" in sys.modules, "ORT_DISABLE_TELEMETRY" in os.environ))
main(sys.argv[1:])
"""
    source = sample / "speech/dev/librivox/austen-0880.flac"
    command = [sys.executable, "-c", script, "enhance", source, "-o", tmp_path / "clean.wav"]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(tmp_path)})
    assert (done.returncode, done.stdout) == (0, "False False\n"), done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["clean.wav"]
