"""Fixed frames, and what a stream survives."""

import numpy as np
import pytest

import enhkit
from enhkit import ConfigError, InputError


@pytest.fixture(scope="module")
def denoiser():
    return enhkit.load("denoise")


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_process_gives_each_frame_back_a_latency_late(denoiser, noise, snr, rate):
    x, stream = noise(rate // 3, 2), denoiser.stream(rate)
    frames = np.split(x, np.sort(np.random.default_rng(rate).integers(len(x), size=60)))
    results = [stream.process(frame) for frame in frames]
    assert [result.shape for result in results] == [frame.shape for frame in frames]
    joined = np.concatenate([*results, stream.flush()])
    assert not joined[: stream.latency].any()
    assert snr(joined[stream.latency :], denoiser.enhance(x, rate)) > 90


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_give_bytes(denoiser, voices, channels, kind):
    x = (voices[0][: 4800 * channels] * 2**15).astype("<i2").reshape(channels, -1).T
    stream = denoiser.stream(16000, channels=channels)
    results = [stream.process(kind(frame.tobytes())) for frame in np.split(x, 30)]
    assert {len(result) for result in results} == {320 * channels}
    with pytest.raises(InputError, match="3 bytes"):
        stream.process(b"abc")
    joined = np.frombuffer(b"".join([*results, stream.flush()]), "<i2").reshape(-1, channels)
    np.testing.assert_allclose(joined[stream.latency :], denoiser.enhance(x, 16000), atol=1)


def test_push_and_process_do_not_mix(denoiser, noise):
    stream = denoiser.stream(16000)
    for first, second in [(stream.push, stream.process), (stream.process, stream.push)]:
        first(noise(100))
        with pytest.raises(ConfigError, match="flush it"):
            second(noise(100))
        stream.flush()


@pytest.mark.parametrize("value, dtype", [(1e20, "f4"), (-1e20, "f4"), (1e300, "f8")])
def test_a_huge_sample_is_refused_and_leaves_the_stream_as_it_was(denoiser, noise, snr, value, dtype):
    x, stream = noise(4000), denoiser.stream(48000)
    first = stream.push(x[:2400])
    with pytest.raises(InputError, match=r"beyond .* at 0.050 s \(sample 2401\)"):
        stream.push(np.array([0, value], dtype))
    assert snr(np.concatenate([first, stream.push(x[2400:]), stream.flush()]), denoiser.enhance(x, 48000)) > 90


@pytest.mark.parametrize("rate", [16000, 48000])
def test_the_loudest_sample_that_is_taken_gives_finite_output(denoiser, noise, rate):
    x = noise(rate)
    x[1000:1400] = 4e9
    assert np.isfinite(denoiser.enhance(x, rate)).all()


def test_a_stream_whose_model_overflows_begins_anew(model_of):
    stream = model_of(lambda mixture: np.where(mixture > 1, np.nan, mixture)).stream(48000)
    with pytest.raises(InputError, match="not finite"):
        stream.push(np.full(4800, 9.0))
    np.testing.assert_allclose(np.r_[stream.push(np.full(4800, 0.5)), stream.flush()], 0.5, atol=1e-5)
