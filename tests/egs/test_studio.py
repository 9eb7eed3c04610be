import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import enhkit
from enhkit.audio import find_audio, read_audio, write_audio

RECIPE = Path(__file__).parents[2] / "egs/studio"


def test_the_widened_model_starts_as_the_denoisers_first_stage(sample, tmp_path):
    runpy.run_path(RECIPE / "widen.py")["main"](tmp_path / "start")
    speech = read_audio(sample / "speech/dev/june/vm-review.flac", 16000)[0][:32000, 0]
    noisy = speech + 0.02 * np.random.default_rng(0).standard_normal(len(speech), np.float32)
    first_stage = enhkit.load_model("denoise")
    first_stage.separator.filter = None
    expected = enhkit.load(first_stage).enhance(noisy, 16000)
    np.testing.assert_allclose(enhkit.load(tmp_path / "start").enhance(noisy, 16000), expected, atol=1e-4)


def test_the_corpus_leaves_out_noisy_clipped_and_skipped_clips(sample, tmp_path):
    build = runpy.run_path(RECIPE / "build_corpus.py")["main"]
    folder = tmp_path / "downloads/owner/voices"
    speech = read_audio(sample / "speech/dev/june/vm-review.flac", 16000)[0][:, 0]
    noise = np.random.default_rng(0).standard_normal(len(speech))
    clips = {"ann/good": speech, "bob/noisy": speech + 0.02 * noise, "cy/clipped": np.clip(8 * speech, -1, 1)}
    for name, samples in (clips | {"dee/beep": speech}).items():
        write_audio(folder / f"{name}.wav", samples, 16000)
    source = {"name": "demo", "kind": "speech", "origin": "github:owner/voices", "files": "*/*.wav", "quiet_db": 30}
    source |= {"skip": "beep", "speaker": r"voices/(\w+)/", "authors": "Authors", "licence": "CC0"}
    table = tmp_path / "sources.yaml"
    table.write_text(yaml.safe_dump([source]))

    build(table, tmp_path / "downloads", tmp_path / "corpus")
    assert [path.parent.name for path in find_audio(tmp_path / "corpus/speech")] == ["demo-ann"]
    assert "`github:owner/voices` | Authors | CC0" in (tmp_path / "corpus/CREDITS.md").read_text()

    shutil.rmtree(folder)
    with pytest.raises(SystemExit, match="github:owner/voices"):
        build(table, tmp_path / "downloads", tmp_path / "corpus")
