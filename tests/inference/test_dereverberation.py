import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import ShortTimeFFT, fftconvolve

from enhkit import spatial
from enhkit.audio import find_audio, read_audio
from enhkit.inference import dereverberation
from enhkit.losses import si_snr


def dereverb(samples, rate=16000, block=10**9, **options):
    blocks = (samples[start : start + block] for start in range(0, len(samples), block))
    return np.concatenate(list(spatial.dereverb_blocks(blocks, rate, **options)))


def score(samples, early):
    return float(si_snr(torch.tensor(samples[: len(early), 0]).double(), torch.tensor(early).double()))


@pytest.fixture(scope="module")
def room(sample):
    """Two microphones in a room with an RT60 of 0.6 s, and the first one's first 50 ms."""
    speech = np.concatenate([read_audio(path, 16000)[0] for path in find_audio(sample / "speech/dev")[:3]])[:96000]
    responses = 0.05 * np.random.default_rng(0).normal(size=(9600, 2)) * np.logspace(0, -3, 9600)[:, None]
    responses[0] = 1
    wet, early = (fftconvolve(speech, part)[: len(speech)].astype(np.float32) for part in (responses, responses[:800]))
    return wet, early[:, 0]


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr(dereverberation, "CHUNK_HOPS", 200)
    monkeypatch.setattr(dereverberation, "CONTEXT_HOPS", 40)


def test_it_is_the_torch_function(room):
    samples, transform = room[0][:32000], ShortTimeFFT(np.blackman(513)[:-1], 128, 16000, phase_shift=None)
    frames = torch.tensor(transform.stft(samples.T)).mT
    expected = transform.istft(spatial.wpe(frames, 5, 4, 2).mT.numpy(), k1=len(samples)).T
    np.testing.assert_allclose(dereverb(samples, taps=5, delay=4, iterations=2), expected, atol=2e-4)


@pytest.mark.parametrize("channels", [1, 2])
def test_as_good_as_nara_wpe(room, channels):
    nara, utils = pytest.importorskip("nara_wpe.wpe"), pytest.importorskip("nara_wpe.utils")
    samples, early = room[0][:, :channels], room[1]
    frames = nara.wpe_v8(utils.stft(samples.T, 512, 128).transpose(2, 0, 1), 10, 3, 3)
    theirs = score(utils.istft(frames.transpose(1, 2, 0), 512, 128).T, early)
    assert score(dereverb(samples), early) > theirs
    assert score(dereverb(samples, delay=3), early) > theirs - 0.1


def test_chunks_join_whatever_the_blocks(room, short_chunks):
    samples, early = room
    joined = dereverb(samples)
    np.testing.assert_array_equal(dereverb(samples, block=777), joined)
    assert joined.shape == samples.shape and score(joined, early) > score(samples, early) + 2


def test_memory_does_not_grow_with_length(short_chunks):
    def peak(seconds):
        rng = np.random.default_rng(0)
        tracemalloc.start()
        for _ in spatial.dereverb_blocks((rng.random((1000, 1), np.float32) for _ in range(seconds)), 1000, 2):
            pass
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(200) < 1.2 * peak(10)


@pytest.mark.parametrize("size", [1, 127, 2000, 9000])
@pytest.mark.parametrize("gains", [[1, 1, 1], [1, 0, 1], [0, 0, 0], [1, 1, 1e12]])
def test_odd_input_stays_finite_and_keeps_its_level(size, gains):
    samples = np.float32(np.random.default_rng(0).normal(size=(size, 1)) * gains)
    result = dereverb(samples, 8000)
    np.testing.assert_allclose(np.linalg.norm(result, axis=0), np.linalg.norm(samples, axis=0), rtol=0.2)


def test_digital_silence_stays_silent(room):
    samples = room[0][:32000].copy()
    samples[10000:20000] = 0
    assert not dereverb(samples)[10512:19488].any()


def test_the_command_keeps_the_format_and_needs_no_torch(room, tmp_path):
    soundfile.write(tmp_path / "a.flac", 0.3 * room[0][:44100], 44100, "PCM_24")
    command = [sys.executable, "-X", "importtime", "-m", "enhkit", "dereverb", tmp_path / "a.flac"]
    assert " torch" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    result, info = soundfile.read(tmp_path / "a_dereverb.flac")[0], soundfile.info(tmp_path / "a_dereverb.flac")
    assert (info.samplerate, info.subtype) == (44100, "PCM_24")
    np.testing.assert_allclose(result, dereverb(*read_audio(tmp_path / "a.flac")), atol=1e-6)


def test_the_command_refuses_what_is_past_its_limits(cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((100, 32)), 16000)
    status, _, err = cli("dereverb", tmp_path / "a.wav")
    assert status == 1 and "at most 6 taps" in err
    assert cli("dereverb", tmp_path / "a.wav", "--taps", 500)[0] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]
