"""What works in an environment that holds `enhkit-runtime` alone, and what the rest says. `.ci/runtime` runs this."""

import importlib
import json
import shutil
import subprocess
import sys
from importlib.metadata import distribution, distributions
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from packaging.requirements import Requirement

import enhkit
from enhkit.audio import read_audio, resample
from enhkit.installation import FRAMEWORK_ONLY, RUNTIME
from enhkit.registry import get_registry

pytestmark = pytest.mark.skipif(not any(distributions(name=RUNTIME)), reason="enhkit-runtime is not installed")

ROOT = Path(__file__).parents[4]
AUDIO = ROOT / "egs/quickstart/audio"
RATE = 48000
ADVICE = "pip install ."
MIN_GAIN_DB = 3  # Over a mixture at 0 dB. How well the models clean is tested elsewhere.


def run(*arguments, status=0, stdin=None):
    done = subprocess.run([Path(sys.executable).with_name("enhkit"), *arguments], input=stdin, capture_output=True)
    assert done.returncode == status, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return done


def recording(name):
    samples, rate = read_audio(AUDIO / name)
    samples = np.resize(resample(samples, rate, RATE)[:, 0], 3 * RATE)
    return 0.05 * samples / samples.std()


def si_snr(estimate, reference):
    target = reference * (estimate @ reference) / (reference @ reference)
    return 10 * np.log10(target @ target / np.sum((estimate - target) ** 2))


@pytest.fixture
def speech(tmp_path, monkeypatch):
    """The speech of `noisy.wav`, at 0 dB, in a new working directory."""
    monkeypatch.chdir(tmp_path)
    speech = recording("speech/dev/june/vm-review.flac")
    soundfile.write("noisy.wav", speech + recording("noise/dev/loop_3d_printer.opus"), RATE)
    return speech


def test_the_installed_copy_runs_without_the_frameworks_packages():
    assert Path(enhkit.__file__).is_relative_to(sys.prefix)
    assert [name for name in FRAMEWORK_ONLY if find_spec(name)] == []
    assert not get_registry().failures


def with_requirements(name):
    """The names of a distribution and of all that it needs. The environment's own pip is not among them."""
    requirements = [Requirement(line) for line in distribution(name).requires or ()]
    names = [each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})]
    return {distribution(name).name}.union(*map(with_requirements, names))


def megabytes(names, bytecode):
    files = [file.locate() for name in names for file in distribution(name).files]
    assert any(file.suffix == ".pyc" for file in files), "measure a plain pip install, which writes bytecode"
    return sum(file.stat().st_size for file in files if bytecode or file.suffix != ".pyc") / 1e6


def test_an_install_without_bytecode_takes_under_330_mb():
    assert megabytes(with_requirements(RUNTIME), bytecode=False) < 330


def test_a_plain_pip_install_does_not_grow():
    assert megabytes(with_requirements(RUNTIME), bytecode=True) < 360


@pytest.mark.parametrize("options", ["", "--model denoise", "--loudness -23 --removed noise.flac"])
def test_enhance(speech, options):
    run("enhance", "noisy.wav", "-o", "clean.wav", *options.split())
    assert si_snr(soundfile.read("clean.wav")[0], speech) > MIN_GAIN_DB


def test_enhance_a_video(speech):
    def picture(path):
        with av.open(path) as film:
            return [frame.to_ndarray().tobytes() for frame in film.decode(video=0)]

    source = "-f lavfi -i testsrc=s=64x64:r=25:d=3 -i noisy.wav -c:v mpeg4 -c:a flac"
    subprocess.run(["ffmpeg", "-v", "error", *source.split(), "film.mkv"], check=True)
    run("enhance", "film.mkv", "-o", "clean.mkv")
    assert picture("clean.mkv") == picture("film.mkv")
    assert si_snr(read_audio("clean.mkv")[0][: len(speech), 0], speech) > MIN_GAIN_DB


def test_stream(speech):
    noisy = soundfile.read("noisy.wav", dtype="int16")[0]
    clean = run("stream", "--rate", str(RATE), stdin=noisy.tobytes()).stdout
    assert si_snr(np.frombuffer(clean, "<i2").astype(float), speech) > MIN_GAIN_DB


def test_beamform(speech):
    noise = 0.05 * np.random.default_rng(0).standard_normal((len(speech), 4))
    soundfile.write("array.wav", speech[:, None] + noise, RATE)
    run("enhance", "array.wav", "-o", "clean.wav", "--beamform")
    assert si_snr(soundfile.read("clean.wav")[0], speech) > MIN_GAIN_DB


