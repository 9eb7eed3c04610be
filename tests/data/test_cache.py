import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from enhkit import ConfigError
from enhkit.data import AudioPool, cache


@pytest.fixture
def folder(tmp_path, write, monkeypatch):
    monkeypatch.setenv("ENHKIT_CACHE", str(tmp_path / "cache"))
    for number in range(3):
        write(tmp_path / f"audio/{number}.wav", np.linspace(0, 1, 100 + number))
    return tmp_path / "audio"


@pytest.fixture
def decoded(monkeypatch):
    names, decode = [], cache._decode
    monkeypatch.setattr(cache, "_decode", lambda path, rate: names.append(path.name) or decode(path, rate))
    return names


def cached(pattern="*.pcm"):
    return sorted(cache.cache_folder().glob(pattern))


def assert_sound(pool):
    for number in range(3):
        np.testing.assert_allclose(pool.read(number), np.linspace(0, 1, 100 + number), atol=1e-4)


def test_a_touched_file_alone_is_decoded_again_and_one_copy_stays(folder, decoded):
    AudioPool(folder, 16000)
    os.utime(folder / "1.wav", (1, 1))
    assert_sound(AudioPool(folder, 16000))
    assert sorted(decoded) == ["0.wav", "1.wav", "1.wav", "2.wav"]
    assert len(cached()) == len(cached("*.npz")) == 1


def test_a_copy_stays_while_a_run_uses_it(folder, write):
    running = AudioPool(folder, 16000)
    write(folder / "1.wav", np.ones(7))
    assert len(AudioPool(folder, 16000).read(1)) == 7
    assert_sound(pickle.loads(pickle.dumps(running)))  # As a worker that starts later does.
    del running
    AudioPool(folder, 16000)
    assert len(cached()) == 1


def test_those_who_start_together_build_once(folder, decoded):
    with ThreadPoolExecutor(4) as threads:
        for pool in threads.map(lambda _: AudioPool(folder, 16000), range(4)):
            assert_sound(pool)
    assert len(decoded) == 3


@pytest.mark.parametrize("pattern", ["*.pcm", "*.npz"])
@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: bytes(len(data)), lambda data: b"", None])
def test_a_damaged_copy_is_rebuilt(folder, pattern, damage):
    AudioPool(folder, 16000)
    (path,) = cached(pattern)
    if damage:
        path.write_bytes(damage(path.read_bytes()))
        os.utime(path, (1, 1))  # Later damage has another time, however coarse the disk's clock is.
    else:
        path.unlink()
    assert_sound(AudioPool(folder, 16000))


def test_partial_files_and_copies_of_removed_corpora_go_and_all_else_stays(folder, tmp_path):
    for name in ("gone", "kept"):
        AudioPool(shutil.copytree(folder, tmp_path / name), 16000)
    shutil.rmtree(tmp_path / "gone")
    (cache.cache_folder() / f"{'a' * 24}-{'b' * 24}.partial").touch()
    (cache.cache_folder() / "my-notes.partial").touch()
    AudioPool(folder, 16000)
    assert len(cached()) == 2 and [path.name for path in cached("*.partial")] == ["my-notes.partial"]


def test_a_cache_that_cannot_be_written_is_explained(folder, monkeypatch):
    monkeypatch.setenv("ENHKIT_CACHE", str(folder / "0.wav/cache"))
    with pytest.raises(ConfigError, match="cannot write the cache.*ENHKIT_CACHE"):
        AudioPool(folder, 16000)


def test_a_link_to_itself_is_passed_over_or_named_if_it_claims_to_be_audio(folder):
    (folder / "itself").symlink_to("itself")
    assert_sound(AudioPool(folder, 16000))
    (folder / "itself.wav").symlink_to("itself.wav")
    for source in (folder, [[folder / "itself.wav"]]):
        with pytest.raises(ConfigError, match=r"1 audio file.*\n.*itself.wav"):
            AudioPool(source, 16000)
