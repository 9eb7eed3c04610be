import numpy as np
import pytest
import soundfile


@pytest.fixture(scope="session")
def speech(sample):
    """Three stretches of real speech, 1.5 s each at 16 kHz."""
    files = ["librivox/austen-0880.flac", "june/vm-review.flac", "librivox/austen-0930.flac"]
    return [soundfile.read(sample / "speech/dev" / name, dtype="float32")[0][4000:28000] for name in files]


@pytest.fixture(scope="session")
def add_noise():
    def add(audio, snr, seed=0):
        noise = np.random.default_rng(seed).standard_normal(len(audio), np.float32)
        return audio + noise * np.float32(audio.std() * 10 ** (-snr / 20))

    return add


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a float WAV under the working directory, which is empty at first."""
    monkeypatch.chdir(tmp_path)

    def write(name, audio, rate=16000):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, audio, rate, "FLOAT" if name.endswith(".wav") else None)

    return write


@pytest.fixture
def folders(write, speech, add_noise):
    """Recordings a, b and c as clean/, noisy/ (0 dB) and enhanced/ (10, 15 and 20 dB)."""
    for index, (name, audio) in enumerate(zip("abc", speech, strict=True)):
        write(f"clean/{name}.wav", audio)
        write(f"noisy/{name}.wav", add_noise(audio, 0))
        write(f"enhanced/{name}.wav", add_noise(audio, 10 + 5 * index))
