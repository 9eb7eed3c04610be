"""The page in egs/deploy/web, in Chromium."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile

import enhkit
from enhkit.audio import read_audio
from enhkit.export.description import write_description
from enhkit.export.graph import graph_at_rate
from enhkit.models.locate import locate_model

WEB = Path(__file__).parents[2] / "egs/deploy/web"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
RATE = 48000

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and shutil.which("node") and (WEB / "node_modules/playwright-core").is_dir()),
    reason="needs Chromium, and `npm install` in egs/deploy/web",
)


@pytest.fixture
def url(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(WEB, site, ignore=shutil.ignore_patterns("node_modules"))
    (site / "node_modules").symlink_to(WEB / "node_modules")
    graph, _ = graph_at_rate(onnx.load(locate_model("denoise") / "model.onnx"), RATE)
    onnx.save(graph, site / "model.onnx")
    write_description(graph, site / "model.json")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_page_cleans_a_file_and_the_microphone_as_enhance_does(url, sample, tmp_path):
    speech = read_audio(sample / "speech/dev/june/vm-review.flac", RATE)[0][: 3 * RATE, :1]
    noisy = speech + 0.02 * np.random.default_rng(0).standard_normal((len(speech), 2), np.float32)
    soundfile.write(tmp_path / "noisy.wav", noisy, RATE, "FLOAT")
    soundfile.write(tmp_path / "microphone.wav", noisy[:, 0], RATE)
    command = ["node", Path(__file__).with_name("web_visitor.mjs"), CHROMIUM, url, WEB]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)

    assert seen["errors"] == []
    assert all(request.removeprefix("blob:").startswith(url) for request in seen["requests"])
    assert (seen["before"], seen["after"]) == ([1, 0], [0, 1])
    assert seen["refusal"] == "This browser finds no audio in <b>notes</b>.wav"
    np.testing.assert_array_equal(read_audio(tmp_path / "file_before.wav")[0], noisy)
    for source in "file", "microphone":
        before, after = (read_audio(tmp_path / f"{source}_{version}.wav")[0] for version in ("before", "after"))
        assert len(before) > RATE / 2 and before.std() > 0.01
        np.testing.assert_allclose(after, enhkit.load("denoise").enhance(before, RATE), atol=1e-4)