def test_dereverb(speech):
    echo = round(0.06 * RATE)
    hall = np.stack([speech + 0.7 * np.pad(speech, (delay, 0))[: len(speech)] for delay in (echo, echo + 500)], 1)
    soundfile.write("hall.wav", hall, RATE)
    run("dereverb", "hall.wav", "-o", "dry.wav")
    assert si_snr(soundfile.read("dry.wav")[0][:, 0], speech) > si_snr(hall[:, 0], speech) + 3


@pytest.fixture
def turns(tmp_path, monkeypatch):
    """Two talkers, `(2, samples)` at 16 kHz, who take turns in `talk.wav`. It is longer than a chunk."""
    monkeypatch.chdir(tmp_path)
    names = ["june/agent-incorrect.flac", "librivox/austen-0870.flac"]
    first, second = (read_audio(AUDIO / "speech/dev" / name, 16000)[0][:, 0] for name in names)
    talkers = np.stack([np.pad(first / first.std(), (0, len(second))), np.pad(second / second.std(), (len(first), 0))])
    soundfile.write("talk.wav", 0.03 * talkers.sum(0), 16000)
    assert talkers.shape[1] > 10 * 16000
    return talkers


def test_separate(turns):
    run("separate", "talk.wav", "-o", "out", "--rttm")
    outputs = [soundfile.read(f"out/talk_s{number}.wav")[0] for number in (1, 2)]
    assert all(max(si_snr(output, talker) for output in outputs) > MIN_GAIN_DB for talker in turns)
    assert Path("out/talk.rttm").read_text().startswith("SPEAKER")


def test_extract(turns):
    run("extract", "talk.wav", "-o", "june.wav", "--voice", AUDIO / "speech/dev/june/vm-review.flac")
    assert si_snr(soundfile.read("june.wav")[0], turns[0]) > MIN_GAIN_DB


def test_ppg(speech):
    run("ppg", "noisy.wav", "-o", "out")
    np.testing.assert_allclose(np.load("out/noisy.npy").sum(1), np.ones(301), atol=1e-4)


def test_info_gives_what_needs_no_torch():
    done = run("info", "denoise", "--json")
    facts = json.loads(done.stdout)
    assert facts["backend"] == "onnxruntime" and facts["latency_ms"] == 32
    assert ADVICE in done.stderr.decode()


@pytest.mark.parametrize(
    "command",
    [
        f"train {ROOT}/egs/quickstart/conf/denoise.yaml -o exp",
        f"mix --speech {AUDIO}/speech/dev --noise {AUDIO}/noise/dev --count 1 -o mixed",
        "score noisy.wav --ref noisy.wav",
        "export denoise out.onnx",
        "check band-gru",
        "deepxi noisy.wav -o out",
        "tts hello -o out.wav",
        "enhance noisy.wav --set engine=torch",
    ],
)
def test_other_commands_say_what_to_install(speech, command):
    assert ADVICE in run(*command.split(), status=2).stderr.decode()


def test_every_part_loads_or_says_what_to_install():
    registry = get_registry()
    refusals = []
    for kind, name in registry.claims:
        try:
            registry.load(kind, name)
        except enhkit.ConfigError as error:
            refusals.append(error)
    assert refusals and [error for error in refusals if ADVICE not in str(error)] == []


def test_every_public_name_imports_or_says_what_to_install():
    site = Path(enhkit.__file__).parents[1]
    packages = [*site.glob("enhkit*/__init__.py"), *site.glob("enhkit/*/__init__.py")]
    refusals = []
    for path in packages:
        try:
            package = importlib.import_module(".".join(path.parent.relative_to(site).parts))
        except ImportError as error:
            refusals.append(error)
            continue
        for name in getattr(package, "__all__", ()):
            try:
                getattr(package, name)
            except ImportError as error:
                refusals.append(error)
    assert refusals and [error for error in refusals if "pip install" not in str(error)] == []


def test_library_calls_say_what_to_install(tmp_path):
    with pytest.raises(enhkit.MissingPackageError, match=ADVICE):
        enhkit.load("denoise").module  # noqa: B018
    with pytest.raises(enhkit.MissingPackageError, match="pip install huggingface_hub"):
        enhkit.load("hf://owner/repo")
    folder = get_registry().load("bundled", "denoise")
    shutil.copytree(folder, tmp_path / "no-graph", ignore=shutil.ignore_patterns("*.onnx"))
    with pytest.raises(enhkit.MissingPackageError, match=ADVICE):
        enhkit.load(tmp_path / "no-graph")
