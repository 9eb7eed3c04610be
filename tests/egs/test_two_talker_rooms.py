import runpy
from pathlib import Path

import numpy as np
import pytest

from enhkit import Batch
from enhkit.audio import find_audio, read_audio
from enhkit.data import Mixing

SCRIPT = Path(__file__).parents[2] / "egs/two_talker/image_rooms.py"


def test_the_rooms_decay_as_asked_and_hold_two_talkers(sample, tmp_path, monkeypatch):
    acoustics = pytest.importorskip("pyroomacoustics")
    monkeypatch.setattr("sys.argv", ["image_rooms.py", str(tmp_path), "--count", "2", "--rt60", "0.4", "0.4"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    times = [
        acoustics.experimental.measure_rt60(read_audio(path)[0][:, 0], 16000, decay_db=20)
        for path in find_audio(tmp_path)
    ]
    assert times == pytest.approx([0.4] * 6, rel=0.4)

    dataset = Mixing(sample / "speech/dev", talkers=2, rooms=tmp_path, reverb=1.0, target="direct")
    batch = dataset.finish(Batch.collate([dataset.item(0, np.random.default_rng(0))]))
    assert batch["references"].sum(1).std() < 0.9 * batch["mixture"].std()
