import time
from pathlib import Path

import pytest

from enhkit.data import tracks


def test_an_interruption_leaves_the_other_headers_unread(monkeypatch):
    paths = [Path(f"{number}.wav") for number in range(4000)]
    read = []

    def audio_info(path):
        if path == paths[0]:
            raise KeyboardInterrupt
        read.append(path)
        time.sleep(0.005)

    monkeypatch.setattr(tracks, "audio_info", audio_info)
    with pytest.raises(KeyboardInterrupt):
        tracks.inspect_all(paths)
    assert len(read) < len(paths) / 2
