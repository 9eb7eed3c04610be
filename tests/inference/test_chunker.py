import numpy as np

from enhkit.inference import in_chunks, map_chunks


def test_chunks_cover_any_recording_once_with_their_context():
    rng = np.random.default_rng(0)
    for _ in range(300):
        samples = np.arange(rng.integers(1, 100), dtype=float)[:, None] * [1, 2]
        size, before, after = rng.integers([1, 0, 0], 20)
        blocks = np.split(samples, np.sort(rng.integers(len(samples), size=4)))
        position = 0
        for chunk in in_chunks(blocks, size, before, after):
            end = position + len(chunk.samples[chunk.own])
            np.testing.assert_array_equal(chunk.samples, samples[max(position - before, 0) : end + after])
            assert chunk.last == (end == len(samples))
            position = end
        assert position == len(samples)
        np.testing.assert_array_equal(np.concatenate(list(map_chunks(np.negative, blocks, size, after))), -samples)


def test_a_chunk_can_be_cut_early():
    samples = np.array([5, 5, 0, 5, 5, 5, 0, 5, 5, 5])
    chunks = in_chunks(np.split(samples, 5), 5, before=1, cut=lambda own: own.argmin() + 1)
    assert [chunk.samples[chunk.own].tolist() for chunk in chunks] == [[5, 5, 0], [5, 5, 5, 0], [5, 5, 5]]


def test_no_samples_give_no_chunks():
    assert list(in_chunks([], 5)) == list(in_chunks([np.zeros((0, 2))], 5)) == []


def test_results_are_cross_faded():
    levels = iter([0, 1])
    joined = np.concatenate(list(map_chunks(lambda x: x + next(levels), [np.zeros((200, 1))], 100, 60)))[:, 0]
    assert (joined[0], joined[-1]) == (0, 1) and np.diff(joined).max() < 0.06
