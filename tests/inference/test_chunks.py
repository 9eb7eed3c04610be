"""Non-causal models on long recordings. The stand-in separators split two bands, which play the talkers."""

import threading

import numpy as np
import pytest
import torch

import enhkit

RATE = 16000


def split_bands(mixture):
    low = np.fft.irfft(np.fft.rfft(mixture) * (np.fft.rfftfreq(mixture.shape[-1]) < 0.25), mixture.shape[-1])
    return np.stack([low, mixture - low])


def fickle_separator(seed=0):
    """Perfect within a call, but in a random order each time."""
    generator = np.random.default_rng(seed)
    return lambda mixture: split_bands(mixture[0])[generator.permutation(2)]


def conversation(noise, script):
    """A letter for each second: a, b, both (&) or neither (.)."""
    talkers = split_bands(noise(len(script) * RATE))
    active = [[letter in letters for letter in script] for letters in ("a&", "b&")]
    return (talkers * np.repeat(active, RATE, 1)).astype(np.float32)


def test_one_chunk_goes_through_the_model_whole(noise, snr):
    module = enhkit.build_model({"separator": {"name": "rnn", "hidden": 8, "causal": False}, "num_sources": 2}).eval()
    x = noise(2 * RATE)
    expected = module.separate(torch.from_numpy(x)[None])[0].detach().numpy()
    assert snr(enhkit.load(module, chunk_seconds=2).separate(x, RATE), expected) > 120


@pytest.mark.parametrize("size", [1, RATE - 1, RATE, RATE + 1, 28800, 28801, 30400, 30401, 5 * RATE + 160])
def test_chunks_join_without_a_seam(model_of, noise, size):
    x = noise(size, 2)
    np.testing.assert_allclose(model_of(lambda x: x, causal=False, chunk_seconds=1).enhance(x, RATE), x, atol=1e-7)


def test_chunks_that_disagree_are_cross_faded(model_of):
    levels = iter(range(9))
    y = model_of(lambda x: x * next(levels), causal=False, chunk_seconds=1).enhance(np.ones(3 * RATE), RATE)
    assert (y[0], y[-1]) == (0, 3) and np.abs(np.diff(y)).max() < 1e-3


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "script",
    [
        "&&&&&&&&&&&&&&&&",
        "aab&..........bbb.........aaaa",
        "......aaaaaaaaaaa.......bbbbbbbbbb&a",
        "&a.......b.......a",
    ],
)
def test_each_talker_stays_on_one_output(model_of, noise, snr, script, seed):
    talkers = conversation(noise, script)
    model = model_of(fickle_separator(seed), causal=False, num_sources=2, chunk_seconds=4)
    estimates = model.separate(talkers.sum(0), RATE)
    assert max(snr(estimates, talkers), snr(estimates[::-1], talkers)) > 30


@pytest.mark.parametrize("pans", [[[1, 0.5], [1, 0.5]], [[1, 0.2], [0.3, 1]], [[1, 0], [0, 1]], [[1, -1], [1, -1]]])
def test_talkers_keep_their_place_in_stereo(model_of, noise, snr, pans):
    images = conversation(noise, "a&b.&ba")[:, :, None] * np.array(pans, np.float32)[:, None]
    model = model_of(fickle_separator(), causal=False, num_sources=2, chunk_seconds=4)
    estimates = model.separate(images.sum(0), RATE)
    assert max(snr(estimates, images), snr(estimates[::-1], images)) > 20


@pytest.mark.parametrize("seed", range(3))
def test_real_voices_are_followed_when_the_network_forgets_them_at_each_pause(model_of, voices, noise, snr, seed):
    generator = np.random.default_rng(seed)
    script = "&&&&&.aaa.bbb......bbb.&&&..aaa.....&&&.aaa.bbb"
    active = np.repeat([[letter in letters for letter in script] for letters in ("a&", "b&")], RATE, 1)
    talkers = np.zeros(active.shape, np.float32)
    for talker, voice, talking in zip(talkers, voices, active, strict=True):
        talker[talking] = np.resize(voice, talking.sum())

    def forgetful(channels):
        """It is given each talker on a channel, and lets a tenth of the other through."""
        estimates = 0.9 * channels + 0.1 * channels[::-1]
        silent = ~channels.reshape(2, -1, RATE // 2).any((0, 2))
        for start in [0, *np.flatnonzero(silent) * RATE // 2]:
            estimates[:, start:] = estimates[generator.permutation(2), start:]
        return estimates

    estimates = model_of(forgetful, causal=False, num_sources=2, multichannel=True).separate(talkers.T, RATE)
    expected = 0.9 * talkers + 0.1 * talkers[::-1]
    assert max(snr(estimates, expected), snr(estimates[::-1], expected)) > 30


def test_outputs_with_roles_are_never_reordered(model_of, noise):
    shares = iter([[0.9, 0.1], [0.1, 0.9]])
    model = model_of(lambda x: np.outer(next(shares), x), False, num_sources=2, chunk_seconds=1, fixed_order=True)
    x = noise(RATE + 4000)
    np.testing.assert_allclose(model.separate(x, RATE)[1, RATE:], 0.9 * x[RATE:], atol=1e-7)


def test_chunks_run_side_by_side_and_give_the_serial_result(noise):
    meeting = threading.Barrier(3, timeout=60)

    class Levelling(enhkit.Engine):
        """Each chunk's gain is its own. With `together`, no call ends until three are running."""

        traits = enhkit.Traits(RATE, 160, 0, 0, False, 1, False)
        parallel = True

        def __init__(self, together):
            self.wait = meeting.wait if together else lambda: None

        def start(self):
            return lambda signals: (self.wait(), signals[None] / signals.max())[1]

    blocks = np.array_split(noise(8 * RATE, 1), 40)  # Nine chunks.
    serial, parallel = (
        np.concatenate(list(enhkit.load(Levelling(n > 1), chunk_seconds=1, workers=n).run_blocks(blocks, RATE)), 1)
        for n in (1, 3)
    )
    np.testing.assert_array_equal(parallel, serial)


def test_a_separator_of_stereo_keeps_each_talker_on_one_output(noise, snr):
    class Fickle(enhkit.Engine):
        traits = enhkit.Traits(RATE, 160, 0, 0, False, 2, True, out_channels=2)
        generator = np.random.default_rng(0)

        def start(self):
            return lambda signals: split_bands(signals)[self.generator.permutation(2)]

    images = conversation(noise, "a&b.&ba&&a")[:, :, None] * np.float32([[1, -1], [0, 1]])[:, None]
    estimates = enhkit.load(Fickle(), chunk_seconds=2).separate(images.sum(0), RATE)
    assert max(snr(estimates, images), snr(estimates[::-1], images)) > 30
