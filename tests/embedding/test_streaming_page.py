"""The examples in docs/streaming.md, as they are printed."""

import numpy as np

AUDIO = np.sin(np.arange(4800, dtype=np.float32) ** 1.3) / 4


def test_the_three_ways_to_stream(example):
    played, sent = [], []
    names = example("streaming.md", "play(stream.push", blocks=np.split(AUDIO, 10), play=played.append)
    assert len(np.concatenate(played)) == len(AUDIO)
    frames = [frame.tobytes() for frame in np.split((AUDIO * 2**15).astype("<i2"), 10)]
    example("streaming.md", "stream.process", enhkit=names["enhkit"], frames=frames, send=sent.append)
    assert [len(frame) for frame in sent] == [960] * 10 + [2 * 1680]
    names = example("streaming.md", "group.flush", enhkit=names["enhkit"], block=AUDIO, other_block=AUDIO[:99])
    assert list(names["ready"]) == ["bob"] and len(names["rest"]) > 0
