import numpy as np
import pytest

from enhkit.audio import find_audio, read_audio

RATE = 16000


@pytest.fixture(scope="module")
def voices(sample):
    """Eight seconds of each of two talkers, at -26 dBFS."""
    folders = [sample / "speech/dev" / name for name in ("librivox", "june")]
    joined = [np.concatenate([read_audio(path, RATE)[0][:, 0] for path in find_audio(f)])[: 8 * RATE] for f in folders]
    return [0.05 * (speech - speech.mean()) / speech.std() for speech in joined]
