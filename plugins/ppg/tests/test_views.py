from itertools import product

import numpy as np
import pytest

from enhkit_ppg.frame_files import FrameFile
from enhkit_ppg.textgrid import parse_textgrid
from enhkit_ppg.views import write_textgrid


def segments(tmp_path, ppg, seconds):
    np.save(tmp_path / "a.npy", np.float32(ppg))
    write_textgrid(tmp_path / "a.TextGrid", FrameFile(tmp_path / "a.npy"), ["a", '"b', "ɕ"], 100, seconds)
    return parse_textgrid((tmp_path / "a.TextGrid").read_text(encoding="utf-8"))


def test_flicker_goes_and_short_phones_stay(tmp_path):
    first, second, third, doubt = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9], [0.35, 0.2, 0.45]
    ppg = [first] * 3 + [doubt] + [second] * 2 + [third] * 3 + [first]
    assert segments(tmp_path, ppg, 0.09) == [(0, 0.04, "a"), (0.04, 0.06, '"b'), (0.06, 0.09, "ɕ")]


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_best_of_all(tmp_path, seed):
    ppg = np.random.default_rng(seed).dirichlet([0.5] * 3, 7)
    best = max(
        product(range(3), repeat=7), key=lambda p: np.log(ppg[range(7), p]).sum() - 1.2 * np.count_nonzero(np.diff(p))
    )
    found = [label for start, end, label in segments(tmp_path, ppg, 0.07) for _ in range(round(100 * (end - start)))]
    assert found == [["a", '"b', "ɕ"][index] for index in best]
