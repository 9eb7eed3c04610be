import numpy as np
import pytest
import soundfile
import torch
from scipy import special
from scipy.io import loadmat, savemat

import enhkit
from enhkit.audio import read_audio
from enhkit_deepxi import estimation, summary
from enhkit_deepxi.gains import gain

TINY = {"name": "deepxi", "depth": 2, "width": 8, "bottleneck": 4}


def save(folder, **config):
    enhkit.save_model(enhkit.build_model({"separator": TINY} | config), folder)
    return folder


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "model", encoder={"name": "stft", "shape": "symmetric_hamming"})


@pytest.fixture
def run(cli, model):
    return lambda *arguments: cli("deepxi", "--model", model, *arguments)


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(estimation, "SEGMENT_FRAMES", 16)
    monkeypatch.setattr(estimation, "CONTEXT_FRAMES", 4)
    monkeypatch.setattr(summary, "COLUMNS", 8)


def noise(path, size=5000, rate=16000, channels=1):
    samples = np.random.default_rng(0).normal(0, 0.05, (size, channels)).astype(np.float32)
    soundfile.write(path, samples, rate, "FLOAT")
    return samples


def read(path):
    return soundfile.read(path, dtype="float32", always_2d=True)[0]


def test_the_authors_xi_gives_the_authors_output(run, corpus, tmp_path):
    folder = corpus / "deepxi"
    assert run(folder / "noisy.wav", "-o", tmp_path, "--xi", folder / "xi_hat.mat")[0] == 0
    ours, theirs = (soundfile.read(f, dtype="int16")[0] for f in (tmp_path / "noisy.wav", folder / "mmse-lsa.wav"))
    assert len(ours) == soundfile.info(folder / "noisy.wav").frames
    assert np.abs(ours[256:].astype(int) - theirs[256 : len(ours)]).max() <= 2


def test_a_given_xi_is_applied_in_the_authors_framing(run, tmp_path, short_segments):
    samples, window = noise(tmp_path / "a.wav", 12000)[:, 0], np.hamming(512)
    xi = 10 ** np.random.default_rng(1).uniform(-3, 3, (47, 257))
    savemat(tmp_path / "xi.mat", {"xi_hat": xi})
    assert run(tmp_path / "a.wav", "-o", tmp_path / "y.wav", "--xi", tmp_path / "xi.mat", "--gain", "MMSE-STSA")[0] == 0
    padded, expected = np.pad(samples, (0, 512)), np.zeros(12512)
    for frame, gains in enumerate(gain("mmse-stsa", xi)):
        span = slice(256 * frame, 256 * frame + 512)
        filtered = np.fft.irfft(gains * np.fft.rfft(window * padded[span]))
        expected[span] += filtered * window / (window**2 + np.roll(window, 256) ** 2)
    np.testing.assert_allclose(read(tmp_path / "y.wav")[256:, 0], expected[256:12000], atol=1e-6)


