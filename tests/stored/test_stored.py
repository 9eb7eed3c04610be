"""What an earlier release stored opens whole, and gives what it gave then. README.md lists the files."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

import enhkit

HERE = Path(__file__).parent
MODELS = sorted(path.name for path in (HERE / "models").iterdir())
common = SimpleNamespace(**runpy.run_path(str(HERE / "common.py")))


def assert_as_stored(results, name):
    """Within 60 dB, which leaves room for another CPU's rounding."""
    for key, value in results.items():
        stored = np.load(HERE / f"results/{name}.npz")[key]
        assert value.shape == stored.shape, key
        assert np.linalg.norm(value - stored) < 1e-3 * np.linalg.norm(stored), key


def streamed(model):
    stream = model.stream(common.RATE)
    blocks = [stream.push(block) for block in np.array_split(common.mixture(), 7)]
    return {"estimates": np.concatenate([*blocks, stream.flush()])[None]}


@pytest.mark.filterwarnings("ignore:the model did not stop by itself")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_folder_gives_the_same_results_and_loss(name, tmp_path):
    if name == "espnet":
        pytest.importorskip("espnet2.enh.separator.rnn_separator")
    results = common.model_results(HERE / "models" / name)
    assert set(results) == set(np.load(HERE / f"results/{name}.npz"))
    assert_as_stored(results, name)
    enhkit.save_model(enhkit.load_model(HERE / "models" / name), tmp_path)
    assert_as_stored(common.model_results(tmp_path), name)


@pytest.mark.parametrize("name", [name for name in MODELS if name.endswith("-causal")] + ["band-gru", "with-graph"])
def test_a_causal_model_folder_streams(name):
    assert_as_stored(streamed(enhkit.load(HERE / "models" / name)), name)


@pytest.mark.parametrize("name", ["streaming", "non-causal"])
def test_a_graph_gives_the_same_results(name):
    model = enhkit.load(HERE / f"graphs/{name}.onnx")
    assert_as_stored({"estimates": model.separate(common.mixture(), common.RATE)}, name)
    assert model.traits.causal == (name == "streaming")
    if model.traits.causal:
        assert_as_stored(streamed(model), name)


def test_a_folder_with_its_graph_runs_without_torch(tmp_path):
    folder = shutil.copytree(HERE / "models/with-graph", tmp_path / "model")
    np.save(tmp_path / "audio.npy", common.mixture())
    script = (
        "import sys, numpy, enhkit\n"
        f"numpy.save('result.npy', enhkit.load('{folder.name}').separate(numpy.load('audio.npy'), 16000))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_as_stored({"estimates": np.load(tmp_path / "result.npy")}, "with-graph")


def test_an_experiment_resumes_to_the_same_weights(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    common.lay_out_corpus(tmp_path)
    shutil.copytree(HERE / "experiment", "experiment")
    status, _, error = cli("train", HERE / "experiment.yaml", "-o", "experiment")
    assert status == 0, error

    def weights(folder):
        tensors = safetensors.numpy.load_file(folder / "model.safetensors")
        return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])

    halfway, finished = weights(HERE / "experiment/last"), weights(HERE / "finished")
    assert np.linalg.norm(weights(tmp_path / "experiment/last") - finished) < 0.02 * np.linalg.norm(finished - halfway)
    now, then = (json.loads((folder / "history.json").read_text()) for folder in (Path("experiment"), HERE / "results"))
    assert [row["step"] for row in now] == [row["step"] for row in then]
    assert [row["loss"] for row in now] == pytest.approx([row["loss"] for row in then], abs=0.02)


def test_a_scaffolded_plugin_installs_passes_its_checks_trains_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "plugin", tmp_path / "plugin"))
    common.lay_out_corpus(Path("data"))
    offline = ["--quiet", "--no-index", "--no-build-isolation", "--no-compile", "--target", tmp_path / "site", "."]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    brief = "trainer.max_steps=2 data.workers=0 data.train.count=4 data.train.seconds=0.5 model.separator.hidden=8"
    script = f"""
import runpy, numpy
from enhkit.cli.main import main

for command in ("check stored-net --skip onnx", "train train.yaml -o exp {brief}", "export exp/model net.onnx"):
    try:
        main(command.split())
    except SystemExit as stopped:
        assert not stopped.code, command
numpy.savez("results", **runpy.run_path({str(HERE / "common.py")!r})["model_results"]({str(HERE / "plugin-model")!r}))
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
    assert_as_stored(np.load("results.npz"), "plugin-model")
    assert enhkit.load("net.onnx").enhance(common.mixture(), common.RATE).any()


@pytest.mark.parametrize("line", (HERE / "names.txt").read_text().splitlines())
def test_a_documented_name_still_resolves(line):
    imported = {}
    exec(line, imported)
    assert imported[line.split()[-1]] is not None
