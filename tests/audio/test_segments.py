import numpy as np

from enhkit.audio import in_segments, map_segments


def test_segments_cover_any_recording_once_with_their_context():
    rng = np.random.default_rng(0)
    for _ in range(200):
        samples, (context, size) = np.arange(rng.integers(1, 100.0))[:, None] * 1.0, np.sort(rng.integers(1, 20, 2))
        blocks, position = np.split(samples, np.sort(rng.integers(len(samples), size=4))), 0
        for segment, new in in_segments(blocks, size, context):
            end = position + len(segment[new])
            np.testing.assert_array_equal(segment, samples[max(position - context, 0) : end + context])
            position = end
        assert position == len(samples)
        np.testing.assert_array_equal(np.concatenate(list(map_segments(np.negative, blocks, size, context))), -samples)


def test_results_are_cross_faded():
    levels = iter([0, 1])
    joined = np.concatenate(list(map_segments(lambda x: x + next(levels), [np.zeros((200, 1))], 100, 60)))[:, 0]
    assert (joined[0], joined[-1]) == (0, 1) and np.diff(joined).max() < 0.06