@pytest.mark.parametrize(
    ("size", "rate", "channels"), [(1, 16000, 1), (20480, 16000, 2), (40000, 44100, 1), (0, 8000, 1)]
)
def test_xi_hat_fed_back_gives_y(run, model, tmp_path, short_segments, size, rate, channels):
    source = tmp_path / "a.wav"
    samples = noise(source, size, rate, channels)
    assert run(source, "-o", tmp_path / "y", "--picture")[0] == 0
    assert run(source, "-o", tmp_path / "xi", "--output", "xi_hat")[0] == 0
    assert run(source, "-o", tmp_path / "again", "--xi", tmp_path / "xi")[0] == 0
    frames = -(-round(size * 16000 / rate) // 256)
    assert loadmat(tmp_path / "xi/a.mat")["xi_hat"].shape == (frames, 257) + (channels,) * (channels > 1)
    y = read(tmp_path / "y/a.wav")
    np.testing.assert_array_equal(read(tmp_path / "again/a.wav"), y)
    assert y.shape == samples.shape and (tmp_path / "y/a.png").read_bytes().startswith(b"\x89PNG")
    if rate == 16000:
        np.testing.assert_allclose(y[256:], enhkit.load(model).enhance(samples, rate)[256:], atol=1e-5)


@pytest.mark.parametrize("align", ["causal", "start", "center"])
def test_matrices_start_at_sample_0_whatever_the_models_frames(cli, tmp_path, short_segments, align):
    model = save(tmp_path / "model", encoder={"name": "stft", "align": align}, separator=TINY | {"depth": 1})
    samples = noise(tmp_path / "a.wav", 15000)
    found = {}
    for output, name in {"raw": "raw", "xi_hat": "xi_hat", "gain": "mmse_lsa"}.items():
        assert cli("deepxi", tmp_path / "a.wav", "-o", tmp_path / output, "--output", output, "--model", model)[0] == 0
        found[output] = loadmat(tmp_path / output / "a.mat")[name]
    with torch.no_grad():
        logits = enhkit.load_model(model).analyse(torch.tensor(np.pad(samples.T, [(0, 0), (0, 512)]))).extras["logits"]
    np.testing.assert_allclose(found["raw"], logits[0, 0, int(align != "start") :][:59].sigmoid(), atol=1e-5)
    np.testing.assert_allclose(10 * np.log10(found["xi_hat"]), -6.5 + 24 * special.ndtri(found["raw"]), atol=1e-3)
    np.testing.assert_allclose(found["gain"], gain("mmse-lsa", found["xi_hat"]), rtol=1e-4)


@pytest.mark.parametrize(("xi", "verdict"), [(10, "10.0"), (0.01, "-20.0"), (0, "-inf"), (np.inf, "inf")])
def test_each_file_gets_one_snr(run, tmp_path, xi, verdict):
    samples = noise(tmp_path / "a.wav")
    savemat(tmp_path / "xi.mat", {"xi_hat": np.full((20, 257), xi)})
    status, out, _ = run(tmp_path / "a.wav", "-o", tmp_path / "y.wav", "--xi", tmp_path / "xi.mat", "--gain", "wf")
    assert (status, out) == (0, f"a\tSNR {verdict} dB\n")
    np.testing.assert_allclose(read(tmp_path / "y.wav"), samples * (1 - 1 / (1 + xi)), atol=1e-6)


def test_a_folder_with_silence_and_a_bad_file(run, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    soundfile.write(tmp_path / "in/deep/quiet.flac", np.zeros(3000), 16000)
    (tmp_path / "in/bad.wav").write_text("not audio")
    status, out, err = run(tmp_path / "in", "-o", tmp_path / "out")
    assert (status, out) == (1, "deep/quiet\tsilent\n") and "bad.wav" in err
    assert not read(tmp_path / "out/deep/quiet.flac").any()


def test_a_long_picture_pools_frames(short_segments):
    xi_db, pooled = np.random.default_rng(0).random((27, 3)), summary.Summary(3)
    for part in np.split(xi_db, range(5, 27, 5)):
        pooled.add(estimation.Estimate(10 ** (part / 10), np.ones_like(part)))
    expected = [part.mean(0) for part in np.split(xi_db, range(4, 27, 4))]
    np.testing.assert_allclose(pooled.columns, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"xi_hat": np.ones((19, 257))}, "19 frames, and the recording has 20"),
        ({"xi_hat": np.ones((21, 257))}, "21 frames"),
        ({"xi_hat": np.ones((257, 20))}, "transpose"),
        ({"xi_hat": np.ones((20, 257, 2))}, "2 channels"),
        ({"xi_hat": -np.ones((20, 257))}, "not in dB"),
        ({"xi_hat": "text"}, "real numbers"),
        ({"raw": np.ones((20, 257))}, "it has: raw"),
        (None, "not a MATLAB file"),
    ],
)
def test_a_wrong_xi_file_writes_nothing(run, tmp_path, variables, message):
    noise(tmp_path / "a.wav")
    if variables:
        savemat(tmp_path / "xi.mat", variables)
    else:
        (tmp_path / "xi.mat").write_text("1 2 3")
    status, _, err = run(tmp_path / "a.wav", "-o", tmp_path / "y.wav", "--xi", tmp_path / "xi.mat")
    assert status == 1 and message in err and not (tmp_path / "y.wav").exists()


def test_wrong_usage(run, cli, tmp_path):
    a, out = tmp_path / "a.wav", tmp_path / "out"
    noise(a)
    soundfile.write(tmp_path / "a.flac", np.zeros(10), 16000)
    savemat(tmp_path / "a.mat", {"xi_hat": np.ones((20, 257))})
    other = save(tmp_path / "other", separator={"name": "rnn", "hidden": 2})
    for (status, _, err), message in [
        (run(a, "-o", out, "--gain", "lsa"), "--gain: expected one of"),
        (run(a, "-o", out, "--output", "xi"), "--output: expected one of"),
        (
            run(a, "-o", tmp_path, "--output", "gain", "--xi", tmp_path / "a.mat", "--overwrite"),
            "would replace the input",
        ),
        (run(a, tmp_path / "a.flac", "-o", out, "--xi", tmp_path / "a.mat"), "for one recording"),
        (run(a, tmp_path / "a.flac", "-o", out, "--picture"), "a.png"),
        (cli("deepxi", a, "-o", out, "--model", other), "not a DeepXi model"),
    ]:
        assert status == 2 and message in err
    assert not out.exists()


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_the_audio_is_that_of_enhance_at_any_rate(cli, sample, tmp_path, rate):
    speech = read_audio(sample / "speech/dev/librivox/austen-0880.flac", rate)[0][: 2 * rate]
    noisy = speech + noise(tmp_path / "a.wav", len(speech), rate) / 5
    soundfile.write(tmp_path / "a.wav", noisy, rate, "FLOAT")
    assert cli("deepxi", tmp_path / "a.wav", "-o", tmp_path / "y.wav")[0] == 0
    inner = slice(rate // 20, -rate // 20)
    expected = enhkit.load("deepxi").enhance(noisy, rate)[inner]
    assert np.linalg.norm(read(tmp_path / "y.wav")[inner] - expected) < 1e-3 * np.linalg.norm(expected)


def test_outputs_that_exist_are_replaced_only_when_asked(run, tmp_path):
    noise(tmp_path / "a.wav")
    (picture := tmp_path / "out/a.png").parent.mkdir()
    picture.write_text("mine")
    arguments = tmp_path / "a.wav", "-o", tmp_path / "out", "--picture"
    assert run(*arguments)[0] == 2 and not (tmp_path / "out/a.wav").exists()
    assert run(*arguments, "--skip-existing")[0] == 0
    assert (tmp_path / "out/a.wav").exists() and picture.read_text() == "mine"
    assert run(*arguments, "--overwrite")[0] == 0 and picture.read_bytes().startswith(b"\x89PNG")
